//! What people and programs decide, each about customers of its own, and what must hold from its answer on.

use std::collections::HashMap;

use rand::prelude::*;
use serde_json::{Value, json};

use super::Site;
use crate::caller::{self, Caller};
use crate::faults::check::DECIDED_PREFIX;
use crate::faults::sends::MARK;
use crate::graph::File;
use crate::meta::item::NUMBER_ID;
use crate::meta::person::{Person, now};
use crate::receiver::Receiver;
use crate::testing::prelude::escaped;
use crate::wait;

#[derive(Default)]
pub struct Staff {
    people: u32,
    /// Each is a query, and what it must give.
    promises: Vec<(String, String)>,
    /// By callback data, whether each send was cancelled.
    sends: HashMap<String, bool>,
    /// Each is a type of event that the CRM must hear once, and the lead that it is about.
    events: Vec<(&'static str, Value)>,
}

impl Staff {
    pub async fn decide(&mut self, site: &Site, random: &mut StdRng) -> anyhow::Result<()> {
        match random.random_range(0..10) {
            0 => self.import(site).await,
            1 => self.edit(site).await,
            2 => self.correct(site).await,
            3 => self.merge(site, random.random_bool(0.5)).await,
            4 => self.erase(site).await,
            5 => self.grant_and_revoke(site).await,
            6 => self.keep_a_file(site).await,
            7 => self.record(site).await,
            _ => self.send(site).await,
        }
    }

    /// Returns what no longer holds.
    pub async fn check(&self, site: &Site) -> anyhow::Result<Vec<String>> {
        let mut wrong = Vec::new();
        for (query, promised) in &self.promises {
            let found = site.stack.sql(query).await?;
            wrong
                .extend((found != *promised).then(|| format!("`{query}` gives {found:?}, not {promised:?}")));
        }
        Ok(wrong)
    }

    /// Judges what reached Meta and the CRM.
    pub fn check_what_left(&self, site: &Site) -> Vec<String> {
        let (taken, events, mut wrong) = (site.graph.taken(), site.receiver.events(), Vec::new());
        for (mark, is_cancelled) in &self.sends {
            let is_it = |data: &Value| data.as_str().is_some_and(|data| data.ends_with(mark));
            let times =
                taken.iter().filter(|taken| is_it(&taken.request["biz_opaque_callback_data"])).count();
            let is_doubted = events.iter().any(|event| {
                event["type"] == "send.unknown"
                    && is_it(&event["data"]["send"]["content"]["biz_opaque_callback_data"])
            });
            if times != usize::from(!is_cancelled) && !(times == 0 && is_doubted) {
                wrong.push(format!("Meta took {mark:?} {times} times; cancelled: {is_cancelled}"));
            }
        }
        for (kind, lead) in &self.events {
            let ids = events
                .iter()
                .filter(|event| event["type"] == *kind && event["data"]["lead"]["id"] == *lead)
                .count();
            wrong.extend((ids != 1).then(|| format!("the CRM heard {kind} of {lead} under {ids} ids")));
        }
        wrong
    }

    pub async fn add_lead(&mut self, site: &Site) -> anyhow::Result<Value> {
        let phone = self.phone();
        let (status, lead) =
            site.api.post("/v1/leads", json!({"phone": format!("+{phone}"), "external_id": phone})).await?;
        anyhow::ensure!(status == 201, "answered {status}: {lead}");
        self.promise(format!("select id from bustia.leads where external_id = '{phone}'"), &lead["id"]);
        self.events.push(("lead.created", lead["id"].clone()));
        Ok(lead)
    }

    async fn import(&mut self, site: &Site) -> anyhow::Result<()> {
        let phone = self.phone();
        let file = site
            .stack
            .file("leads.csv", format!("id,phone,name,opt_out\n{phone},+{phone},Imported,yes\n"))?;
        site.stack.json(&["import", &file]).await?;
        let query = format!("select id, name, marketing_opt_out from bustia.leads where phone = '{phone}'");
        let id = site.stack.sql(&format!("select id from bustia.leads where phone = '{phone}'")).await?;
        self.promise(query, format!("{id}|Imported|t"));
        Ok(())
    }

    async fn edit(&mut self, site: &Site) -> anyhow::Result<()> {
        let lead = self.customer(site).await?;
        done(
            site.api
                .patch(&lead, json!({"name": "Set by staff", "status": "won", "marketing_opt_out": true}))
                .await?,
        )?;
        self.promise(
            format!("select name, status, marketing_opt_out from bustia.leads where id = {}", lead["id"]),
            "Set by staff|won|t",
        );
        self.events.push(("lead.updated", lead["id"].clone()));
        Ok(())
    }

    async fn correct(&mut self, site: &Site) -> anyhow::Result<()> {
        let (lead, phone) = (self.add_lead(site).await?, self.phone());
        done(site.api.patch(&lead, json!({"phone": format!("+{phone}")})).await?)?;
        self.promise(
            format!("select id from bustia.leads where phone in ('{phone}', {})", quoted(&lead["phone"])),
            &lead["id"],
        );
        self.promise(format!("select phone from bustia.leads where id = {}", lead["id"]), phone);
        Ok(())
    }

