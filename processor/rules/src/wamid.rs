//! What a wamid holds. Meta does not document this, so it serves only as a fallback: one message can
//! be named by a wamid that embeds the phone and by another that embeds the user id.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::digest::Digest;
use crate::party::Key;
use crate::phone::Phone;

const PHONE_FORM: u8 = 0x02;
const USER_FORM: u8 = 0x14;

pub struct Anatomy {
    party: Vec<u8>,
    form: u8,
    /// The direction and the message's own key: the same in both forms.
    rest: Vec<u8>,
}

impl Anatomy {
    pub fn of(wamid: &str) -> Option<Self> {
        let bytes = STANDARD_NO_PAD.decode(wamid.strip_prefix("wamid.")?.trim_end_matches('=')).ok()?;
        let [0x1c, 0x18, length, tail @ ..] = bytes.as_slice() else { return None };
        let (party, tail) = tail.split_at_checked((*length).into())?;
        let [0x15, form @ (PHONE_FORM | USER_FORM), 0x00, rest @ ..] = tail else { return None };
        let [0x11 | 0x12, 0x18, length, key @ .., 0x00] = rest else { return None };
        (key.len() == usize::from(*length)).then(|| Self {
            party: party.to_vec(),
            form: *form,
            rest: rest.to_vec(),
        })
    }

    pub fn alias(&self) -> i64 {
        Digest::of(&[&[self.form], &self.rest]).short()
    }

    /// Two wamids of the same form never match: those would be two people's messages.
    pub fn alias_of_other_form(&self) -> i64 {
        let other = if self.form == PHONE_FORM { USER_FORM } else { PHONE_FORM };
        Digest::of(&[&[other], &self.rest]).short()
    }

    pub fn party(&self) -> Option<Key> {
        let party = str::from_utf8(&self.party).ok()?;
        if self.form == PHONE_FORM {
            Phone::parse(party).as_ref().map(Key::phone)
        } else {
            Some(Key::user(party))
        }
    }
}
