//! Who a client is and what it may do: one model for every protocol.
//!
//! An [`Account`] is a plain value. A [`User`] is the same, ready to answer questions. The client handle asks
//! before each operation, and a binding carries a guard for the keys that its pattern would let through.

mod account;
mod directory;
mod enforce;
mod expression;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod guard;
mod login;
mod manage;
mod names;
mod pattern;
mod seat;
mod user;

pub use self::account::{
    Account, EVERY_VHOST, GUEST, HashAlgorithm, PasswordHash, Permissions, Quota, Right, TopicPermissions,
};
pub use self::directory::Declared;
pub(crate) use self::directory::Directory;
pub(crate) use self::guard::{Author, refit};
pub use self::login::{Authenticator, Credentials, Login, LoginRequest};
pub use self::manage::Synced;
pub(crate) use self::names::Names;
pub(crate) use self::seat::{Seat, Tally};
pub(crate) use self::user::Rights;
pub use self::user::{Grant, Origin, User};
