//! Faults that do stall or lose webhooks. The rule is that any loss, or any stall over 30 s, has an alarm
//! standing, and that a healthy system has none. Each function returns what is wrong.

use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::rig::Rig;
use crate::meta::Meta;
use crate::meta::item::webhook;
use crate::meta::person::{Person, now};
use crate::stack::Stack;
use crate::stack::process::Signal;
use crate::stack::status::Alarm;
use crate::wait;

const ALARM_WITHIN: Duration = Duration::from_secs(30);
/// A gateway's streak of refusals, and a processor's dead connections, take a while to age out.
const CLEAR_WITHIN: Duration = Duration::from_secs(60);
const PEOPLE: usize = 20;

#[derive(Clone, Copy, Debug)]
enum Stall {
    ReadOnlyDatabase,
    LockedTable,
    BrokenTrigger,
    FrozenProcessors,
    RefusingStream,
}

#[derive(Clone, Copy, Debug)]
enum Loss {
    Purge,
    Deletion,
    RecreatedStream,
    RestoredNats,
    LaggingReplica,
}

pub async fn run(rig: &mut Rig, seed: u64, random: &mut StdRng) -> anyhow::Result<Vec<String>> {
    use {Loss::*, Stall::*};
    let stall = *[ReadOnlyDatabase, LockedTable, BrokenTrigger, FrozenProcessors, RefusingStream]
        .choose(random)
        .unwrap();
    // In turn, since by chance a few seeds could all draw the one that loses nothing. Each round starts one further
    // on, so that the cluster of every fifth seed meets them all.
    let losses = [Purge, Deletion, RecreatedStream, RestoredNats, LaggingReplica];
    let loss = losses[usize::try_from(seed + seed / 5)? % losses.len()];
    rig.stack.json(&["dead-letters", "discard", "--all"]).await?;
    let mut wrong = Vec::from_iter(healthy(rig, "faults that lose nothing").await?);
    wrong.extend(super::race::first_contacts(rig).await?);
    wrong.extend(one_lead_fails(rig).await?);
    wrong.extend(stall.strike(rig).await?);
    wrong.extend(loss.strike(rig).await?);
    wrong.extend(healthy(rig, &format!("{stall:?} and {loss:?}")).await?);
    Ok(wrong)
}

impl Stall {
    fn alarm(self) -> &'static str {
        match self {
            Self::ReadOnlyDatabase | Self::LockedTable | Self::BrokenTrigger => "processor_failing",
            Self::FrozenProcessors => "no_processor",
            Self::RefusingStream => "gateway_refusing",
        }
    }

    async fn strike(self, rig: &Rig) -> anyhow::Result<Vec<String>> {
        let (stack, crm) = (&rig.stack, rig.stack.client().await?);
        let switch = async |is_on: bool| match (self, is_on) {
            (Self::ReadOnlyDatabase, _) => {
                stack
                    .configure_postgres("default_transaction_read_only", if is_on { "on" } else { "off" })
                    .await
            }
            (Self::LockedTable, true) => {
                Ok(crm.batch_execute("begin; lock bustia.leads in exclusive mode").await?)
            }
            (Self::LockedTable, false) => Ok(crm.batch_execute("commit").await?),
            (Self::BrokenTrigger, true) => on_new_lead(stack, "insert into public.missing values (1)").await,
            (Self::BrokenTrigger, false) => on_new_lead(stack, "null").await,
            (Self::FrozenProcessors, _) => {
                rig.processors
                    .iter()
                    .for_each(|one| one.signal(if is_on { Signal::SIGSTOP } else { Signal::SIGCONT }));
                Ok(())
            }
            (Self::RefusingStream, _) => {
                stack.change_stream(|config, _| config.max_message_size = if is_on { 10 } else { -1 }).await
            }
        };
        switch(true).await?;
        let watching = async {
            let standing = alarms_within(stack, ALARM_WITHIN, |alarms| {
                alarms.iter().any(|alarm| alarm.is_critical && alarm.name == self.alarm())
            })
            .await?;
            switch(false).await?;
            Ok(standing
                .err()
                .map(|alarms| format!("{self:?} did not raise {} within 30 s: {alarms:?}", self.alarm())))
        };
        let ((), unnoticed) = tokio::try_join!(write(rig, "stalled"), watching)?;
        Ok(unnoticed.into_iter().chain(all_stored(rig, "stalled").await?).collect())
    }
}

impl Loss {
    /// Of the webhooks that were waiting for a processor.
    fn costs(self) -> usize {
        match self {
            Self::Purge | Self::RecreatedStream | Self::RestoredNats => PEOPLE,
            Self::Deletion => 1,
            Self::LaggingReplica => 0,
        }
    }

