use crate::testing::*;

const LIVING: &str = "select phone, (select count(*) from bustia.messages where lead_id = l.id)
                      from bustia.leads l where merged_into is null order by 1";

#[tokio::test]
async fn spellings_of_one_mobile_are_one_lead_on_every_path_and_landlines_stay_apart() -> Outcome {
    let system = System::start().await?;
    let spellings = [
        ("551187650001", "5511987650001"),
        ("5215512340001", "525512340001"),
        ("541141230001", "5491141230001"),
    ];
    for (earlier, later) in spellings.map(|(earlier, later)| (Person::phone(earlier), Person::phone(later))) {
        let history = earlier.history(&[earlier.text("old", T - DAY, "hello")]);
        system
            .hear(&[
                later.text("a", T + 9, "hi"),
                earlier.status("b", T, "sent"),
                earlier.echo("c", T, "hi"),
                history,
            ])
            .await?;
    }
    system
        .hear(&["551133330001", "5511933330001"].map(|phone| Person::phone(phone).text("a", T, "hi")))
        .await?;
    let expected = "525512340001|4\n5491141230001|4\n551133330001|1\n5511933330001|1\n5511987650001|4";
    assert_eq!(system.sql(LIVING).await?, expected);
    Ok(())
}

#[tokio::test]
async fn a_status_that_links_two_leads_merges_them_into_the_one_a_crm_knows() -> Outcome {
    let (system, both) = (System::start().await?, customer(1).with_user_id("ES.600000001"));
    system.hear(&[customer(1).text("a", T, "by phone")]).await?;
    system.hear(&[Person::user("ES.600000001").text("b", T, "by user id")]).await?;
    assert_eq!(system.sql(LIVING).await?, "34600000001|1\n|1");
    system.sql("update bustia.leads set external_id = 'crm-7' where phone is null").await?;

    system.hear(&[both.status("c", T, "sent")]).await?;
    assert_eq!(system.sql(LIVING).await?, "34600000001|3");
    let survivor = "select s.external_id from bustia.leads l join bustia.leads s on s.id = l.merged_into";
    assert_eq!(system.sql(survivor).await?, "crm-7");
    Ok(())
}

#[tokio::test]
async fn a_number_change_keeps_the_lead_and_the_old_number_passes_on_after_30_days() -> Outcome {
    let (system, old, new) = (System::start().await?, customer(1), customer(2));
    system
        .hear(&[
            old.text("a", T, "mine"),
            old.moves_to("b", T + DAY, &new),
            old.text("c", T + 31 * DAY, "still mine"),
        ])
        .await?;
    assert_eq!(system.sql(LIVING).await?, "34600000002|3");
    system.hear(&[old.text("d", T + 31 * DAY + 1, "someone new")]).await?;
    assert_eq!(system.sql(LIVING).await?, "34600000001|1\n34600000002|3");
    Ok(())
}

#[tokio::test]
async fn what_was_learnt_before_a_lead_joins_it_and_the_first_ad_stays() -> Outcome {
    let (system, user) = (System::start().await?, Person::user("ES.1"));
    system
        .hear(&[customer(1).preference(T, "stop"), customer(1).with_user_id("ES.1").status("a", T, "sent")])
        .await?;
    assert_eq!(system.sql(LIVING).await?, "");
    let from_ad = |ad, at| {
        user.text(ad, at, "hi").with("referral", json!({"source_id": ad, "ctwa_clid": format!("{ad} click")}))
    };
    system.hear(&[from_ad("second", T + 2), from_ad("first", T + 1)]).await?;
    assert_eq!(system.sql(LIVING).await?, "34600000001|3");
    assert_eq!(
        system.sql("select marketing_opt_out, ad_id, ctwa_clid from bustia.leads").await?,
        "t|first|first click"
    );
    Ok(())
}

#[tokio::test]
async fn ingest_never_overwrites_what_a_person_set() -> Outcome {
    let system = System::start().await?;
    system.hear(&[customer(1).named("Profile").text("a", T, "hi")]).await?;
    system.sql("update bustia.leads set name = 'Set by staff', status = 'won'").await?;
    system.hear(&[customer(1).named("New profile").text("b", T + 1, "hi")]).await?;
    assert_eq!(
        system.sql("select name, status, last_inbound_at::time from bustia.leads").await?,
        "Set by staff|won|00:00:01"
    );
    Ok(())
}
