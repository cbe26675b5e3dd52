//! A system that has had real use, for the tests of recovery.

use std::ops::{Deref, DerefMut};

use bustia_devkit::caller;
use bustia_devkit::graph::File;
use bustia_devkit::receiver::Receiver;

use crate::recipes::{recipe, shell};
use crate::system::*;

pub struct Site {
    pub crm: Receiver,
    pub sender: Sender,
}

impl Site {
    pub async fn start(settings: &[(&str, &str)]) -> anyhow::Result<Self> {
        let sender = Sender::start(settings).await?;
        let site = Self { crm: sender.listener(&[]).await?, sender };
        site.work(100).await?;
        Ok(site)
    }

    /// One decision of each kind, about the customers from `first` on. The last of them is erased.
    pub async fn work(&self, first: u32) -> Outcome {
        let [known, twin, pair, mistyped, corrected, imported, erased] =
            [0, 1, 2, 3, 4, 5, 6].map(|n| customer(first + n));
        let (api, plus) =
            (&self.api, |person: &Person| format!("+{}", person.phone.clone().unwrap_or_default()));
        let file = self.file(
            "leads.csv",
            format!("id,phone,name,opt_out\ncrm-{first},{},Imported,yes\n", plus(&imported)),
        )?;
        self.json(&["import", &file]).await?;

        let with_id = pair.with_user_id(&format!("ES.{first}"));
        self.hear(
            &[&known, &twin, &with_id, &pair]
                .map(|person| person.named("Profile").text(&format!("{person:?}"), T, "hello")),
        )
        .await?;
        self.hear(&[
            erased.named("Forgettable").text("a", T, "a diagnosis"),
            known.text("broken", T, "no id").without("id"),
        ])
        .await?;
        self.hear(&[self.graph.document(&known, &first.to_string(), now(), File::of("an invoice"))]).await?;

        let lead = api.lead_of(&known).await?;
        let decisions = [
            api.patch(&lead, json!({"name": "Set by staff", "status": "won", "marketing_opt_out": true}))
                .await?,
            api.decide(&lead, "merge", json!({"other_id": api.lead_of(&twin).await?["id"]})).await?,
            api.decide(&api.lead_of(&with_id).await?, "split", json!({"user_id": with_id.user_id})).await?,
            api.patch(
                &api.post("/v1/leads", json!({"phone": plus(&mistyped)})).await?.1,
                json!({"phone": plus(&corrected)}),
            )
            .await?,
        ];
        assert!(decisions.iter().all(|(status, _)| *status == 200), "{decisions:?}");
        let recorded = json!({"wamid": format!("wamid.{first}"), "recipient": plus(&known), "content": caller::text("recorded")});
        assert_eq!(api.post("/v1/messages", recorded).await?.0, 201);
        self.reaches(&self.notify(first, &first.to_string()).await?, "accepted").await?;

        self.json(&["dead-letters", "discard", "--all"]).await?;
        self.json(&["tokens", "add", &first.to_string(), "--scopes", "read"]).await?;
        self.json(&["erase", "--phone", &plus(&erased), "--yes"]).await?;
        self.shows("select count(*) from bustia.media where state <> 'stored'", "0").await?;
        self.graph.world().files.clear();
        wait::holds("the statuses", async || Ok(self.graph.world().messaging.unreported == 0)).await?;
        self.drained().await?;
        self.event_types(&self.crm).await.map(drop)
    }

    /// Runs a procedure of the runbook as it is printed.
    pub async fn follow(&self, heading: &str, variables: &[(&str, &str)]) -> Outcome {
        shell(self, &recipe("runbook.md", heading, "sh"), variables).await.map(drop)
    }

    /// Waits until the database at `url` shows users what it did before.
    pub async fn is_as_it_was(&self, url: &str, before: &str) -> Outcome {
        let compare = async || {
            let now = self.all_that_users_see_on(url).await?;
            let differing: Vec<_> = [(before, now.as_str()), (&now, before)]
                .iter()
                .flat_map(|(a, b)| a.lines().filter(|row| !b.contains(row)))
                .collect();
            anyhow::ensure!(differing.is_empty(), "{}{}", differing.join("\n"), self.log_tails());
            Ok(())
        };
        wait::until("the same rows", compare).await
    }

    /// A new customer writes, and the CRM hears of that and of nothing else that is new to it.
    pub async fn goes_on(&self) -> Outcome {
        let heard = self.crm.events().len();
        self.hear(&[customer(999).text("a", T, "afterwards")]).await?;
        wait::holds("its events", async || Ok(bodies(&self.crm).contains(&"afterwards".into()))).await?;
        let new: Vec<_> = self.crm.events().iter().skip(heard).map(|event| event["type"].clone()).collect();
        assert_eq!(new, ["lead.created", "message.received"]);
        Ok(())
    }
}

impl Deref for Site {
    type Target = Sender;

    fn deref(&self) -> &Sender {
        &self.sender
    }
}

impl DerefMut for Site {
    fn deref_mut(&mut self) -> &mut Sender {
        &mut self.sender
    }
}
