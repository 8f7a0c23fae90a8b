//! How the `[tls]` section and `client_certificates` are written.

use std::path::PathBuf;

use crossmq_net::{ClientCertificates, NameField, TlsSettings};
use serde::{Deserialize, Deserializer};

use super::value::choice;

#[derive(Deserialize)]
#[serde(remote = "TlsSettings", default = "TlsSettings::default", deny_unknown_fields)]
pub(super) struct Settings {
    certificate_file: PathBuf,
    key_file: PathBuf,
    client_ca_file: PathBuf,
    #[serde(deserialize_with = "name_field")]
    username_from: NameField,
}

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Demand(#[serde(deserialize_with = "demand")] pub(super) ClientCertificates);

fn name_field<'de, D: Deserializer<'de>>(value: D) -> Result<NameField, D::Error> {
    use NameField::{CommonName, SanDns, SanEmail, SanUri};
    choice(
        value,
        &[("common_name", CommonName), ("san_dns", SanDns), ("san_email", SanEmail), ("san_uri", SanUri)],
    )
}

fn demand<'de, D: Deserializer<'de>>(value: D) -> Result<ClientCertificates, D::Error> {
    use ClientCertificates::{None, Optional, Required};
    choice(value, &[("none", None), ("optional", Optional), ("required", Required)])
}
