//! Numbers as people type them and as spreadsheets save them.

use std::collections::BTreeSet;

pub use rlibphonenumber::Region;
use rlibphonenumber::{PHONE_NUMBER_UTIL, PhoneNumber, PhoneNumberFormat};

use super::party::Key;
use super::phone::Phone;

/// No national number is this long, so digits of this length can be tried with a `+`.
const INTERNATIONAL_DIGITS: usize = 11;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("the phone is empty")]
    Empty,
    #[error("a spreadsheet has rounded the number; format the column as text and enter it again")]
    Rounded,
    #[error("the number has no + or 00, so it needs a region")]
    NeedsRegion,
    #[error("this is not a valid phone number")]
    Invalid,
}

pub fn parse_region(code: &str) -> Result<Region, String> {
    let region = code
        .trim()
        .to_uppercase()
        .parse()
        .ok()
        .filter(|region| PHONE_NUMBER_UTIL.get_country_code_for_region(*region).is_some());
    region.ok_or_else(|| format!("{code:?} is not a two-letter region such as ES or BR"))
}

pub fn parse(text: &str, region: Option<Region>) -> Result<Phone, Unreadable> {
    let text = text.trim();
    if text.is_empty() {
        return Err(Unreadable::Empty);
    }
    if is_rounded(text) {
        return Err(Unreadable::Rounded);
    }
    let text = without_zero_decimals(text);
    let digits = Phone::parse(text.trim_start_matches("tel:")).ok_or(Unreadable::Invalid)?;
    let digits = digits.digits();
    let has_plus = text.chars().take_while(|c| !c.is_ascii_digit()).any(|c| c == '+');

    let found = match (has_plus, digits.strip_prefix("00"), region) {
        (true, ..) => international(digits, Check::Length),
        (false, Some(rest), _) => international(rest, Check::Length),
        (false, None, None) => return Err(Unreadable::NeedsRegion),
        // Spreadsheets drop the plus sign, so a long number that is not national may be a foreign one.
        (false, None, Some(region)) => national(digits, region)
            .or_else(|| international(digits, Check::Plan).filter(|_| digits.len() >= INTERNATIONAL_DIGITS)),
    };
    found.ok_or(Unreadable::Invalid)
}

/// Where bare digits mean what they do in Meta's webhooks: a number with its country code.
pub fn parse_or_international(text: &str, region: Option<Region>) -> Result<Phone, Unreadable> {
    match parse(text, region) {
        Err(Unreadable::NeedsRegion) => Phone::parse(text)
            .and_then(|phone| international(phone.digits(), Check::Length))
            .ok_or(Unreadable::Invalid),
        outcome => outcome,
    }
}

/// For naming someone who is already known: whatever Meta sent as a number, even if no numbering plan has it.
pub fn key_of(text: &str) -> Result<Key, Unreadable> {
    let phone = parse_or_international(text, None).or_else(|cause| Phone::parse(text).ok_or(cause))?;
    Ok(Key::phone(&phone))
}

/// A national number under every country code, for a search. Checking each against its numbering plan
/// would compile hundreds of patterns, and what is not a number matches no lead anyway.
pub fn in_any_region(text: &str) -> Vec<Phone> {
    let Some(typed) = Phone::parse(text) else { return Vec::new() };
    // Most countries drop a leading zero after their code; Italy keeps it.
    let spellings = BTreeSet::from([typed.digits(), typed.digits().trim_start_matches('0')]);
    let regions = PHONE_NUMBER_UTIL.get_supported_regions();
    let codes: BTreeSet<_> =
        regions.filter_map(|region| PHONE_NUMBER_UTIL.get_country_code_for_region(region)).collect();
    let under = |code| spellings.iter().filter_map(move |digits| Phone::parse(&format!("{code}{digits}")));
    codes.into_iter().flat_map(under).collect()
}

/// A numeric column adds decimals to a whole number.
pub fn without_zero_decimals(text: &str) -> &str {
    let mut wholes = [".0", ",0", ".00", ",00"].iter().filter_map(|decimals| text.strip_suffix(decimals));
    wholes.find(|whole| whole.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or(text)
}

/// Such as `3.46E+10`.
pub fn is_rounded(text: &str) -> bool {
    let number = text.replace(',', ".").to_uppercase();
    number.parse::<f64>().is_ok() && (number.contains("E+") || (number.contains('.') && number.contains('E')))
}

#[derive(Clone, Copy, PartialEq)]
enum Check {
    /// Enough when the country is certain: numbering plans change faster than any library.
    Length,
    Plan,
}

fn national(digits: &str, region: Region) -> Option<Phone> {
    checked(&PHONE_NUMBER_UTIL.parse(digits, Some(region)).ok()?, Check::Plan)
}

fn international(digits: &str, check: Check) -> Option<Phone> {
    checked(&PHONE_NUMBER_UTIL.parse(format!("+{digits}"), None).ok()?, check)
}

fn checked(number: &PhoneNumber, check: Check) -> Option<Phone> {
    let phone = Phone::parse(&number.format_as(PhoneNumberFormat::E164))?;
    let has_fitting_length = || {
        matches!(
            PHONE_NUMBER_UTIL.is_possible_number_with_reason(number),
            Ok(rlibphonenumber::NumberLengthType::IsPossible)
        )
    };
    // WhatsApp keeps spellings that the numbering plans have dropped.
    let is_valid_otherwise = || {
        phone.other_spelling().is_some_and(|other| {
            PHONE_NUMBER_UTIL.parse(format!("+{other}"), None).is_ok_and(|other| other.is_valid())
        })
    };
    ((check == Check::Length && has_fitting_length()) || number.is_valid() || is_valid_otherwise())
        .then_some(phone)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str, region: Option<&str>) -> Result<String, Unreadable> {
        parse(text, region.map(|code| parse_region(code).unwrap())).map(|phone| phone.key_digits())
    }

    #[test]
    fn numbers_as_people_type_them_reach_metas_key() {
        for (text, region, expected) in [
            ("612 34 56 78", "ES", "34612345678"),
            ("0034 612-34-56-78", "MX", "34612345678"),
            ("34612345678", "ES", "34612345678"),
            ("612345678.0", "es", "34612345678"),
            ("'(+34)\u{a0}612345678", "BR", "34612345678"),
            ("+52 1 55 1234 5678", "ES", "525512345678"),
            ("5215512345678", "ES", "525512345678"),
            ("(11) 98765-4321", "BR", "551187654321"),
            ("(11) 8765-4321", "BR", "551187654321"),
            ("011 15 5555-0000", "AR", "541155550000"),
            ("+44 (0)20 7946 0000", "ES", "442079460000"),
        ] {
            assert_eq!(key(text, Some(region)).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn what_is_ruined_or_ambiguous_says_why() {
        assert_eq!(key("3.46E+10", Some("ES")), Err(Unreadable::Rounded));
        assert_eq!(key("3,46123E+10", Some("ES")), Err(Unreadable::Rounded));
        assert_eq!(key("612345678", None), Err(Unreadable::NeedsRegion));
        for text in ["61234567", "call me", "612345678 / 699999999", "+34 612"] {
            assert_eq!(key(text, Some("ES")), Err(Unreadable::Invalid), "{text}");
        }
    }
}
