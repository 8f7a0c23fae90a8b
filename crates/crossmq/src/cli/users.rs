//! Users and their permissions.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use serde_json::json;

use super::api::Api;
use super::failure::Exit;
use super::list::Kind;

#[derive(Subcommand)]
pub(super) enum User {
    /// Show users and their tags.
    List,
    /// Add a user, with the password that is piped in.
    Add {
        name: String,
        /// Such as management, monitoring or administrator.
        #[arg(long, value_delimiter = ',')]
        tags: Vec<String>,
        /// For a user who logs in by certificate.
        #[arg(long)]
        no_password: bool,
    },
    /// Replace a user's password with the one that is piped in.
    Password { name: String },
    /// Replace a user's tags.
    Tags {
        name: String,
        #[arg(value_delimiter = ',')]
        tags: Vec<String>,
    },
    /// Delete a user, and close its connections.
    Delete { name: String },
}

impl User {
    pub(super) fn run(self, api: &Api) -> Result<()> {
        let find = |name: &str| api.get(&["users", name], &[]);
        match self {
            Self::List => Kind::Users.list(api),
            Self::Add { name, tags, no_password } => {
                match find(&name) {
                    Ok(_) => bail!("{name:?} exists; change it with `crossmq user password` or `user tags`"),
                    Err(error) if Exit::of(&error) == Exit::NotFound => {}
                    Err(error) => return Err(error),
                }
                let password = if no_password { String::new() } else { password()? };
                api.put(&["users", &name], &json!({"tags": tags, "password": password}))
            }
            Self::Password { name } => {
                let tags = find(&name)?["tags"].take();
                api.put(&["users", &name], &json!({"tags": tags, "password": password()?}))
            }
            Self::Tags { name, tags } => {
                find(&name)?;
                api.put(&["users", &name], &json!({"tags": tags}))
            }
            Self::Delete { name } => api.delete(&["users", &name], &[]),
        }
    }
}

/// A terminal would show it as it is typed, and an argument would show in the list of processes.
fn password() -> Result<String> {
    let mut line = String::new();
    if !io::stdin().is_terminal() {
        io::stdin().read_line(&mut line).context("cannot read the password")?;
    }
    match line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
        "" => {
            Err(Exit::Usage.because("pipe the new password in, as in `crossmq user add NAME < password.txt`"))
        }
        password => Ok(password.into()),
    }
}

#[derive(Subcommand)]
pub(super) enum Permission {
    /// Show permissions.
    List,
    /// Give three regular expressions for names of queues and exchanges: '.*' is all, and '' none.
    Set { name: String, configure: String, write: String, read: String },
    /// Take all permissions in the vhost away.
    Clear { name: String },
    /// Confine a user to the routing keys of a topic exchange that two regular expressions match.
    SetTopic { name: String, exchange: String, write: String, read: String },
    /// Lift that confinement.
    ClearTopic { name: String, exchange: String },
}

impl Permission {
    pub(super) fn run(self, api: &Api) -> Result<()> {
        let vhost = api.vhost();
        match self {
            Self::List => Kind::Permissions.list(api),
            Self::Set { name, configure, write, read } => api.put(
                &["permissions", vhost, &name],
                &json!({"configure": configure, "write": write, "read": read}),
            ),
            Self::Clear { name } => api.delete(&["permissions", vhost, &name], &[]),
            Self::SetTopic { name, exchange, write, read } => api.put(
                &["topic-permissions", vhost, &name],
                &json!({"exchange": exchange, "write": write, "read": read}),
            ),
            Self::ClearTopic { name, exchange } => {
                api.delete(&["topic-permissions", vhost, &name, &exchange], &[])
            }
        }
    }
}
