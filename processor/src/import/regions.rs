//! Whether a column that is merely called `region` holds countries. In many exports it holds states, and some of
//! those share their letters with a country.

use bustia_rules::typed_phone::{Region, parse_region};
use csv::StringRecord;

use super::sheet::Layout;

const ALSO_US_STATES: [&str; 27] = [
    "AL", "AR", "AZ", "CA", "CO", "DE", "GA", "ID", "IL", "IN", "KY", "LA", "MA", "MD", "ME", "MN", "MO",
    "MS", "MT", "NC", "NE", "PA", "SC", "SD", "TN", "VA", "Georgia",
];

/// Why the column must be ignored, if it must.
pub fn doubt(
    layout: &Layout,
    records: impl Iterator<Item = StringRecord>,
    given: Option<Region>,
) -> Option<String> {
    let column = layout.region.filter(|_| !layout.is_region_named)?;
    let mut may_be_states = given == parse_region("US").ok() || layout.country.is_some();
    let mut is_empty = true;
    for record in records {
        let Some(cell) = record.get(column).filter(|cell| !cell.is_empty()) else { continue };
        if parse_region(cell).is_err() {
            return Some(format!(
                "it holds {:?}, which is not a country",
                cell.chars().take(40).collect::<String>()
            ));
        }
        may_be_states &= ALSO_US_STATES.iter().any(|state| state.eq_ignore_ascii_case(cell));
        is_empty = false;
    }
    (may_be_states && !is_empty).then(|| "all that it holds could be states of the US".into())
}
