//! Checks passwords and tokens for the core.

#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod hash;
mod http;
mod keys;
mod passwords;
mod token;
mod workers;

use std::sync::Arc;

use async_trait::async_trait;
use crossmq_core::session::Peer;
use crossmq_core::{Authenticator, PasswordHash, User};

pub use self::hash::{Cost, keyed_hash, mosquitto_users, recognize_hash};
pub use self::http::http_agent;
pub use self::passwords::Passwords;
pub use self::token::{TokenSettings, Tokens};

pub struct Secrets {
    /// Keep it across reloads: it holds the cache and the queue.
    pub passwords: Arc<Passwords>,
    pub cost: Cost,
    pub tokens: Option<Tokens>,
}

#[async_trait]
impl Authenticator for Secrets {
    async fn authenticate(
        &self,
        peer: &Peer,
        known: Option<Arc<User>>,
        password: &[u8],
    ) -> Result<Arc<User>, String> {
        match &self.tokens {
            Some(tokens) if token::is_token(password) => tokens.verify(password).await.map(Arc::new),
            _ => self.passwords.verify(peer.address.ip(), known, password, self.cost).await,
        }
    }

    async fn hash(&self, password: &[u8]) -> Result<PasswordHash, String> {
        self.passwords.hash(password, self.cost).await
    }

    fn validate(&self, hash: &PasswordHash) -> Result<(), String> {
        hash::Parsed::new(hash).map(drop)
    }
}

/// Without the byte-order mark that some editors write.
fn read(path: &str) -> Result<Vec<u8>, String> {
    let file = std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"))?;
    Ok(file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&file).into())
}
