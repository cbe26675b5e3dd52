//! A customer's message that is one of `BUSTIA_STOP_WORDS` opts them out, and one of `BUSTIA_START_WORDS` in.

use bustia_rules::item::{Item, Record};
use bustia_rules::message::{Direction, Rank};
use bustia_rules::profile::{Dated, Profile, Trust};
use bustia_rules::sighting::Sighting;
use bustia_rules::stop_words::StopWords;
use bustia_rules::time::Time;
use bustia_whatsapp::content;

pub fn among(items: &[&Item], words: &StopWords) -> Vec<Sighting> {
    items.iter().filter_map(|item| choice(item, words)).collect()
}

fn choice(item: &Item, words: &StopWords) -> Option<Sighting> {
    let Record::Message(message) = &item.record else { return None };
    let said = message
        .content
        .as_ref()
        .filter(|said| said.direction == Direction::Inbound && message.group_id.is_none())?;
    let is_stop = content::answers(said).iter().filter_map(|answer| words.choice_in(answer)).max()?;
    let choice = match said.rank {
        // A bot's button may say "Start" about anything.
        Rank::Live if is_stop || said.kind == "text" => Dated(Trust::Live, item.at, is_stop),
        Rank::Misdated if is_stop => Dated(Trust::Aside, Time::BEGINNING, true),
        _ => return None,
    };
    let sender = item.sightings.first()?;
    Some(Sighting { profile: Profile { opt_out: Some(choice), ..Profile::default() }, ..sender.clone() })
}
