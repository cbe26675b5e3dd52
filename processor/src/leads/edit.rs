//! Changes that a CRM makes to one lead, through the API or in SQL. Each runs in the caller's transaction.

use bustia_rules::party::{Key, PersonId};
use bustia_rules::phone::Phone;
use bustia_rules::typed_phone::Unreadable;

use super::correction::correct_phone;
use super::crm::{self, CrmFields, Overwrite};
use super::locked::Locked;
use super::upsert::ERASED;
use super::{decisions, lead_edits};
use crate::ingest::{Locking, Mode, screen};
use crate::people::person_locks::Whom;
use crate::people::rows::LeadRow;
use crate::people::typed_numbers;
use crate::postgres::Conn;
use crate::refusal::Refused;

pub struct Edit {
    pub phone: Option<Phone>,
    /// Lets in the phone of someone who was erased.
    pub consented_again: bool,
    pub fields: CrmFields,
    /// Hands the name back to WhatsApp.
    pub clears_name: bool,
    pub clears_external_id: bool,
}

/// Returns the living lead that `id` stands for.
pub async fn apply(conn: &Conn, id: PersonId, edit: &Edit, mode: &Mode) -> anyhow::Result<PersonId> {
    let new_key = edit.phone.as_ref().map(Key::phone);
    let whom = Whom {
        leads: vec![id],
        keys: Vec::from_iter(&new_key),
        external_ids: Vec::from_iter(edit.fields.external_id.as_deref()),
        ..Whom::default()
    };
    let locked = match mode.locking {
        Locking::Concerned => Locked::kin_of(conn, whom).await?,
        Locking::Everyone => Locked::everyone(conn).await?,
    };
    let lead = decisions::living(conn, id).await?;
    if let Some(phone) = &edit.phone {
        set_phone(conn, &locked, &lead, phone, edit.consented_again, mode).await?;
    }
    if edit.clears_name {
        lead_edits::unpin(conn, lead.id, "name").await?;
        derive_again(conn, &locked, lead.id).await?;
    }
    if edit.clears_external_id {
        crm::clear_external_id(conn, lead.id).await?;
    }
    let carriers = crm::carriers(conn, Vec::from_iter(edit.fields.external_id.as_deref())).await?;
    anyhow::ensure!(
        carriers.values().all(|carrier| *carrier == lead.id),
        Refused::Conflict("another lead has that external_id")
    );
    // An id that a merged lead carries stays there, and leads to the survivor.
    let external_id = edit.fields.external_id.clone().filter(|_| carriers.is_empty());
    crm::set(conn, &[(lead.id, CrmFields { external_id, ..edit.fields.clone() })], Overwrite::Always).await?;
    Ok(lead.id)
}

/// Makes a phone that was set in SQL a correction. Text that is no number stays, pinned, and changes no identity.
/// If the correction is refused, the lead gets its phone back, and this returns the reason.
pub async fn follow(conn: &Conn, id: PersonId, mode: &Mode) -> anyhow::Result<Option<Refused>> {
    let locked = Locked::everyone(conn).await?;
    if !lead_edits::take(conn, id).await? {
        return Ok(None);
    }
    let mut refusal = None;
    if let Some(typed) = lead_edits::pinned_phone(conn, id).await? {
        match typed_numbers::read(conn, &typed, None).await? {
            Ok(phone) => {
                match set_phone(conn, &locked, &decisions::living(conn, id).await?, &phone, false, mode).await
                {
                    Ok(()) => return Ok(None),
                    Err(error) => refusal = Some(error.downcast()?),
                }
            }
            Err(Unreadable::NeedsRegion) => {
                lead_edits::unpin(conn, id, "phone").await?;
                refusal = Some(Refused::Unusable(
                    "it may be a national number: write it with a +, or give the API its region",
                ));
            }
            Err(_) => {}
        }
    }
    derive_again(conn, &locked, id).await?;
    Ok(refusal)
}

/// From here on the lead's identities say what its phone is, so the column needs no pin.
async fn set_phone(
    conn: &Conn,
    locked: &Locked,
    lead: &LeadRow,
    phone: &Phone,
    consented_again: bool,
    mode: &Mode,
) -> anyhow::Result<()> {
    lead_edits::unpin(conn, lead.id, "phone").await?;
    let key = [Key::phone(phone)];
    let has_no_lead = crm::current_leads(conn, key.iter().collect()).await?.is_empty();
    if has_no_lead && !consented_again && !screen::erased_among(conn, &key, mode).await?.is_empty() {
        return Err(Refused::Conflict(ERASED).into());
    }
    correct_phone(conn, locked, lead, phone).await
}

async fn derive_again(conn: &Conn, locked: &Locked, id: PersonId) -> anyhow::Result<()> {
    decisions::conclude(conn, locked, locked.read(conn, &[id], None).await?, id, &[], None).await.map(drop)
}
