//! `sslmode`, `sslrootcert`, `sslcert` and `sslkey` as libpq means them, on rustls.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use bustia_shared::bad_setting;
use bustia_shared::settings::BadSetting;
use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

pub struct Tls {
    /// To be tried in order.
    pub modes: &'static [SslMode],
    pub connector: MakeRustlsConnect,
}

/// Takes these settings out of a connection string, since tokio-postgres does not know them in full.
pub fn extract(url: &str) -> anyhow::Result<(String, Tls)> {
    let is_url = url.contains("://");
    let ((base, query), separator) =
        if is_url { (url.split_once('?').unwrap_or((url, "")), "&") } else { (("", url), " ") };
    let (mut mode, mut root_file, mut rest) = (None, None, Vec::new());
    let (mut certificate_file, mut key_file) = (None, None);
    for pair in query.split(separator) {
        match pair.split_once('=') {
            Some(("sslmode", value)) => mode = Some(value),
            Some(("sslrootcert", value)) => root_file = Some(percent_decode_str(value).decode_utf8_lossy()),
            Some(("sslcert", value)) => {
                certificate_file = Some(percent_decode_str(value).decode_utf8_lossy())
            }
            Some(("sslkey", value)) => key_file = Some(percent_decode_str(value).decode_utf8_lossy()),
            _ => rest.push(pair),
        }
    }
    let default_mode = if root_file.as_deref() == Some("system") { "verify-full" } else { "prefer" };
    let identity = match (certificate_file, key_file) {
        (Some(certificate), Some(key)) => Some(Identity::read(&certificate, &key)?),
        (None, None) => None,
        _ => bad_setting!("DATABASE_URL: sslcert and sslkey go together"),
    };
    let tls = configure(mode.unwrap_or(default_mode), root_file.as_deref(), identity)?;
    Ok(([base, if is_url { "?" } else { "" }, &rest.join(separator)].concat(), tls))
}

/// A client certificate.
struct Identity {
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
}

impl Identity {
    fn read(certificate_file: &str, key_file: &str) -> anyhow::Result<Self> {
        let chain =
            CertificateDer::pem_file_iter(certificate_file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        match (chain, PrivateKeyDer::from_pem_file(key_file)) {
            (Ok(chain), Ok(key)) => Ok(Self { chain, key }),
            (Err(_), _) => {
                bad_setting!("DATABASE_URL: sslcert {certificate_file} is not a readable PEM certificate")
            }
            (_, Err(_)) => {
                bad_setting!("DATABASE_URL: sslkey {key_file} is not a readable, unencrypted PEM key")
            }
        }
    }
}

fn configure(mode: &str, root_file: Option<&str>, identity: Option<Identity>) -> anyhow::Result<Tls> {
    let modes: &[SslMode] = match mode {
        "disable" => &[SslMode::Disable],
        "allow" => &[SslMode::Disable, SslMode::Require],
        "prefer" => &[SslMode::Prefer, SslMode::Disable],
        "require" | "verify-ca" | "verify-full" => &[SslMode::Require],
        _ => bad_setting!(
            "DATABASE_URL: sslmode must be disable, allow, prefer, require, verify-ca or verify-full"
        ),
    };
    let trusted = if mode == "disable" { Vec::new() } else { trusted_certificates(root_file)? };
    if trusted.is_empty() && mode.starts_with("verify") {
        bad_setting!("DATABASE_URL: sslmode={mode} needs sslrootcert=<file> or sslrootcert=system");
    }
    let provider = crypto::CryptoProvider::get_default().context("no TLS provider is installed")?.clone();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { trusted, roots, checks_name: mode == "verify-full", algorithms };
    let config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let config = match identity {
        Some(Identity { chain, key }) => config.with_client_auth_cert(chain, key),
        None => Ok(config.with_no_client_auth()),
    };
    let config = config
        .map_err(|error| BadSetting(format!("DATABASE_URL: sslcert and sslkey cannot be used: {error}")))?;
    Ok(Tls { modes, connector: MakeRustlsConnect::new(config) })
}

fn trusted_certificates(root_file: Option<&str>) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let default =
        std::env::home_dir().map(|home| home.join(".postgresql/root.crt")).filter(|file| file.exists());
    match root_file.map(PathBuf::from).or(default) {
        None => Ok(Vec::new()),
        Some(file) if file.as_os_str() == "system" => Ok(rustls_native_certs::load_native_certs().certs),
        Some(file) => match CertificateDer::pem_file_iter(&file)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        {
            Ok(certificates) if !certificates.is_empty() => Ok(certificates),
            _ => {
                bad_setting!("DATABASE_URL: sslrootcert {} is not a readable PEM certificate", file.display())
            }
        },
    }
}

/// Checks the chain whenever there are roots, and the name only for `verify-full`.
#[derive(Debug)]
struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        // libpq lets a self-signed certificate be its own root.
        if !self.trusted.is_empty() && !self.trusted.contains(certificate) {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
