//! What follows when a send has ended, by an answer or by a status: its message is recorded, and a failure announced.
//! If a status has put it back in the queue, whatever else that concerns is held too.

use bustia_rules::event::{Event, EventType, Particulars};
use bustia_rules::item::Item;
use bustia_rules::link::Evidence;
use bustia_rules::meta_error;
use bustia_rules::party::{Key, Party};
use bustia_rules::phone::Phone;
use bustia_rules::profile::Trust;
use bustia_rules::send::{Address, SendInfo, State};
use bustia_rules::sighting::Sighting;
use bustia_rules::time::Time;
use bustia_whatsapp::json::Lenient;
use bustia_whatsapp::login_code;
use bustia_whatsapp::recorded::Recorded;
use chrono::TimeDelta;

use super::calls::{self, Ended};
use super::setback::Setback;
use super::templates::Category;
use super::{Sender, queries};
use crate::ingest::announce::payloads;
use crate::ingest::{self, Locking, Mode};
use crate::people::locking;
use crate::postgres::fault::Fault;
use crate::postgres::{Conn, End, transaction};

const AT_ONCE: i64 = 200;
const RETRY_IN: TimeDelta = TimeDelta::seconds(10);

impl Sender {
    /// For those that no answer has just ended. One that fails, as on a locked lead, holds up no other.
    pub(super) async fn follow_up_due(&self, conn: &mut Conn) -> anyhow::Result<()> {
        let due = calls::to_follow_up(conn, AT_ONCE).await?;
        for (_, number, content) in &due {
            if let Some((number, content)) =
                number.as_ref().zip(content.as_ref()).filter(|(_, content)| content.at("type") == "template")
            {
                // For its text. One wait is enough for them all.
                if let Category::Awaited = self.templates.category(&self.graph, number, content, None).await {
                    break;
                }
            }
        }
        let ids: Vec<_> = due.iter().map(|(id, ..)| id.as_str()).collect();
        if ids.is_empty() || self.follow_up_apart(conn, ids.clone()).await.is_ok() {
            return Ok(());
        }
        for id in ids {
            if let Err(error) = self.follow_up_apart(conn, vec![id]).await {
                tracing::warn!(
                    send = id,
                    "cannot record a send's message, and will retry: {}",
                    Fault::without_data(&error)
                );
                calls::postpone_follow_up(conn, id, RETRY_IN).await?;
            }
        }
        Ok(())
    }

    async fn follow_up_apart(&self, conn: &mut Conn, ids: Vec<&str>) -> anyhow::Result<()> {
        locking::fewest_first(async |locking| {
            transaction(conn, End::Commit, async |conn| {
                calls::begin(conn).await?;
                self.follow_up(conn, ids.clone(), locking).await
            })
            .await
        })
        .await
    }

    /// Runs in the caller's transaction.
    pub(super) async fn follow_up(
        &self,
        conn: &Conn,
        ids: Vec<&str>,
        locking: Locking,
    ) -> anyhow::Result<()> {
        let mut ended = calls::take_follow_ups(conn, ids).await?;
        for send in ended.iter_mut().filter(|send| send.state != State::Queued.name()) {
            self.drop_login_code(conn, send).await?;
        }
        // Nobody is waiting to hear of one that a restore forgot.
        let is_news = |send: &&Ended| send.content.is_some() && send.told_state.as_ref() != Some(&send.state);
        let news: Vec<_> =
            ended.iter().filter(is_news).filter(|send| event_type(&send.state).is_some()).collect();
        for (send, setback) in ended.iter().filter_map(|send| Some((send, setback_in_status(send)?))) {
            calls::wait_after_status(conn, &send.id, setback.wait(), setback.is_about_payment()).await?;
        }
        self.pause_for(conn, ended.iter().filter_map(setback_in_status)).await?;

        let items: Vec<_> = ended.iter().filter_map(|send| self.message_of(send)).collect();
        if !items.is_empty() {
            let mode = Mode { locking, ..self.mode.clone() };
            ingest::apply(conn, &Vec::from_iter(&items), &mode).await?;
        }
        if !news.is_empty() {
            let event = |shown: SendInfo| {
                let party = news.iter().find(|send| send.id == shown.id)?.party.as_ref();
                let about = Event {
                    lead_id: shown.lead_id,
                    party,
                    ..Event::new(event_type(&shown.state)?, Time::now())
                };
                Some(Event { particulars: Some(Particulars::Send { send: Box::new(shown) }), ..about })
            };
            let shown = queries::shown(conn, news.iter().map(|send| send.id.as_str()).collect()).await?;
            payloads::announce(conn, &shown.into_iter().filter_map(event).collect::<Vec<_>>()).await?;
        }
        Ok(())
    }

    /// When it was queued, only its shape could tell whether it holds one.
    async fn drop_login_code(&self, conn: &Conn, send: &mut Ended) -> diesel::QueryResult<()> {
        let Some((number, content)) = send.phone_number_id.as_ref().zip(send.content.as_mut()) else {
            return Ok(());
        };
        if self.templates.holds_login_code(number, content) {
            *content = login_code::masked(content);
            queries::set_masked(conn, &send.id, Some(content)).await?;
        } else if login_code::seems_to_be_in(content) && *content != login_code::masked(content) {
            queries::set_masked(conn, &send.id, None).await?;
        }
        Ok(())
    }

    /// Ingest makes one row of this, the echo and the statuses, in whatever order they come.
    fn message_of(&self, send: &Ended) -> Option<Item> {
        let content = send.content.clone()?;
        let address = Address::parse(send.recipient.as_ref()?, &content)?;
        let recorded = Recorded {
            wamid: send.wamid.clone()?,
            recipient: address.party(),
            group_id: send.recipient.clone().filter(|_| matches!(address, Address::Group(_))),
            text: self.templates.text_of(send.phone_number_id.as_ref()?, &content),
            content,
            phone_number_id: send.phone_number_id.clone(),
            sent_at: send.sent_at.into(),
        };
        let mut item = recorded.into_item();
        if let (Address::Phone(given), Some(wa_id)) = (&address, send.wa_id.as_deref().and_then(Phone::parse))
        {
            item.sightings.extend(same_number(given, wa_id, item.at));
        }
        Some(item)
    }
}

/// Meta has said that it knows the number given by other digits, under which its webhooks will come.
fn same_number(given: &Phone, wa_id: Phone, at: Time) -> Option<Sighting> {
    let party = Party { phone: Some(wa_id).filter(|wa_id| wa_id != given), ..Party::default() };
    let mut sighting = Sighting::of(&party, at, Trust::Live)?;
    sighting.link(Evidence::SeenTogether, &Key::phone(given));
    Some(sighting)
}

fn event_type(state: &str) -> Option<EventType> {
    let types = [(State::Failed, EventType::SendFailed), (State::Unknown, EventType::SendUnknown)];
    types.into_iter().find(|(named, _)| named.name() == state).map(|(_, kind)| kind)
}

/// Some faults, such as a failed payment, show only in statuses.
fn setback_in_status(send: &Ended) -> Option<Setback<'_>> {
    let is_put_back = send.has_status && send.state == State::Queued.name();
    let meaning = meta_error::meaning(send.error_code.filter(|_| is_put_back)?, None)?;
    Some(Setback {
        effect: meaning.effect,
        phone_number_id: send.phone_number_id.as_deref()?,
        reason: send.reason.as_deref().filter(|reason| !reason.is_empty()).unwrap_or(meaning.advice),
        came_in_status: true,
        calls: send.calls,
    })
}
