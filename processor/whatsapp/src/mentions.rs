//! Finds whatever may name a person in text whose shape is unknown, so that notices and dead letters
//! can be exported and erased. A false find, such as a timestamp, is a key that nobody holds.

use std::collections::BTreeSet;

use bustia_rules::party::{Key, is_user_id};
use bustia_rules::phone::Phone;
use bustia_rules::wamid::Anatomy;

pub fn find(text: &str) -> Vec<Key> {
    // A whole string may be a number with spaces in it; a word may be anything.
    let strings = text.split('"').filter(|string| string.len() <= 30).filter_map(phone);
    let text = text.replace(r"\/", "/");
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"./+=".contains(c)).filter_map(|word| {
        let word = word.trim_end_matches('.');
        if is_user_id(word) {
            Some(Key::user(word))
        } else {
            phone(word).or_else(|| Anatomy::of(word)?.party())
        }
    });
    strings.chain(words).collect::<BTreeSet<_>>().into_iter().collect()
}

fn phone(text: &str) -> Option<Key> {
    Phone::parse(text).filter(|phone| (7..=15).contains(&phone.digits().len())).as_ref().map(Key::phone)
}
