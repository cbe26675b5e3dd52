//! A customer's message that is one of `BUSTIA_STOP_WORDS` opts them out.

use bustia_rules::item::{Item, Record};
use bustia_rules::message::{Direction, Rank};
use bustia_rules::profile::{Dated, Profile, Trust};
use bustia_rules::sighting::Sighting;
use bustia_rules::stop_words::StopWords;
use bustia_rules::time::Time;
use bustia_whatsapp::content;

pub fn among(items: &[&Item], words: &StopWords) -> Vec<Sighting> {
    if words.is_empty() { Vec::new() } else { items.iter().filter_map(|item| stop(item, words)).collect() }
}

fn stop(item: &Item, words: &StopWords) -> Option<Sighting> {
    let Record::Message(message) = &item.record else { return None };
    let said = message
        .content
        .as_ref()
        .filter(|said| said.direction == Direction::Inbound && message.group_id.is_none())?;
    let choice = match said.rank {
        Rank::Live => Dated(Trust::Live, item.at, true),
        Rank::Misdated => Dated(Trust::Aside, Time::BEGINNING, true),
        _ => return None,
    };
    let sender = item
        .sightings
        .first()
        .filter(|_| content::answers(said).iter().any(|answer| words.contains(answer)))?;
    Some(Sighting { profile: Profile { opt_out: Some(choice), ..Profile::default() }, ..sender.clone() })
}
