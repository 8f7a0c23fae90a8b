//! The HTTP client, for token keys and for the command line.

use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use crate::read;

/// Follows no redirect and uses no proxy. It trusts the public authorities, unless `ca_file` names others.
pub fn http_agent(ca_file: &str) -> Result<ureq::Agent, String> {
    let mut roots = RootCerts::WebPki;
    if !ca_file.is_empty() {
        let certificate = |item| if let Ok(PemItem::Certificate(found)) = item { Some(found) } else { None };
        let certificates: Vec<_> = parse_pem(&read(ca_file)?).filter_map(certificate).collect();
        if certificates.is_empty() {
            return Err(format!("{ca_file} holds no PEM certificate"));
        }
        roots = certificates.into();
    }
    let config = ureq::Agent::config_builder().tls_config(TlsConfig::builder().root_certs(roots).build());
    Ok(config.max_redirects(0).proxy(None).build().into())
}
