//! Certificates and keys from PEM files, for serving HTTPS and for calling nodes and brokers.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::ResolvesServerCert;
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

/// What the library calls it.
const OLD_VERSION: &str = "UnsupportedCertVersion";
const OLD_VERSION_CURE: &str = "it is of X.509 version 1, which cannot name its host; sign it again with \
    `openssl req -x509 -CA … -addext subjectAltName=DNS:HOST`, which makes version 3";

fn ciphers() -> CryptoProvider {
    #[allow(deprecated, reason = "the successor of ring is a much larger C build")]
    rustls::crypto::ring::default_provider()
}

/// The HTTP client takes the process's ciphers, so this comes before its first use.
pub fn choose_ciphers() {
    // Fails only if they are chosen already.
    _ = ciphers().install_default();
}

pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = read.with_context(|| format!("cannot read certificates from {}", path.display()))?;
    ensure!(!certificates.is_empty(), "{} holds no certificate in PEM", path.display());
    Ok(certificates)
}

/// A certificate with its chain, and its key.
pub struct Identity<'a> {
    pub certificate: &'a Path,
    pub key: &'a Path,
}

impl Identity<'_> {
    fn read_key(&self) -> Result<PrivateKeyDer<'static>> {
        PrivateKeyDer::from_pem_file(self.key)
            .with_context(|| format!("cannot read a private key in PEM, with no password, from {}", self.key.display()))
    }

    fn unusable(&self, cause: rustls::Error) -> anyhow::Error {
        let (certificate, key) = (self.certificate.display(), self.key.display());
        match cause.to_string() {
            cause if cause.contains(OLD_VERSION) => anyhow!("{certificate} cannot be used: {OLD_VERSION_CURE}"),
            cause => anyhow!("{certificate} cannot be used with the key {key}: {cause}"),
        }
    }

    pub fn load(&self) -> Result<CertifiedKey> {
        let chain = certificates(self.certificate)?;
        CertifiedKey::from_der(chain, self.read_key()?, &ciphers()).map_err(|cause| self.unusable(cause))
    }
}

/// What to do about a peer's certificate. None where the cause of a failed connection is something else.
pub fn explain(cause: &str) -> Option<String> {
    if cause.contains(OLD_VERSION) {
        Some(format!("its certificate cannot be used: {OLD_VERSION_CURE}"))
    } else {
        cause.contains("invalid peer certificate").then(|| cause.into())
    }
}

pub fn server(certificate: Arc<dyn ResolvesServerCert>) -> Result<ServerConfig> {
    let builder = ServerConfig::builder_with_provider(ciphers().into()).with_safe_default_protocol_versions()?;
    Ok(builder.with_no_client_auth().with_cert_resolver(certificate))
}

/// Trusts the `authority` alone, or with none the public ones.
pub fn client(authority: Option<&Path>, identity: Option<Identity>) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    match authority {
        Some(path) => _ = roots.add_parsable_certificates(certificates(path)?),
        None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
    }
    let builder = ClientConfig::builder_with_provider(ciphers().into()).with_safe_default_protocol_versions()?;
    let builder = builder.with_root_certificates(roots);
    let Some(identity) = identity else { return Ok(builder.with_no_client_auth()) };
    let chain = certificates(identity.certificate)?;
    builder.with_client_auth_cert(chain, identity.read_key()?).map_err(|cause| identity.unusable(cause))
}
