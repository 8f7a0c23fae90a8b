//! The subcommands.

pub(crate) mod backlog;
pub(crate) mod idle;
pub(crate) mod populate;
pub(crate) mod run;
pub(crate) mod soak;
pub(crate) mod suite;
