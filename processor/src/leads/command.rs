//! `merge` and `split`

use bustia_rules::party::{Key, PersonId, parse_user_id};

use super::decisions::{self, Part};
use crate::cli::open;
use crate::cli::output::Output;
use crate::cli::phone::{self, PhoneRegion};
use crate::people::lookup::{self, Lead};
use crate::postgres::connect::Purpose;
use crate::postgres::{Conn, End, locks, transaction};
use crate::refusal::Refused;
use crate::settings::Settings;

#[derive(clap::Args, Debug)]
pub struct MergeOptions {
    /// The lead that stays
    id: i64,
    /// The lead to merge into it
    other_id: i64,
}

#[derive(clap::Args, Debug)]
#[command(group = clap::ArgGroup::new("part").required(true))]
pub struct SplitOptions {
    /// The lead to split
    id: i64,
    /// A lead that was merged into it, which gets back its id, fields and messages
    #[arg(long, group = "part")]
    merged_id: Option<i64>,
    /// One of its numbers, with its country code, which becomes a new lead
    #[arg(long, group = "part", value_parser = phone::parse)]
    phone: Option<String>,
    #[command(flatten)]
    region: PhoneRegion,
    /// One of its business-scoped user ids, which becomes a new lead
    #[arg(long, group = "part", value_parser = parse_user_id)]
    user_id: Option<Key>,
}

pub async fn merge(options: &MergeOptions, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let (id, other_id) = (PersonId(options.id), PersonId(options.other_id));
    let lead = decide(settings, async |conn| decisions::merge(conn, id, other_id).await).await?;
    output.show(&lead, || format!("Lead {other_id} is merged into {}.", lead.row.id))?;
    Ok(true)
}

pub async fn split(options: &SplitOptions, settings: &Settings, output: Output) -> anyhow::Result<bool> {
    let splitting = async |conn: &Conn| {
        let part = match (&options.phone, &options.user_id) {
            (Some(phone), _) => Part::Key(options.region.read(conn, phone).await?),
            (None, Some(user_id)) => Part::Key(user_id.clone()),
            (None, None) => Part::Merged(PersonId(options.merged_id.unwrap_or_default())),
        };
        decisions::split(conn, PersonId(options.id), &part).await
    };
    let lead = decide(settings, splitting).await?;
    output.show(&lead, || format!("Lead {} is split off from {}.", lead.row.id, options.id))?;
    Ok(true)
}

async fn decide(
    settings: &Settings,
    decision: impl AsyncFn(&Conn) -> anyhow::Result<PersonId>,
) -> anyhow::Result<Lead> {
    let mut conn = open::to_write(settings, Purpose::Command, End::Commit).await?;
    let attempt = async || transaction(&mut conn, End::Commit, &decision).await;
    let id = locks::until_free(locks::COMMAND_PATIENCE, attempt).await?;
    Ok(lookup::lead(&conn, id).await?.ok_or(Refused::NoSuchLead(id))?)
}