    async fn strike(self, rig: &mut Rig) -> anyhow::Result<Vec<String>> {
        match self {
            Self::RestoredNats => rig.stack.nats.back_up().await?,
            Self::LaggingReplica => rig.stack.postgres.start_lagging_replica().await?,
            _ => {}
        }
        write(rig, "processed").await?;
        rig.settle().await?;
        for processor in &mut rig.processors {
            processor.end(Signal::SIGKILL).await?;
        }
        write(rig, "waiting").await?;
        let stream = wait::until("the stream", async || rig.stack.stream().await).await?;
        match self {
            Self::Purge => drop(stream.purge().await?),
            Self::Deletion => _ = stream.delete_message(stream.cached_info().state.last_sequence - 3).await?,
            Self::RecreatedStream => rig.recreate_stream().await?,
            Self::RestoredNats => rig.stack.nats.restore().await?,
            Self::LaggingReplica => rig.stack.postgres.fail_over().await?,
        }
        write(rig, "later").await?;
        for processor in &mut rig.processors {
            processor.resume().await?;
        }

        let is_raised = |alarms: &[Alarm]| alarms.iter().any(|alarm| alarm.name == "data_lost");
        let is_unreported =
            self.costs() > 0 && alarms_within(&rig.stack, ALARM_WITHIN, is_raised).await?.is_err();
        let mut wrong = [all_stored(rig, "processed").await?, all_stored(rig, "later").await?]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>();
        let lost = PEOPLE - stored(&rig.stack, "waiting").await?;
        if lost != self.costs() {
            wrong.push(format!("{self:?} lost {lost} webhooks, not {}", self.costs()));
        }
        if is_unreported {
            wrong.push(format!("{self:?} lost {lost} webhooks, and data_lost was not raised"));
        }
        if self.costs() > 0 {
            rig.stack.json(&["alarms", "ack", "data_lost"]).await?;
        }
        Ok(wrong)
    }
}

/// A trigger raises an error of its own choosing for one person.
async fn one_lead_fails(rig: &Rig) -> anyhow::Result<Option<String>> {
    on_new_lead(&rig.stack, "if new.name = 'Odd' then raise no_data_found; end if").await?;
    Meta::to(&rig.gateways)
        .send(&[Person::phone("4915100000000").named("Odd").text("odd", now(), "odd")])
        .await?;
    let mut round = 0;
    let is_parked = async || {
        round += 1;
        Meta::to(&rig.gateways)
            .send(&[Person::phone("4915100000001").text(&round.to_string(), now(), "neighbour")])
            .await?;
        Ok(rig.stack.sql("select count(*) from bustia.dead_letters").await? != "0")
    };
    wait::holds("a dead letter", is_parked).await?;
    rig.stack.drained().await?;
    on_new_lead(&rig.stack, "null").await?;
    let retried = rig.stack.json(&["dead-letters", "retry", "--all"]).await?;
    Ok((retried["stored"] != 1).then(|| format!("one lead's trigger parked {}", retried["stored"])))
}

async fn healthy(rig: &Rig, after: &str) -> anyhow::Result<Option<String>> {
    let standing = alarms_within(&rig.stack, CLEAR_WITHIN, <[_]>::is_empty).await?;
    Ok(standing.err().map(|alarms| format!("a healthy system has alarms after {after}: {alarms:?}")))
}

/// Fails with the alarms that last stood, if they never were as wanted.
async fn alarms_within(
    stack: &Stack,
    limit: Duration,
    is_wanted: impl Fn(&[Alarm]) -> bool,
) -> anyhow::Result<Result<(), Vec<Alarm>>> {
    let started = Instant::now();
    loop {
        let is_last_look = started.elapsed() > limit;
        match stack.alarms().await? {
            alarms if is_wanted(&alarms) => return Ok(Ok(())),
            alarms if is_last_look => return Ok(Err(alarms)),
            _ => tokio::time::sleep(Duration::from_millis(500)).await,
        }
    }
}

async fn on_new_lead(stack: &Stack, statement: &str) -> anyhow::Result<()> {
    let trigger = format!(
        "create or replace function crm() returns trigger language plpgsql as $$ begin {statement}; return null; end $$;
         create or replace trigger crm after insert on bustia.leads for each row execute function crm()"
    );
    stack.sql(&trigger).await.map(drop)
}

/// A first message from each of some new people, which says `word`.
async fn write(rig: &Rig, word: &str) -> anyhow::Result<()> {
    let message = |number| webhook([&Person::user(&format!("DE.{word}{number}")).text(word, now(), word)]);
    Meta::to(&rig.gateways).deliver_all((0..PEOPLE).map(message)).await.map(drop)
}

async fn stored(stack: &Stack, word: &str) -> anyhow::Result<usize> {
    Ok(stack
        .sql(&format!("select count(lead_id) from bustia.messages where body = '{word}'"))
        .await?
        .parse()?)
}

async fn all_stored(rig: &Rig, word: &str) -> anyhow::Result<Option<String>> {
    let waited = wait::holds(word, async || Ok(stored(&rig.stack, word).await? == PEOPLE)).await;
    rig.stack.drained().await?;
    Ok(waited.err().map(|_| format!("some {word} webhooks were never stored")))
}
