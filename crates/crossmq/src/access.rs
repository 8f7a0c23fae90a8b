//! Turns the configuration's users, vhosts and secrets into what the broker holds, at the start and on SIGHUP.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::{env, fs, thread};

use anyhow::{Context, Error, Result, bail, ensure};
use crossmq_auth::{Cost, Passwords, Secrets, Tokens, keyed_hash, mosquitto_users, recognize_hash};
use crossmq_core::{
    Account, Broker, DEFAULT_VHOST, Declared, EVERY_VHOST, GUEST, PasswordHash, Permissions, Quota,
    Timestamp, TopicPermissions,
};

use crate::Config;
use crate::config::access::{Limits, Users};

/// The configuration's say on access, with every file and variable read.
pub(crate) struct Access {
    declared: Declared,
    secrets: Secrets,
}

pub(crate) fn passwords() -> Result<Arc<Passwords>> {
    Ok(Passwords::new(thread::available_parallelism()?))
}

impl Access {
    pub(crate) fn read(config: &Config, passwords: Arc<Passwords>) -> Result<Self> {
        let Config { login, .. } = config;
        let cost = Cost::new(login.hash_memory, login.hash_passes)
            .map_err(Error::msg)
            .context("login.hash_memory and login.hash_passes")?;
        let tokens = Tokens::new(config.tokens.clone()).map_err(Error::msg).context("tokens")?;
        let mut declared = Declared {
            users: Vec::new(),
            vhosts: config.vhosts.iter().map(|(name, limits)| (name.clone(), quota(*limits))).collect(),
            anonymous_user: Some(login.anonymous_user.clone()).filter(|name| !name.is_empty()),
            without_guest: tokens.is_some() || !config.users.is_empty(),
        };
        ensure!(!declared.vhosts.contains_key(""), "vhosts: a name is empty");
        for (name, users) in &config.users {
            let accounts = accounts(name, users, &config.broker.topic_exchange);
            declared.users.extend(accounts.with_context(|| format!("users.{name}"))?);
        }
        Ok(Self { declared, secrets: Secrets { passwords, cost, tokens } })
    }

    /// If it fails, nothing has changed.
    pub(crate) fn apply(self, broker: &Broker) -> Result<()> {
        Ok(broker.declare_access(self.declared, Arc::new(self.secrets), Timestamp::now())?)
    }
}

/// Fails unless the configuration lets somebody other than `guest` in.
pub(crate) fn require_user(config: &Config) -> Result<()> {
    let Access { declared, secrets } = Access::read(config, passwords()?)?;
    let takes_certificates = !config.tls.client_ca_file.as_os_str().is_empty();
    let gets_in = |user: &Account| {
        let is_anonymous = declared.anonymous_user.as_ref() == Some(&user.name);
        let can_log_in = user.password.is_some() || takes_certificates || is_anonymous;
        can_log_in && !user.permissions.is_empty() && user.name != GUEST
    };
    ensure!(
        secrets.tokens.is_some() || declared.users.iter().any(gets_in),
        "nobody could log in, since no user has both a password and permissions; to make the user `admin`, set \
         CROSSMQ_USERS__ADMIN__PASSWORD to a password and CROSSMQ_USERS__ADMIN__TAGS to administrator"
    );
    Ok(())
}

fn accounts(name: &str, users: &Users, topic_exchange: &str) -> Result<Vec<Account>> {
    let tags = users.tags.0.iter().map(|tag| tag.0.to_owned()).collect();
    let mut model = Account { tags, limits: quota(users.limits), ..Account::default() };
    if users.permissions.is_none() && model.tags.iter().any(|tag| tag == "administrator") {
        model.permissions.insert(EVERY_VHOST.into(), Permissions::all());
    }
    for given in users.permissions.iter().flatten() {
        let permissions = Permissions {
            configure: given.configure.clone(),
            write: given.write.clone(),
            read: given.read.clone(),
        };
        let earlier = model.permissions.insert(vhost(given.vhost.as_deref())?, permissions);
        ensure!(earlier.is_none(), "two permissions are for the same vhost");
    }
    for given in &users.topic_permissions {
        let vhost = vhost(given.vhost.as_deref())?;
        // A rule that missed its vhost would leave the user unconfined without a word.
        ensure!(
            model.permissions.contains_key(&vhost),
            "topic_permissions name a vhost that permissions do not"
        );
        let rules: &mut BTreeMap<_, _> = model.topic_permissions.entry(vhost).or_default();
        let rule = TopicPermissions { write: given.write.clone(), read: given.read.clone() };
        let earlier = rules.insert(given.exchange.as_deref().unwrap_or(topic_exchange).into(), rule);
        ensure!(earlier.is_none(), "two topic_permissions are for the same exchange");
    }
    let account = |(name, password)| Account { name, password, ..model.clone() };
    Ok(logins(name, users)?.into_iter().map(account).collect())
}

fn logins(name: &str, users: &Users) -> Result<Vec<(String, Option<PasswordHash>)>> {
    let Users { password, password_env, password_file, password_hash, mosquitto_file, .. } = users;
    let hash = match (password, password_env, password_file, password_hash, mosquitto_file) {
        (None, None, None, None, None) => return Ok(vec![(name.into(), None)]),
        (Some(password), None, None, None, None) => keyed_hash(name, password.0.as_bytes()),
        (None, Some(variable), None, None, None) => {
            let password =
                env::var_os(variable).with_context(|| format!("the variable {variable} is not set"))?;
            let password = password.as_encoded_bytes();
            let line_end = password.iter().rev().take_while(|byte| b"\r\n".contains(byte)).count();
            keyed_hash(name, &password[..password.len() - line_end])
        }
        (None, None, Some(path), None, None) => {
            keyed_hash(name, read(path)?.trim_end_matches(['\r', '\n']).as_bytes())
        }
        (None, None, None, Some(hash), None) => recognize_hash(&hash.0),
        (None, None, None, None, Some(path)) => {
            let found = mosquitto_users(&read(path)?)
                .map_err(Error::msg)
                .with_context(|| path.display().to_string())?;
            return Ok(found.into_iter().map(|(name, hash)| (name, Some(hash))).collect());
        }
        _ => {
            bail!("give only one of password, password_env, password_file, password_hash and mosquitto_file")
        }
    };
    Ok(vec![(name.into(), Some(hash.map_err(Error::msg)?))])
}

/// Without the byte-order mark that some editors write.
fn read(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn vhost(given: Option<&str>) -> Result<String> {
    match given.unwrap_or(DEFAULT_VHOST) {
        "" => bail!("a vhost's name is empty"),
        "*" => Ok(EVERY_VHOST.into()),
        name => Ok(name.into()),
    }
}

fn quota(Limits { max_connections, max_queues, max_publish_rate }: Limits) -> Quota {
    Quota { max_connections, max_queues, max_publish_rate }
}
