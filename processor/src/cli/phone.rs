//! The flag `--phone` of the commands, and the `--region` that goes with it.

use bustia_rules::party::Key;
use bustia_rules::typed_phone::{self, Region, Unreadable};
use bustia_shared::bad_setting;

use crate::people::typed_numbers;
use crate::postgres::Conn;

#[derive(clap::Args, Clone, Copy, Debug)]
#[group(skip)]
pub struct PhoneRegion {
    /// The country of a --phone that has no country code, such as ES
    #[arg(long, requires = "phone", value_parser = typed_phone::parse_region)]
    region: Option<Region>,
}

/// Refuses at once what could be no number anywhere. The rest is read once the database is at hand.
pub fn parse(text: &str) -> Result<String, Unreadable> {
    typed_phone::key_of(text).map(|_| text.to_owned())
}

impl PhoneRegion {
    pub async fn read(self, conn: &Conn, phone: &str) -> anyhow::Result<Key> {
        match typed_numbers::read_name(conn, phone, self.region).await? {
            Ok(key) => Ok(key),
            Err(cause @ Unreadable::NeedsRegion) => {
                bad_setting!("--phone: {cause}; write it with a +, or pass --region")
            }
            Err(cause) => bad_setting!("--phone: {cause}"),
        }
    }
}
