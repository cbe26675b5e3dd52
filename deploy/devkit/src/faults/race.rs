//! First contacts that race. Under faults the processors work in large batches and seldom meet on one person, so
//! here each of them is idle when a new person's messages come at once.

use super::rig::Rig;
use crate::meta::Meta;
use crate::meta::item::webhook;
use crate::meta::person::{Person, now};

const PEOPLE: usize = 60;

/// Returns what is wrong.
pub async fn first_contacts(rig: &Rig) -> anyhow::Result<Vec<String>> {
    let meta = Meta::to(&rig.gateways);
    for number in 0..PEOPLE {
        // The third names both keys, so whoever stores it must know of the other two.
        let (phone, user_id) = (Person::phone(&format!("4916{number:08}")), format!("DE.race{number}"));
        let faces = [Person::user(&user_id), phone.with_user_id(&user_id), phone];
        let said = format!("race {number}");
        meta.deliver_all(
            faces.iter().zip(["a", "b", "c"]).map(|(face, key)| webhook([&face.text(key, now(), &said)])),
        )
        .await?;
        rig.stack.handed_out().await?;
    }
    rig.stack.drained().await?;
    let wrong = "select format('%s: %s messages under %s leads', body, count(lead_id), count(distinct lead_id))
                 from bustia.messages where body like 'race %' group by body having (count(lead_id), count(distinct lead_id)) <> (3, 1)";
    let mut wrong: Vec<_> = rig.stack.sql(wrong).await?.lines().map(String::from).collect();
    let leads =
        rig.stack.sql("select count(distinct lead_id) from bustia.messages where body like 'race %'").await?;
    wrong.extend(
        (leads != PEOPLE.to_string()).then(|| format!("{PEOPLE} people who raced have {leads} leads")),
    );
    Ok(wrong)
}
