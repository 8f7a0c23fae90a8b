//! Reads the certificates of the ports with TLS, at the start and on SIGHUP.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use crossmq_net::{Certificates, Tls};

use crate::Config;
use crate::config::Listening;

/// The TLS of each of [`Config::sections`] that has any.
#[derive(Clone)]
pub(crate) struct Keys(pub(crate) [Option<Arc<Tls>>; 4]);

impl Keys {
    pub(crate) fn read(config: &Config) -> Result<Self> {
        let mut keys = Self(Default::default());
        for (tls, (protocol, section)) in keys.0.iter_mut().zip(config.sections()) {
            if section.has_tls() {
                *tls = Some(Tls::new(certificates(config, protocol, section)?));
            }
        }
        Ok(keys)
    }

    /// Reads every file again. Nothing changes until the result is called.
    pub(crate) fn renewal(&self, config: &Config) -> Result<impl FnOnce()> {
        let mut renewed = Vec::new();
        for (tls, (protocol, section)) in self.0.iter().zip(config.sections()) {
            if let Some(tls) = tls {
                // It would go on listening, but no longer with the section's demand for certificates.
                ensure!(section.has_tls(), "closing the TLS ports of {protocol} takes a restart");
                renewed.push((tls, certificates(config, protocol, section)?));
            }
        }
        Ok(|| renewed.into_iter().for_each(|(tls, certificates)| tls.replace(certificates)))
    }
}

fn certificates(config: &Config, protocol: &str, section: &Listening) -> Result<Certificates> {
    Certificates::read(&config.tls, section.client_certificates)
        .with_context(|| format!("cannot set up TLS for {protocol}"))
}
