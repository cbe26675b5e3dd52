//! One transaction in which a processor takes as many sends as the numbers' pace allows.

use std::collections::HashMap;
use std::time::Instant;

use bustia_rules::send::{Address, Standing};
use bustia_whatsapp::json::Lenient;

use super::Sender;
use super::call::Job;
use super::calls::{self, Claimed, Price, Recipient, Wanted};
use super::senders::{self, Load};
use super::templates::Changes;
use crate::ingest::screen;
use crate::postgres::Conn;
use crate::postgres::locks::Lock;
use crate::queue::claims::Claim;

#[derive(Default)]
pub struct Round {
    pub jobs: Vec<Job>,
    /// More will be possible in a moment, with nothing to announce it.
    pub is_held_back: bool,
}

impl Sender {
    pub(super) async fn round(&self, conn: &Conn, claim: Claim, room: i64) -> anyhow::Result<Round> {
        let claimed_at = Instant::now();
        calls::begin(conn).await?;
        Lock::Sending.hold_until_commit(conn).await?;
        calls::end_overdue(conn).await?;

        let (mut claimed, mut is_held_back) = (Vec::new(), false);
        let mut loads = senders::loads(conn).await?;
        // So that one number's campaign cannot take all the room.
        loads.sort_by_key(|load| load.recent_calls);
        for load in loads.iter().filter(|load| !load.is_paused) {
            let limit = self.allowance(load).min(room - claimed.len() as i64);
            let taken = if limit > 0 { take(conn, load, claim, limit).await? } else { Vec::new() };
            is_held_back |= taken.len() as i64 >= limit;
            claimed.extend(taken);
        }
        let has_template = claimed.iter().any(|send| send.content.at("type") == "template");
        let changes = if has_template { Some(Changes::read(conn).await?) } else { None };
        let job = |(send, standing): (Claimed, _)| Job {
            category_change: changes.as_ref().and_then(|changes| changes.of(&send.content)),
            send,
            standing,
            claim: claim.number,
            claimed_at,
        };
        Ok(Round {
            jobs: self.with_standings(conn, claimed).await?.into_iter().map(job).collect(),
            is_held_back,
        })
    }

    /// A claimed send counts until a second after its call began, so no second ever holds more than the rate.
    fn allowance(&self, load: &Load) -> i64 {
        let rate = self.rate_of(&load.phone_number_id).min(load.slowed_to.unwrap_or(i32::MAX));
        // Meta counts what comes in too. A flood of that slows sends down, but does not stop them.
        let for_sends = (i64::from(rate) - load.recent_inbound).max(i64::from(rate) / 10).max(1);
        let left = for_sends - load.recent_calls;
        if load.is_troubled { left.min(1) } else { left }
    }

    async fn with_standings(
        &self,
        conn: &Conn,
        sends: Vec<Claimed>,
    ) -> anyhow::Result<Vec<(Claimed, Standing)>> {
        if sends.is_empty() {
            return Ok(Vec::new());
        }
        let given = |send: &Claimed| Address::parse(&send.recipient, &send.content);
        let keys: Vec<_> = sends.iter().filter_map(given).map(|address| address.key()).collect();
        let erased = screen::erased_among(conn, &keys, &self.mode).await?;
        let recipients = calls::recipients(conn, &sends).await?;
        let recipients: HashMap<_, _> =
            recipients.iter().map(|recipient| (&recipient.id, recipient)).collect();
        let with_standing = |send: Claimed| {
            let Recipient { has_lead, phone, held, is_window_open, is_opted_out, .. } =
                recipients.get(&send.id)?;
            let address =
                if send.lead_id.is_some() { Address::of_lead(phone.as_deref(), held) } else { given(&send) };
            let was_erased = send.lead_id.is_some()
                || address.as_ref().is_some_and(|address| erased.contains(&address.key()));
            let is_erased = !has_lead && was_erased;
            Some((
                send,
                Standing { address, is_erased, is_window_open: *is_window_open, is_opted_out: *is_opted_out },
            ))
        };
        Ok(sends.into_iter().filter_map(with_standing).collect())
    }
}

/// While paid messages are held, the rest go on, and now and then one paid message probes.
async fn take(conn: &Conn, load: &Load, claim: Claim, limit: i64) -> diesel::QueryResult<Vec<Claimed>> {
    let (number, mut taken) = (load.phone_number_id.as_str(), Vec::new());
    if load.may_probe_paid {
        // A payment fault shows in a status. By then a login code is forgotten, and cannot be queued again.
        let probe = Wanted { number, price: Price::Paid, with_fresh_codes: false, limit: 1 };
        taken = calls::claim(conn, probe, claim).await?;
        if taken.is_empty() {
            taken = calls::claim(conn, Wanted { with_fresh_codes: true, ..probe }, claim).await?;
        }
        if !taken.is_empty() {
            senders::note_probe(conn, number, true).await?;
        }
    }
    let price = if load.holds_paid { Price::Free } else { Price::Any };
    let rest = Wanted { number, price, with_fresh_codes: true, limit: limit - taken.len() as i64 };
    taken.extend(calls::claim(conn, rest, claim).await?);
    if load.is_troubled && !taken.is_empty() {
        senders::note_probe(conn, number, false).await?;
    }
    Ok(taken)
}
