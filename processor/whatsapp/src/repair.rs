//! Replaces what JSON allows and PostgreSQL does not, NUL and lone surrogates, with U+FFFD.

use std::borrow::Cow;

const ESCAPE_LENGTH: usize = r"\u0000".len();

pub fn repair(body: &[u8]) -> Cow<'_, str> {
    let mut text = String::from_utf8_lossy(body);
    let mut from = 0;
    while let Some(at) = text.get(from..).and_then(|rest| rest.find('\\')).map(|offset| from + offset) {
        from = at
            + match code_unit(&text, at) {
                Some(0xd800..=0xdbff)
                    if matches!(code_unit(&text, at + ESCAPE_LENGTH), Some(0xdc00..=0xdfff)) =>
                {
                    2 * ESCAPE_LENGTH
                }
                Some(0 | 0xd800..=0xdfff) => {
                    // Of the same length, so nothing moves and the pass stays linear.
                    text.to_mut().replace_range(at..at + ESCAPE_LENGTH, r"\ufffd");
                    ESCAPE_LENGTH
                }
                _ => 2,
            };
    }
    text
}

fn code_unit(text: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(text.get(at..at + ESCAPE_LENGTH)?.strip_prefix(r"\u")?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_nul_and_lone_surrogates_are_replaced() {
        for (given, repaired) in [
            (r"a\u0000b", r"a\ufffdb"),
            (r"\ud83d", r"\ufffd"),
            (r"\ude42\ud83d\ud83d\ude42", r"\ufffd\ufffd\ud83d\ude42"),
            (r"\\u0000 \u00e9 \", r"\\u0000 \u00e9 \"),
        ] {
            assert_eq!(repair(given.as_bytes()), repaired);
        }
    }
}
