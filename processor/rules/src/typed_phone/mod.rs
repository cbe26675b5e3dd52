//! The one reader of numbers as people type them and as other programs save them. The import, the API, the commands
//! and the console all come through here.

mod home;
mod spelling;

use std::collections::BTreeSet;

pub use rlibphonenumber::Region;
use rlibphonenumber::{PHONE_NUMBER_UTIL, PhoneNumber, PhoneNumberFormat};

pub use self::home::Home;
use self::spelling::{digit_count, plain};
pub use self::spelling::{is_rounded, without_zero_decimals};
use crate::party::Key;
use crate::phone::Phone;

/// No national number is this long, so digits of this length can be tried with a `+`.
const INTERNATIONAL_DIGITS: usize = 11;
/// A separator that follows fewer digits than this stands inside a number, as in `030/1234567`.
const WHOLE_NUMBER_DIGITS: usize = 8;
const SEPARATORS: [&str; 9] = [":::", "\n", "|", " or ", " o ", " ou ", "/", ";", ","];
/// Where a national number differs from the international one by more than a leading zero.
const UNUSUAL_PREFIXES: [&str; 11] = ["AR", "BR", "BY", "CO", "HU", "LT", "MX", "RU", "TM", "US", "UZ"];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("the phone is empty")]
    Empty,
    #[error("a spreadsheet has rounded the number; format the column as text and enter it again")]
    Rounded,
    #[error("the number has no + or 00 and may be a national one, so it needs a region")]
    NeedsRegion,
    #[error("this is not a valid phone number")]
    Invalid,
    #[error("this is more than one number")]
    Several,
}

/// From two letters, or from a country's English name, as CRMs write it.
pub fn parse_region(text: &str) -> Result<Region, String> {
    let letters: String = text.chars().filter(|c| c.is_alphabetic()).collect();
    let by_code = |code: &str| {
        code.parse().ok().filter(|region| PHONE_NUMBER_UTIL.get_country_code_for_region(*region).is_some())
    };
    let by_name = || by_code(letters.to_lowercase().parse::<celes::Country>().ok()?.alpha2);
    // CRMs write UK, though the code is GB.
    by_code(&text.trim().to_uppercase().replace("UK", "GB")).or_else(by_name).ok_or_else(|| {
        let text: String = text.chars().take(40).collect();
        format!("{text:?} is not a two-letter region such as ES or BR, or a country's English name")
    })
}

/// Each number in a text that may hold several, as it was written. A short tail after a separator is an extension,
/// or other endings of the same number, and is dropped.
pub fn split(text: &str) -> Vec<&str> {
    let separators =
        SEPARATORS.iter().flat_map(|mark| text.match_indices(mark).map(|(at, mark)| at..at + mark.len()));
    let plus_signs = text.match_indices('+').map(|(at, _)| at..at);
    let mut cuts: Vec<_> = separators.chain(plus_signs).collect();
    cuts.sort_by_key(|cut| cut.start);
    let (mut numbers, mut start) = (Vec::new(), 0);
    for cut in cuts {
        let Some(before) = text.get(start..cut.start) else { continue };
        let is_certain = text.get(cut.clone()).is_some_and(|mark| mark == ":::");
        if is_certain
            || (digit_count(before) >= WHOLE_NUMBER_DIGITS
                && !spelling::is_link(before)
                && !is_rounded(text.trim()))
        {
            numbers.push(before);
            start = cut.end;
        }
    }
    let last = text.get(start..).filter(|last| numbers.is_empty() || digit_count(last) > 6);
    numbers.into_iter().chain(last).map(str::trim).filter(|number| !number.is_empty()).collect()
}

/// Whether it gives its country code beyond doubt.
pub fn is_full(text: &str) -> bool {
    let text = plain(text);
    has_plus(&text) || Phone::parse(&text).is_some_and(|phone| phone.digits().starts_with("00"))
}

/// Its digits, whether or not any numbering plan has them.
pub fn as_written(text: &str) -> Option<Phone> {
    let [number] = split(text)[..] else { return None };
    Phone::parse(&plain(number))
}

fn has_plus(text: &str) -> bool {
    text.chars().take_while(|c| !c.is_ascii_digit()).any(|c| c == '+')
}

