//! How `export` and `erase` are told whom they are about.

use bustia_rules::party::{Key, PersonId, parse_user_id};
use bustia_rules::typed_phone;

use crate::privacy::subject::Name;

#[derive(clap::Args, Debug)]
#[group(required = true, multiple = false)]
pub struct PersonArgs {
    /// Their number, with its country code
    #[arg(long, value_parser = typed_phone::key_of)]
    pub phone: Option<Key>,
    /// Their business-scoped user id
    #[arg(long, value_parser = parse_user_id)]
    pub user_id: Option<Key>,
    /// Their lead's id, or that of a lead merged into it
    #[arg(long)]
    pub lead: Option<i64>,
}

impl PersonArgs {
    pub fn name(&self) -> Name {
        self.phone
            .clone()
            .or_else(|| self.user_id.clone())
            .map_or(Name::Lead(PersonId(self.lead.unwrap_or_default())), Name::Key)
    }
}
