//! How `export` and `erase` are told whom they are about.

use bustia_rules::party::{Key, PersonId, parse_user_id};

use crate::cli::phone::{self, PhoneRegion};
use crate::postgres::Conn;
use crate::privacy::subject::Name;

#[derive(clap::Args, Debug)]
#[group(required = true, multiple = false)]
pub struct PersonArgs {
    /// Their number, with its country code
    #[arg(long, value_parser = phone::parse)]
    pub phone: Option<String>,
    /// Their business-scoped user id
    #[arg(long, value_parser = parse_user_id)]
    pub user_id: Option<Key>,
    /// Their lead's id, or that of a lead merged into it
    #[arg(long)]
    pub lead: Option<i64>,
}

impl PersonArgs {
    pub async fn name(&self, conn: &Conn, region: PhoneRegion) -> anyhow::Result<Name> {
        Ok(match (&self.phone, &self.user_id) {
            (Some(phone), _) => Name::Key(region.read(conn, phone).await?),
            (None, Some(user_id)) => Name::Key(user_id.clone()),
            (None, None) => Name::Lead(PersonId(self.lead.unwrap_or_default())),
        })
    }
}
