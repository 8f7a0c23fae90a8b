//! A throw-away authority and the certificates that it signs.

use std::fs;
use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, SanType};

fn params(common_name: &str, hosts: &[&str]) -> CertificateParams {
    let mut params = CertificateParams::new(Vec::from_iter(hosts.iter().map(ToString::to_string))).unwrap();
    params.distinguished_name.push(DnType::OrganizationName, "CrossMQ tests");
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

/// Writes `ca`, `server` for this machine and `client` for the user "device", each as `.pem` and `.key`.
pub(crate) fn make_certificates(folder: &Path) {
    let mut authority = params("Test authority", &[]);
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let server = params("localhost", &["localhost", "127.0.0.1", "::1"]);
    let mut client = params("device", &["device.example"]);
    client.subject_alt_names.extend([
        SanType::Rfc822Name("device@example.com".try_into().unwrap()),
        SanType::URI("urn:example:device".try_into().unwrap()),
    ]);

    fs::create_dir_all(folder).unwrap();
    let keys = [(); 3].map(|()| KeyPair::generate().unwrap());
    let issuer = Issuer::from_params(&authority, &keys[0]);
    for ((name, params), key) in
        [("ca", &authority), ("server", &server), ("client", &client)].iter().zip(&keys)
    {
        fs::write(folder.join(format!("{name}.pem")), params.signed_by(key, &issuer).unwrap().pem()).unwrap();
        fs::write(folder.join(format!("{name}.key")), key.serialize_pem()).unwrap();
    }
}