pub fn parse(text: &str, region: Option<Region>) -> Result<Phone, Unreadable> {
    let text = match split(text)[..] {
        [] => return Err(Unreadable::Empty),
        [number] if is_rounded(number) => return Err(Unreadable::Rounded),
        [number] => plain(number),
        _ => return Err(Unreadable::Several),
    };
    let digits = Phone::parse(&text).ok_or(Unreadable::Invalid)?;
    let (digits, has_plus) = (digits.digits(), has_plus(&text));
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

/// For finding someone who is already stored, where a wrong guess only finds nobody. It takes bare digits as they
/// stand in `leads.phone`, even if no numbering plan has them.
pub fn key_of(text: &str) -> Result<Key, Unreadable> {
    let phone = match parse(text, None) {
        Err(Unreadable::NeedsRegion) => as_written(text)
            .map(|typed| international(typed.digits(), Check::Length).unwrap_or(typed))
            .ok_or(Unreadable::Invalid),
        read => read.or_else(|cause| as_written(text).ok_or(cause)),
    };
    Ok(Key::phone(&phone?))
}

/// A national number under every country code, for a search. Checking each against its numbering plan
/// would compile hundreds of patterns, and what is not a number matches no lead anyway.
pub fn in_any_region(text: &str) -> Vec<Phone> {
    let Some(typed) = as_written(text) else { return Vec::new() };
    // Most countries drop a leading zero after their code; Italy keeps it.
    let spellings = BTreeSet::from([typed.digits(), typed.digits().trim_start_matches('0')]);
    let regions = PHONE_NUMBER_UTIL.get_supported_regions();
    let codes: BTreeSet<_> =
        regions.filter_map(|region| PHONE_NUMBER_UTIL.get_country_code_for_region(region)).collect();
    let under = |code| spellings.iter().filter_map(move |digits| Phone::parse(&format!("{code}{digits}")));
    let by_plan =
        UNUSUAL_PREFIXES.iter().filter_map(|code| national(typed.digits(), parse_region(code).ok()?));
    codes.into_iter().flat_map(under).chain(by_plan).collect()
}

/// Two letters; or the country code, if that does not tell.
pub fn country_of(phone: &Phone) -> String {
    let Ok(number) = PHONE_NUMBER_UTIL.parse(format!("+{phone}", phone = phone.digits()), None) else {
        return "unknown".into();
    };
    number.get_region_code().map_or_else(|| format!("+{}", number.country_code), |region| region.to_string())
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
            ("p:612345678", "ES", "34612345678"),
            ("whatsapp:+34612345678", "MX", "34612345678"),
            ("34612345678:7@s.whatsapp.net", "MX", "34612345678"),
            ("34612345678@c.us", "MX", "34612345678"),
            ("https://wa.me/34612345678?text=Hi,+order+20261227/1", "MX", "34612345678"),
            ("https://api.whatsapp.com/send/?phone=%2B34612345678&text=1", "MX", "34612345678"),
            ("۰۹۱۲ ۳۴۵ ۶۷۸۹", "IR", "989123456789"),
            ("＋８１ ９０-１２３４-５６７８", "ES", "819012345678"),
            ("९८७६५४३२१०", "IN", "919876543210"),
            ("030/9000005", "DE", "49309000005"),
            ("+49 30 9000005 #12", "ES", "49309000005"),
            ("+49 30 9000005/12", "ES", "49309000005"),
            ("+49 30 9000005, Ext. 12", "ES", "49309000005"),
            ("tel:+49-30-9000005;ext=12", "ES", "49309000005"),
            ("(212) 555-0105 x12", "US", "12125550105"),
            ("(11) 3210-0000 (ramal 12)", "BR", "551132100000"),
            ("612,345,678", "ES", "34612345678"),
            ("612345678,0", "ES", "34612345678"),
        ] {
            assert_eq!(key(text, Some(region)).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_region_is_two_letters_or_a_name_in_english() {
        for (text, code) in [
            ("es", "ES"),
            ("Spain", "ES"),
            ("UNITED KINGDOM", "GB"),
            ("UK", "GB"),
            ("United States", "US"),
            ("U.S.A.", "US"),
            ("Netherlands", "NL"),
            ("South Korea", "KR"),
            ("Russia", "RU"),
            ("Vietnam", "VN"),
            ("Turkey", "TR"),
            ("Czech Republic", "CZ"),
            ("United Arab Emirates", "AE"),
            ("Bolivia", "BO"),
            ("Dominican Republic", "DO"),
            ("Philippines", "PH"),
        ] {
            assert_eq!(parse_region(text).map(|region| region.to_string()).as_deref(), Ok(code), "{text}");
        }
        for text in ["Texas", "34", "", "Catalonia"] {
            assert!(parse_region(text).is_err(), "{text}");
        }
    }

    #[test]
    fn what_is_ruined_or_ambiguous_says_why() {
        assert_eq!(key("3.46E+10", Some("ES")), Err(Unreadable::Rounded));
        assert_eq!(key("3,46123E+10", Some("ES")), Err(Unreadable::Rounded));
        assert_eq!(key("612345678", None), Err(Unreadable::NeedsRegion));
        for text in [
            "612345678 / 699999999",
            "+34612345678 +34699999999",
            "612345678,699999999",
            "612345678 ::: 699999999",
        ] {
            assert_eq!((key(text, Some("ES")), split(text).len()), (Err(Unreadable::Several), 2), "{text}");
        }
        for text in ["61234567", "call me", "+34 612", "120363041234567890@g.us", "34612345678@lid"] {
            assert_eq!(key(text, Some("ES")), Err(Unreadable::Invalid), "{text}");
        }
    }
}
