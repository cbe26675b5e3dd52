//! Numbers that a country lengthened while WhatsApp kept the old form for the accounts that had it. Two forms
//! are one number only where the national plan maps one to the other.

/// The form that a number had before, if it has changed. Stored keys hold this one, so a new rule needs a
/// migration.
pub fn old_form(digits: &str) -> Option<String> {
    let without =
        |extra: std::ops::Range<usize>| Some([digits.get(..extra.start)?, digits.get(extra.end..)?].concat());
    match (digits.len(), digits.as_bytes()) {
        // Brazil: 9 before a mobile number, which started with 6 to 9. Landlines start with 2 to 5.
        (13, [b'5', b'5', _, _, b'9', b'6'..=b'9', ..]) => without(4..5),
        // Mexico's 1 and Argentina's 9 mark a mobile, and Meta gives either form.
        (13, [b'5', b'2', b'1', ..] | [b'5', b'4', b'9', ..]) => without(2..3),
        // Cameroon, 2014: 6 before a mobile number. Those that started with 88 were not mobiles.
        (12, [b'2', b'3', b'7', b'6', b'8', b'8', ..]) => None,
        (12, [b'2', b'3', b'7', b'6', b'5'..=b'9', ..]) => without(3..4),
        // Côte d'Ivoire, 2021: the operator's code, which the old number's second digit gives.
        (13, [b'2', b'2', b'5', b'0', code, b'0' | b'4'..=b'9', second, ..]) => {
            let fits =
                matches!((code, second), (b'1', b'0'..=b'3') | (b'5', b'4'..=b'6') | (b'7', b'7'..=b'9'));
            without(3..5).filter(|_| fits)
        }
        // Benin, 2024: 01 before every number.
        (13, [b'2', b'2', b'9', b'0', b'1', ..]) => without(3..5),
        // Gabon, 2019: the operator's digit took the place of the 0.
        (
            11,
            [b'2', b'4', b'1', b'6', b'2' | b'5' | b'6', ..] | [b'2', b'4', b'1', b'7', b'4' | b'7', ..],
        ) => Some(["2410", digits.get(4..)?].concat()),
        _ => None,
    }
}

/// The inverse of [`old_form`].
pub fn new_form(digits: &str) -> Option<String> {
    let (replaced, candidates): (_, &[&str]) = match digits.as_bytes() {
        [b'5', b'5', ..] => (4..4, &["9"]),
        [b'5', b'2', ..] => (2..2, &["1"]),
        [b'5', b'4', ..] => (2..2, &["9"]),
        [b'2', b'3', b'7', ..] => (3..3, &["6"]),
        [b'2', b'2', b'5' | b'9', ..] => (3..3, &["01", "05", "07"]),
        [b'2', b'4', b'1', ..] => (3..4, &["6", "7"]),
        _ => return None,
    };
    let (head, tail) = (digits.get(..replaced.start)?, digits.get(replaced.end..)?);
    candidates
        .iter()
        .map(|extra| [head, extra, tail].concat())
        .find(|new| old_form(new).as_deref() == Some(digits))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_plan_maps_both_ways() {
        for (old, new) in [
            ("552187650000", "5521987650000"),
            ("525512340000", "5215512340000"),
            ("541155550000", "5491155550000"),
            ("23777000001", "237677000001"),
            ("22502000001", "2250102000001"),
            ("22545000001", "2250545000001"),
            ("22587000001", "2250787000001"),
            ("22997000001", "2290197000001"),
            ("24106000001", "24166000001"),
            ("24107000001", "24177000001"),
        ] {
            assert_eq!((old_form(new).as_deref(), new_form(old).as_deref()), (Some(old), Some(new)));
        }
    }

    #[test]
    fn numbers_issued_since_and_landlines_have_no_old_form() {
        for digits in
            ["5521932100000", "237620000001", "237222000001", "2250702000001", "2250717000001", "24176000001"]
        {
            assert_eq!(old_form(digits), None, "{digits}");
        }
    }
}
