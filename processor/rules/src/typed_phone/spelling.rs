//! Takes off what people and other tools write round a number, and leaves digits and punctuation.

use rlibphonenumber::PHONE_NUMBER_UTIL;

/// Labels. What follows may be a national number.
const PREFIXES: [&str; 5] = ["p:", "tel:", "phone:", "whatsapp:", "callto:"];
/// In a link or a chat's address the digits always start with the country code.
const LINKS: [&str; 3] = ["wa.me/", "whatsapp.com/send", "whatsapp://send"];
const CHAT_SUFFIXES: [&str; 2] = ["@s.whatsapp.net", "@c.us"];
/// Longer words come before those that they start with.
const EXTENSION_MARKS: [&str; 19] = [
    "extensión",
    "extension",
    "extn",
    "ext",
    "x",
    "ramal",
    "interno",
    "int",
    "anexo",
    "poste",
    "durchwahl",
    "dw",
    "доб",
    "内線",
    "#",
    "~",
    "*",
    ";",
    ",,",
];
const MOST_EXTENSION_DIGITS: usize = 7;
/// Fewer than this are not a number, so what follows them is not an extension.
const FEWEST_DIGITS: usize = 6;

pub fn plain(text: &str) -> String {
    let text = with_ascii_digits(text).to_lowercase();
    let text = text.trim();
    if let Some(digits) = in_link(text).or_else(|| in_chat_address(text)) {
        return format!("+{digits}");
    }
    let text = PREFIXES.iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text).trim();
    without_zero_decimals(without_extension(text)).to_owned()
}

pub fn digit_count(text: &str) -> usize {
    text.chars().filter(|c| c.is_numeric()).count()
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

pub fn is_link(text: &str) -> bool {
    in_link(&text.to_lowercase()).is_some()
}

fn with_ascii_digits(text: &str) -> String {
    let ascii = |c: char| match c {
        '＋' => '+',
        '＃' => '#',
        _ if c.is_ascii() || !c.is_numeric() => c,
        _ => PHONE_NUMBER_UTIL.normalize_digits_only(c.to_string()).chars().next().unwrap_or(c),
    };
    text.chars().map(ascii).collect()
}

fn in_link(text: &str) -> Option<&str> {
    let (_, rest) = LINKS.iter().find_map(|link| text.split_once(link))?;
    let number = rest.split_once("phone=").map_or(rest, |(_, number)| number);
    number.trim_start_matches("%2b").split(['?', '&']).next()
}

/// It may name one of the person's devices after a colon.
fn in_chat_address(text: &str) -> Option<&str> {
    CHAT_SUFFIXES.iter().find_map(|suffix| text.strip_suffix(suffix))?.split(':').next()
}

fn without_extension(text: &str) -> &str {
    let is_extension = |rest: &str| {
        (1..=MOST_EXTENSION_DIGITS).contains(&digit_count(rest)) && !rest.chars().any(char::is_alphabetic)
    };
    let cut_at = |mark: &&str| {
        text.split_once(mark)
            .filter(|(number, rest)| digit_count(number) >= FEWEST_DIGITS && is_extension(rest))
    };
    EXTENSION_MARKS
        .iter()
        .find_map(cut_at)
        .map_or(text, |(number, _)| number.trim_end_matches([' ', ',', ';', '(']))
}
