//! A phone number as digits, and the key under which its spellings are one.

use serde::{Deserialize, Serialize};

use crate::renumbering;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Phone(String);

impl Phone {
    /// Drops punctuation. Refuses letters, so that a user id is never reduced to digits.
    pub fn parse(text: &str) -> Option<Self> {
        let digits: String = text.chars().filter(char::is_ascii_digit).collect();
        let is_number = (5..=20).contains(&digits.len()) && !text.chars().any(char::is_alphabetic);
        is_number.then_some(Self(digits))
    }

    pub fn digits(&self) -> &str {
        &self.0
    }

    /// The same for both spellings of a number that was renumbered.
    pub fn key_digits(&self) -> String {
        renumbering::old_form(&self.0).unwrap_or_else(|| self.0.clone())
    }

    /// The other digits that share this number's key, if there are any.
    pub fn other_spelling(&self) -> Option<String> {
        renumbering::old_form(&self.0).or_else(|| renumbering::new_form(&self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> String {
        Phone::parse(text).unwrap().key_digits()
    }

    #[test]
    fn spellings_of_one_number_share_a_key() {
        assert_eq!(key("+34 600-11-22-33"), "34600112233");
        assert_eq!(key("5521987650000"), key("552187650000"));
        assert_eq!(key("5215512340000"), key("525512340000"));
        assert_eq!(key("5491155550000"), key("541155550000"));
    }

    #[test]
    fn a_brazilian_landline_is_never_a_mobile() {
        assert_ne!(key("5521932100000"), key("552132100000"));
    }

    #[test]
    fn a_user_id_is_not_a_phone() {
        assert_eq!(Phone::parse("ES.34600112233"), None);
    }
}
