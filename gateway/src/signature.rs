//! `X-Hub-Signature-256`: HMAC-SHA256 of the bytes received, compared in constant time.

use actix_web::http::header::HeaderMap;
use bustia_shared::stream::SIGNATURE_HEADER;
use bytes::Bytes;
use hmac::{Hmac, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

pub type SigningKey = Hmac<Sha256>;

/// Well formed, and not yet checked.
pub struct Signature {
    header: String,
    digest: [u8; 32],
}

/// A body whose signature matched. Only this file can make one, and nothing else is published.
pub struct VerifiedBody {
    bytes: Bytes,
    signature: Signature,
}

impl Signature {
    pub fn from_headers(headers: &HeaderMap) -> Option<Self> {
        Self::parse(headers.get(SIGNATURE_HEADER)?.to_str().ok()?)
    }

    fn parse(header: &str) -> Option<Self> {
        let mut digest = [0; 32];
        hex::decode_to_slice(header.strip_prefix("sha256=")?, &mut digest).ok()?;
        Some(Self { header: header.to_owned(), digest })
    }

    /// Also says which key matched. Every key is tried, so that timing does not tell which.
    pub fn verify<'k>(
        self,
        bytes: Bytes,
        keys: impl Iterator<Item = &'k SigningKey>,
    ) -> Option<(VerifiedBody, usize)> {
        let mut matched = None;
        for (position, key) in keys.enumerate() {
            let expected = key.clone().chain_update(&bytes).finalize().into_bytes();
            if bool::from(expected.as_slice().ct_eq(&self.digest)) {
                matched = Some(position);
            }
        }
        matched.map(|position| (VerifiedBody { bytes, signature: self }, position))
    }
}

impl VerifiedBody {
    /// A part of this body, signed by the key that signed the whole, so that a tool which is forwarded it can check it.
    pub fn part<'k>(&self, bytes: Bytes, mut keys: impl Iterator<Item = &'k SigningKey>) -> Option<Self> {
        let key = keys.find(|key| {
            (*key).clone().chain_update(&self.bytes).verify_slice(&self.signature.digest).is_ok()
        })?;
        let digest: [u8; 32] = key.clone().chain_update(&bytes).finalize().into_bytes().into();
        Some(Self {
            bytes,
            signature: Signature { header: format!("sha256={}", hex::encode(digest)), digest },
        })
    }
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn signature_header(&self) -> &str {
        &self.signature.header
    }
}

#[cfg(test)]
mod tests {
    use hmac::KeyInit;

    use super::*;

    // RFC 4231, test case 2.
    const BODY: &[u8] = b"what do ya want for nothing?";
    const HEADER: &str = "sha256=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";

    fn matching_key(body: &'static [u8], secrets: &[&str]) -> Option<usize> {
        let keys: Vec<_> =
            secrets.iter().map(|key| SigningKey::new_from_slice(key.as_bytes()).unwrap()).collect();
        Signature::parse(HEADER).unwrap().verify(Bytes::from_static(body), keys.iter()).map(|(_, key)| key)
    }

    #[test]
    fn any_of_the_secrets_may_match() {
        assert_eq!(matching_key(BODY, &["other", "Jefe", "third"]), Some(1));
        assert_eq!(matching_key(BODY, &["other"]), None);
    }

    #[test]
    fn one_more_byte_breaks_the_match() {
        assert_eq!(matching_key(b"what do ya want for nothing? ", &["Jefe"]), None);
    }

    #[test]
    fn only_64_hex_digits_after_the_prefix_are_well_formed() {
        for header in
            ["", "sha256=", &HEADER[7..], &HEADER[..70], &format!("{HEADER}00"), &HEADER.replace('b', "x")]
        {
            assert!(Signature::parse(header).is_none(), "{header}");
        }
    }
}
