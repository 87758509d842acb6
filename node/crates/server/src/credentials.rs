//! The settings that SIGHUP reloads: the tokens, and the certificate.

use std::sync::Arc;

use anyhow::{Result, ensure};
use arc_swap::{ArcSwap, Guard};
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use crate::settings::{Settings, Tokens};
use crate::tls;

#[derive(Debug)]
struct Certificate(ArcSwap<CertifiedKey>);

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(self.0.load_full())
    }
}

pub struct Credentials {
    tokens: ArcSwap<Tokens>,
    certificate: Option<Arc<Certificate>>,
}

impl Credentials {
    pub fn new(settings: &Settings) -> Result<Self> {
        let key = settings.tls_identity().map(|identity| identity.load()).transpose()?;
        let certificate = key.map(|key| Arc::new(Certificate(ArcSwap::from_pointee(key))));
        Ok(Self { tokens: ArcSwap::from_pointee(settings.tokens.clone()), certificate })
    }

    pub fn tokens(&self) -> Guard<Arc<Tokens>> {
        self.tokens.load()
    }

    /// None where the node serves plain HTTP.
    pub fn tls(&self) -> Result<Option<ServerConfig>> {
        self.certificate.clone().map(|certificate| tls::server(certificate)).transpose()
    }

    /// Changes nothing if it fails. Connections that are open keep their certificate.
    pub fn reload(&self, settings: &Settings) -> Result<()> {
        ensure!(self.tokens().is_empty() || !settings.tokens.is_empty(), "with no tokens, anyone would be let in");
        let key = settings.tls_identity().map(|identity| identity.load()).transpose()?;
        ensure!(key.is_some() == self.certificate.is_some(), "turning HTTPS on or off takes a restart");
        if let Some((certificate, key)) = self.certificate.as_ref().zip(key) {
            certificate.0.store(key.into());
        }
        self.tokens.store(settings.tokens.clone().into());
        Ok(())
    }
}
