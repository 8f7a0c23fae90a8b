//! The user tags that open the API.

use crossmq_core::User;

use crate::failure::{Failure, Result};

/// Those that grant something, here or in the core.
pub const TAGS: [&str; 5] = ["management", "policymaker", "monitoring", "administrator", "impersonator"];

/// The user tag that a call takes. Each of the others includes `Management`, and `Administrator` all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tag {
    Management,
    Policymaker,
    Monitoring,
    Administrator,
}

impl Tag {
    pub(crate) fn check(self, user: &User) -> Result<()> {
        let (tags, reason): (&[&str], _) = match self {
            Self::Management => (&["management", "policymaker", "monitoring"], "Not management user"),
            Self::Policymaker => (&["policymaker"], "User not authorised to access object"),
            Self::Monitoring => (&["monitoring"], "Not monitor user"),
            Self::Administrator => (&[], "Not administrator user"),
        };
        match tags.iter().chain(&["administrator"]).any(|tag| user.has_tag(tag)) {
            true => Ok(()),
            false => Err(Failure::forbidden(reason)),
        }
    }
}
