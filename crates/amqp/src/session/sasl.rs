//! SASL mechanisms, and the credentials in a client's response.

use crossmq_core::Credentials;
use crossmq_core::session::Peer;

use crate::exception::{Exception, Hard, Result};
use crate::wire::table;

pub(super) fn mechanisms(peer: &Peer) -> &'static str {
    if peer.certificate_name.is_some() { "PLAIN AMQPLAIN EXTERNAL" } else { "PLAIN AMQPLAIN" }
}

/// `None` if the response lacks the user or the password.
pub(super) fn credentials(mechanism: &str, response: &[u8]) -> Result<Option<Credentials>> {
    let found = match mechanism {
        "PLAIN" => plain(response),
        "AMQPLAIN" => amqplain(response),
        "EXTERNAL" => return Ok(Some(Credentials::External)),
        _ => {
            let detail = format_args!("unknown authentication mechanism '{mechanism}'");
            return Err(Exception::hard(Hard::COMMANDINVALID, detail));
        }
    };
    Ok(found.and_then(|(user, password)| {
        Some(Credentials::Password { user: String::from_utf8(user).ok()?, password })
    }))
}

/// RFC 4616: the identity to act as, the user and the password, between NULs. Nobody acts as another.
fn plain(response: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut parts = response.splitn(3, |&byte| byte == 0);
    let (identity, user, password) = (parts.next()?, parts.next()?, parts.next()?);
    (identity.is_empty() || identity == user).then(|| (user.to_vec(), password.to_vec()))
}

/// A field table with no length in front.
fn amqplain(response: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let (mut user, mut password) = (None, None);
    table::read(response, 0, |name, value| match name {
        b"LOGIN" => user = value.as_bytes().map(<[u8]>::to_vec),
        b"PASSWORD" => password = value.as_bytes().map(<[u8]>::to_vec),
        _ => {}
    })
    .ok()?;
    user.zip(password)
}
