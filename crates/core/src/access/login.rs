//! Logins. Checking a secret is a seam, since it is slow or remote; who may try from where is decided here.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use async_trait::async_trait;

use super::{Account, Directory, GUEST, PasswordHash, User};
use crate::node::Node;
use crate::session::Peer;
use crate::{Error, Protocol, Timestamp};

pub enum Credentials {
    Anonymous,
    /// SASL EXTERNAL: the user is [`Peer::certificate_name`].
    External,
    /// The password may be a token, and the name is then ignored.
    Password {
        user: String,
        password: Vec<u8>,
    },
}

pub struct LoginRequest {
    pub protocol: Protocol,
    pub peer: Peer,
    pub credentials: Credentials,
}

/// Its errors are reasons for the log or for an administrator, and hold no secret.
#[async_trait]
pub trait Authenticator: Send + Sync + 'static {
    /// Gives `known` if the password is its own, or the user that a token describes. A refusal takes as long
    /// without `known` as with it.
    async fn authenticate(
        &self,
        peer: &Peer,
        known: Option<Arc<User>>,
        password: &[u8],
    ) -> Result<Arc<User>, String>;

    async fn hash(&self, password: &[u8]) -> Result<PasswordHash, String>;

    /// Whether the hash is well formed.
    fn validate(&self, hash: &PasswordHash) -> Result<(), String>;
}

/// What a broker has until it is given an authenticator: it knows the password of `guest` and no other.
pub(super) struct GuestOnly;

#[async_trait]
impl Authenticator for GuestOnly {
    async fn authenticate(
        &self,
        _: &Peer,
        known: Option<Arc<User>>,
        password: &[u8],
    ) -> Result<Arc<User>, String> {
        let is_right = |user: &Arc<User>| user.account.password == Account::guest().password;
        known.filter(|user| is_right(user) && password == GUEST.as_bytes()).ok_or("wrong password".into())
    }

    async fn hash(&self, _: &[u8]) -> Result<PasswordHash, String> {
        Err("this broker has no authenticator".into())
    }

    fn validate(&self, _: &PasswordHash) -> Result<(), String> {
        Ok(())
    }
}

type Answer = Result<Arc<User>, Error>;

/// A login under way. Its session holds its input until the answer is ready.
pub struct Login(Pin<Box<dyn Future<Output = Answer> + Send>>);

impl Login {
    pub(crate) fn start(node: Arc<Node>, request: LoginRequest) -> Self {
        Self(Box::pin(async move {
            identify(&node.directory, &request).await.map_err(|reason| {
                tracing::warn!(peer = %request.peer.address, protocol = ?request.protocol, "login refused: {reason}");
                Error::LoginRefused
            })
        }))
    }

    /// Not to be called again once it was ready.
    pub fn poll(&mut self, waker: &Waker) -> Poll<Answer> {
        self.0.as_mut().poll(&mut Context::from_waker(waker))
    }
}

impl IntoFuture for Login {
    type Output = Answer;
    type IntoFuture = Pin<Box<dyn Future<Output = Answer> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        self.0
    }
}

async fn identify(directory: &Directory, request: &LoginRequest) -> Result<Arc<User>, String> {
    let peer = &request.peer;
    let by_name = |name: &str| {
        check_reach(name, peer)?;
        directory.user(name).ok_or_else(|| format!("no user is called {name:?}"))
    };
    match (&request.credentials, &peer.certificate_name) {
        (Credentials::Password { user, password }, _) => {
            let (known, authenticator) = (by_name(user), directory.authenticator());
            match authenticator.authenticate(peer, known.clone().ok(), password).await {
                // It would own that user's sessions.
                Ok(user) if user.is_token() && directory.user(&user.name).is_some() => {
                    Err(format!("the token's subject {:?} is the name of a local user", user.name))
                }
                Ok(user) if user.is_token() => {
                    directory.remember_bearer(&user, Timestamp::now());
                    Ok(user)
                }
                Ok(user) => Ok(user),
                Err(reason) => Err(match known {
                    Ok(user) => format!("user {:?}: {reason}", user.name),
                    // An unknown name is often a password in the wrong field.
                    Err(_) if user != GUEST => format!("unknown user: {reason}"),
                    Err(barred) => barred,
                }),
            }
        }
        // A browser presents its certificate on behalf of any page.
        _ if peer.foreign_origin => {
            Err("a page from another origin must give a password; see allowed_origins".into())
        }
        (_, Some(name)) => by_name(name),
        (Credentials::External, None) => Err("EXTERNAL needs a client certificate".into()),
        (Credentials::Anonymous, None) => match directory.anonymous_user() {
            Some(user) => user,
            None if directory.has_declared_users() => {
                Err("no credentials, and no anonymous_user is set".into())
            }
            None => {
                let guest = by_name(GUEST)?;
                let is_open = guest.account.password == Account::guest().password;
                is_open.then_some(guest).ok_or("no credentials, and guest has a new password".into())
            }
        },
    }
}

fn check_reach(name: &str, peer: &Peer) -> Result<(), String> {
    if name == GUEST && (peer.foreign_origin || !peer.address.ip().to_canonical().is_loopback()) {
        return Err("guest and anonymous clients must be on this machine, and no foreign web page".into());
    }
    Ok(())
}
