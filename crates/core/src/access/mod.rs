//! Who a client is. The authenticator is a seam, since checking a secret can be slow or remote.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use async_trait::async_trait;

use crate::session::Peer;
use crate::{Error, Protocol};

#[derive(Debug)]
pub struct User {
    pub name: Arc<str>,
}

pub enum Credentials {
    Anonymous,
    /// SASL EXTERNAL: the user is [`Peer::certificate_name`].
    External,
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

#[async_trait]
pub trait Authenticator: Send + Sync + 'static {
    /// The error is the reason for the log; the client never sees it.
    async fn authenticate(&self, request: &LoginRequest) -> Result<Arc<User>, String>;

    fn user(&self, name: &str) -> Option<Arc<User>>;
}

/// Admits `guest` with the password `guest`, and anonymous clients as that user, from this machine only.
pub struct Guest(Arc<User>);

impl Default for Guest {
    fn default() -> Self {
        Self(Arc::new(User { name: "guest".into() }))
    }
}

#[async_trait]
impl Authenticator for Guest {
    async fn authenticate(&self, request: &LoginRequest) -> Result<Arc<User>, String> {
        match &request.credentials {
            _ if !request.peer.address.ip().to_canonical().is_loopback() => {
                Err("guest and anonymous clients may connect from this machine only".into())
            }
            Credentials::External => Err("no user has that certificate".into()),
            Credentials::Password { user, password } if user != "guest" || password != b"guest" => {
                Err(format!("unknown user {user:?} or wrong password"))
            }
            _ => Ok(self.0.clone()),
        }
    }

    fn user(&self, name: &str) -> Option<Arc<User>> {
        (*self.0.name == *name).then(|| self.0.clone())
    }
}

type Answer = Result<Arc<User>, Error>;

/// A login under way. Its session holds its input until the answer is ready.
pub struct Login(Pin<Box<dyn Future<Output = Answer> + Send>>);

impl Login {
    pub(crate) fn start(authenticator: Arc<dyn Authenticator>, request: LoginRequest) -> Self {
        Self(Box::pin(async move {
            authenticator.authenticate(&request).await.map_err(|reason| {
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
