//! The rule for a number that has no `+`, no `00` and no region.
//!
//! Such digits may have their country code, as in Meta's webhooks, or be a national number, as a customer typed it
//! into a form. A wrong guess sends the message to a stranger, so they count only if the second cannot be.

use rlibphonenumber::{PHONE_NUMBER_UTIL, PhoneNumberType, Region};

use super::{Check, INTERNATIONAL_DIGITS, Unreadable, as_written, checked, international, national, parse};
use crate::phone::Phone;

/// Where mobile numbers have 11 digits, as many do with their country code.
const LONG_MOBILES: [Region; 4] = [Region::BR, Region::CN, Region::DE, Region::ID];

/// The countries of the business's own numbers.
#[derive(Default)]
pub struct Home(Vec<Region>);

impl Home {
    pub fn of(own_numbers: &[Phone]) -> Self {
        Self(own_numbers.iter().flat_map(regions_of).collect())
    }

    pub fn read(&self, text: &str, region: Option<Region>) -> Result<Phone, Unreadable> {
        match parse(text, region) {
            Err(Unreadable::NeedsRegion) => {
                self.read_bare(as_written(text).ok_or(Unreadable::Invalid)?.digits())
            }
            read => read,
        }
    }

    fn read_bare(&self, digits: &str) -> Result<Phone, Unreadable> {
        let phone = international(digits, Check::Length).ok_or(Unreadable::NeedsRegion)?;
        let is_in_a_plan = international(digits, Check::Plan).is_some();
        let may_be_national = match self.0.as_slice() {
            // Until the first webhook the business may be anywhere.
            [] if digits.len() == INTERNATIONAL_DIGITS => !is_in_a_plan || is_a_long_national_mobile(digits),
            [] => digits.len() < INTERNATIONAL_DIGITS,
            home => home.iter().filter(|region| !is_in_a_plan || !regions_of(&phone).contains(region)).any(
                |region| {
                    // Numbering plans lag behind new ranges, so if neither reading is in one, the right length is enough.
                    let reading = if is_in_a_plan {
                        national(digits, *region)
                    } else {
                        of_national_length(digits, *region)
                    };
                    reading.is_some_and(|reading| reading.key_digits() != phone.key_digits())
                },
            ),
        };
        if may_be_national { Err(Unreadable::NeedsRegion) } else { Ok(phone) }
    }
}

fn is_a_long_national_mobile(digits: &str) -> bool {
    let readings =
        LONG_MOBILES.iter().filter_map(|region| PHONE_NUMBER_UTIL.parse(digits, Some(*region)).ok());
    readings.map(|number| number.get_type()).any(|kind| kind == PhoneNumberType::Mobile)
}

fn of_national_length(digits: &str, region: Region) -> Option<Phone> {
    checked(&PHONE_NUMBER_UTIL.parse(digits, Some(region)).ok()?, Check::Length)
}

/// Its own; or, if its digits do not tell, all that share its country code.
fn regions_of(phone: &Phone) -> Vec<Region> {
    let Ok(number) = PHONE_NUMBER_UTIL.parse(format!("+{}", phone.digits()), None) else { return Vec::new() };
    let shares_its_code =
        |region: &Region| PHONE_NUMBER_UTIL.get_country_code_for_region(*region) == Some(number.country_code);
    match number.get_region_code() {
        Some(region) => vec![region],
        None => PHONE_NUMBER_UTIL.get_supported_regions().filter(shares_its_code).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPAIN: &[&str] = &["34910000000"];
    const AMERICA: &[&str] = &["12025550100"];
    const GERMANY: &[&str] = &["4930900000"];
    const BRAZIL: &[&str] = &["551132100000"];

    fn read(own_numbers: &[&str], text: &str) -> Result<String, Unreadable> {
        let own_numbers: Vec<_> = own_numbers.iter().filter_map(|digits| Phone::parse(digits)).collect();
        Home::of(&own_numbers).read(text, None).map(|phone| phone.digits().to_owned())
    }

    #[test]
    fn digits_that_may_be_national_where_the_business_is_need_a_region() {
        for (own_numbers, text) in [
            (SPAIN, "622 00 00 44"),
            (SPAIN, "612345678"),
            (AMERICA, "6595550123"),
            (AMERICA, "(479) 212-3456"),
            (GERMANY, "15123456789"),
            (BRAZIL, "31987654321"),
            (&["34910000000", "12025550100"], "6595550123"),
            (&["6561234567", "12025550100"], "6595550123"),
            (&[], "51987654321"),
            (&[], "15123456789"),
            (&[], "6595550123"),
            (&[], "31987654321"),
        ] {
            let read = read(own_numbers, text);
            assert_eq!(read, Err(Unreadable::NeedsRegion), "{text} at {own_numbers:?}");
        }
    }

    #[test]
    fn other_digits_have_their_country_code() {
        for (own_numbers, digits) in [
            (SPAIN, "34612345678"),
            (SPAIN, "6595550123"),
            (AMERICA, "12025550123"),
            (AMERICA, "15550100001"),
            (AMERICA, "34612345678"),
            (GERMANY, "4915123456789"),
            (BRAZIL, "5531987654321"),
            (BRAZIL, "553187654321"),
            (&[], "34612345678"),
            (&[], "447700900123"),
        ] {
            assert_eq!(read(own_numbers, digits).as_deref(), Ok(digits), "at {own_numbers:?}");
        }
    }
}