    async fn merge(&mut self, site: &Site, is_undone: bool) -> anyhow::Result<()> {
        let (lead, other) = (self.customer(site).await?, self.customer(site).await?);
        done(site.api.decide(&lead, "merge", json!({"other_id": other["id"]})).await?)?;
        self.events.push(("lead.merged", lead["id"].clone()));
        if is_undone {
            done(site.api.decide(&lead, "split", json!({"merged_id": other["id"]})).await?)?;
            self.events.push(("lead.split", lead["id"].clone()));
        }
        let survivor = if is_undone { &other["id"] } else { &lead["id"] };
        self.promise(
            format!("select coalesce(merged_into, id) from bustia.leads where id = {}", other["id"]),
            survivor,
        );
        Ok(())
    }

    async fn erase(&mut self, site: &Site) -> anyhow::Result<()> {
        let lead = self.customer(site).await?;
        done(site.api.decide(&lead, "erase", Value::Null).await?)?;
        self.promise(
            format!("select count(*) from bustia.leads where phone = {}", quoted(&lead["phone"])),
            0,
        );
        self.promise(
            format!(
                "select count(*) from bustia.message_rows where party = 'phone:' || {}",
                quoted(&lead["phone"])
            ),
            0,
        );
        self.events.push(("lead.erased", lead["id"].clone()));
        Ok(())
    }

    async fn grant_and_revoke(&mut self, site: &Site) -> anyhow::Result<()> {
        let (kept, revoked, vendor) = (self.phone(), self.phone(), Receiver::start()?);
        for name in [&kept, &revoked] {
            site.stack.json(&["tokens", "add", name, "--scopes", "read"]).await?;
        }
        site.stack.json(&["destinations", "add", &revoked, &vendor.url]).await?;
        site.stack.json(&["tokens", "revoke", &revoked]).await?;
        site.stack.json(&["destinations", "remove", &revoked]).await?;
        self.promise(format!("select name from bustia.tokens where name in ('{kept}', '{revoked}')"), kept);
        self.promise("select name from bustia.destinations".into(), "checker");
        Ok(())
    }

    /// Meta then forgets it, as it does after a week.
    async fn keep_a_file(&mut self, site: &Site) -> anyhow::Result<()> {
        let phone = self.phone();
        let message = site.graph.document(&Person::phone(&phone), &phone, now(), File::of(phone.clone()));
        site.meta.send(std::slice::from_ref(&message)).await?;
        let path = format!("/v1/messages/{}/media", escaped(message.wamid()));
        wait::holds("the file", async || Ok(site.api.fetch(&path).await?.status() == 200)).await?;
        site.graph.world().files.remove(&phone);
        self.promise(format!("select state from bustia.media where media_id = '{phone}'"), "stored");
        Ok(())
    }

    async fn record(&mut self, site: &Site) -> anyhow::Result<()> {
        let lead = self.customer(site).await?;
        let wamid = format!("wamid.recorded{}", self.people);
        done(
            site.api
                .post(
                    "/v1/messages",
                    json!({"wamid": wamid, "recipient": lead["phone"], "phone_number_id": NUMBER_ID, "content": caller::text("recorded")}),
                )
                .await?,
        )?;
        self.promise(
            format!("select lead_id, body from bustia.messages where wamid = '{wamid}'"),
            format!("{}|recorded", lead["id"]),
        );
        Ok(())
    }

    /// Two to one person, so that the second may still wait when it is cancelled.
    async fn send(&mut self, site: &Site) -> anyhow::Result<()> {
        let (phone, caller) = (self.phone(), Caller::of(&site.api.0));
        for tries_to_cancel in [false, true] {
            let (mark, mut content) =
                (format!("{MARK}{phone} {tries_to_cancel}"), caller::template("shipped", &phone));
            content["biz_opaque_callback_data"] = mark.as_str().into();
            let id = caller.send(&mark, &caller::to(&format!("+{phone}"), content)).await?;
            let is_cancelled = tries_to_cancel
                && site.api.post(&format!("/v1/sends/{id}/cancel"), Value::Null).await?.0 == 200;
            self.promise(
                format!("select state = 'cancelled' from bustia.sends where id = '{id}'"),
                if is_cancelled { "t" } else { "f" },
            );
            self.sends.insert(mark, is_cancelled);
        }
        Ok(())
    }

    /// Someone new who has written, and their lead.
    async fn customer(&mut self, site: &Site) -> anyhow::Result<Value> {
        let person = Person::phone(&self.phone()).named("From the profile");
        site.meta.send(&[person.text("hello", now() - 5, "hello")]).await?;
        wait::until("their lead", async || {
            Some(site.api.lead_of(&person).await?)
                .filter(|lead| lead["id"].is_i64())
                .ok_or_else(|| anyhow::anyhow!("none yet"))
        })
        .await
    }

    fn phone(&mut self) -> String {
        self.people += 1;
        format!("{DECIDED_PREFIX}{:06}", self.people)
    }

    fn promise(&mut self, query: String, result: impl ToString) {
        self.promises.push((query, result.to_string()));
    }
}

fn done((status, answer): (u16, Value)) -> anyhow::Result<()> {
    anyhow::ensure!((200..300).contains(&status), "answered {status}: {answer}");
    Ok(())
}

fn quoted(phone: &Value) -> String {
    format!("'{}'", phone.as_str().unwrap_or_default())
}
