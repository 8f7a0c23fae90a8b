//! Checks all of a definitions file before any of it takes effect.
//!
//! What is wrong fails the whole file. What is right for RabbitMQ but has no meaning here is left out, and named.

use std::collections::{BTreeMap, btree_map};
use std::sync::Arc;

use crossmq_core::{Account, Broker, DEFAULT_VHOST, Origin, Policy, PolicyKind, Quota, Timestamp};

use super::topology::Topology;
use crate::api::vhosts::Vhost;
use crate::api::{limits, permissions, policies, users};
use crate::blocking::wait;
use crate::failure::{Failure, Result};
use crate::fields::{Fields, is_same_word};
use crate::tag::TAGS;

type Reader = fn(&mut Import<'_>, &Entry<'_>) -> Result<()>;

/// Each may refer to those before it.
const SECTIONS: [(&str, &str, Reader); 10] = [
    ("vhosts", "vhost", |import, entry| import.vhost(entry)),
    ("users", "user", |import, entry| import.user(entry)),
    ("permissions", "permissions of", |import, entry| import.permissions(entry, permissions::add)),
    ("topic_permissions", "topic permissions of", |import, entry| {
        import.permissions(entry, permissions::add_topics)
    }),
    ("global_parameters", "global parameter", |import, entry| import.global_parameter(entry)),
    ("parameters", "parameter", |import, entry| import.parameter(entry)),
    ("policies", "policy", |import, entry| import.policy(entry, PolicyKind::Ordinary, entry.fields)),
    ("exchanges", "exchange", |import, entry| import.rehearse(entry, Topology::exchange)),
    ("queues", "queue", |import, entry| import.rehearse(entry, Topology::queue)),
    ("bindings", "binding from", |import, entry| import.rehearse(entry, Topology::binding)),
];

const NODE_SECTIONS: [&str; 5] = ["vhosts", "users", "permissions", "topic_permissions", "global_parameters"];

/// They describe the file, and define nothing.
const PREAMBLE: [&str; 11] = [
    "rabbit_version",
    "rabbitmq_version",
    "product_name",
    "product_version",
    "rabbitmq_definition_format",
    "original_cluster_name",
    "original_vhost_name",
    "explanation",
    "metadata",
    "description",
    "limits",
];

pub(super) struct Entry<'a> {
    pub(super) fields: &'a Fields,
    /// How a report names it.
    pub(super) label: String,
}

pub(super) struct Import<'a> {
    broker: &'a Broker,
    only_vhost: Option<&'a str>,
    /// Takes every exchange, queue and binding first, so that the core's own checks find what is wrong.
    stage: Broker,
    vhosts: BTreeMap<String, Vhost>,
    accounts: BTreeMap<String, Account>,
    limits: BTreeMap<String, Quota>,
    topologies: BTreeMap<String, Topology>,
    skipped: Vec<String>,
}

fn label(what: &str, index: usize, fields: &Fields) -> String {
    let text = |name| fields.text(name).ok().flatten();
    let name = ["name", "user", "source"].into_iter().find_map(text);
    let mut label = name.map_or(format!("{what} number {}", index + 1), |name| format!("{what} {name:?}"));
    label.extend(text("destination").map(|destination| format!(" to {destination:?}")));
    label.extend(text("vhost").map(|vhost| format!(" in vhost {vhost:?}")));
    label
}

impl<'a> Import<'a> {
    /// With `only_vhost`, everything goes there, whatever vhost the file names.
    pub(super) fn check(broker: &'a Broker, mut file: Fields, only_vhost: Option<&'a str>) -> Result<Self> {
        let mut import = Self {
            broker,
            only_vhost,
            stage: Broker::in_memory(broker.settings().clone()).0,
            vhosts: BTreeMap::new(),
            accounts: BTreeMap::new(),
            limits: BTreeMap::new(),
            topologies: BTreeMap::new(),
            skipped: Vec::new(),
        };
        if !file.0.is_empty() && !SECTIONS.iter().any(|(section, ..)| file.0.contains_key(*section)) {
            return Err(Failure::bad(
                "it has none of the sections of a definitions file, such as \"queues\"",
            ));
        }
        for (section, what, read) in SECTIONS {
            for (index, fields) in file.take_objects(section)?.iter().enumerate() {
                let entry = Entry { fields, label: label(what, index, fields) };
                if only_vhost.is_some() && NODE_SECTIONS.contains(&section) {
                    import.skip(&entry, "it is no part of one vhost's definitions");
                } else {
                    read(&mut import, &entry).map_err(|failure| failure.within(&entry.label))?;
                }
            }
        }
        if only_vhost.is_none() && file.0.contains_key("original_vhost_name") {
            return Err(Failure::bad("these are the definitions of one vhost; import them into one"));
        }
        let unknown = file.0.keys().filter(|name| !PREAMBLE.contains(&name.as_str()));
        import.skipped.extend(unknown.map(|name| format!("section {name:?}: there is no such section")));
        // A permission is never left out: without its topic permissions, a user may do more.
        import.accounts.values().try_for_each(|account| broker.check_account(account))?;
        Ok(import)
    }

    /// Gives what was left out. Users come last, so that none can connect to half a vhost.
    pub(super) fn apply(mut self) -> Result<Vec<String>> {
        self.vhosts.values().try_for_each(|vhost| vhost.declare(self.broker))?;
        for (vhost, topology) in self.topologies {
            topology.apply(self.broker, &vhost, &mut self.skipped)?;
        }
        for (vhost, quota) in self.limits {
            if let Err(error) = self.broker.set_vhost_limits(&vhost, quota, Timestamp::now()) {
                self.skipped.push(format!("limits of vhost {vhost:?}: {error}"));
            }
        }
        self.broker.put_accounts(self.accounts.into_values().collect(), Timestamp::now())?;
        wait(self.broker.synced())?;
        Ok(self.skipped)
    }

    fn skip(&mut self, entry: &Entry<'_>, why: impl std::fmt::Display) {
        self.skipped.push(format!("{}: {why}", entry.label));
    }

    fn vhost_of(&self, entry: &Entry<'_>) -> Result<String> {
        let name = self.only_vhost.or(entry.fields.text("vhost")?).unwrap_or(DEFAULT_VHOST);
        match self.vhosts.contains_key(name) || self.broker.has_vhost(name) {
            true => Ok(name.into()),
            false => Err(Failure::bad("its vhost neither exists nor is in the file")),
        }
    }

    fn topology(&mut self, entry: &Entry<'_>) -> Result<&mut Topology> {
        let name = self.vhost_of(entry)?;
        Ok(match self.topologies.entry(name.clone()) {
            btree_map::Entry::Occupied(known) => known.into_mut(),
            btree_map::Entry::Vacant(new) => {
                new.insert(Topology::new(&self.stage, &name, self.broker.vhost(&name))?)
            }
        })
    }

    /// `read` gives the reason if it leaves the entry out.
    fn rehearse(
        &mut self,
        entry: &Entry<'_>,
        read: fn(&mut Topology, &Entry<'_>) -> Result<Option<String>>,
    ) -> Result<()> {
        read(self.topology(entry)?, entry)?.into_iter().for_each(|why| self.skip(entry, why));
        Ok(())
    }

    fn vhost(&mut self, entry: &Entry<'_>) -> Result<()> {
        let vhost = Vhost::parse(entry.fields.required("name")?, entry.fields)?;
        vhost.unsupported.iter().for_each(|what| self.skip(entry, format_args!("{what} is not supported")));
        self.vhosts.insert(vhost.name.clone(), vhost);
        Ok(())
    }

    fn is_declared(&mut self, entry: &Entry<'_>, user: &str) -> bool {
        let is_declared = self.broker.user(user).is_some_and(|user| user.origin == Origin::Configuration);
        if is_declared {
            self.skip(entry, "the configuration declares this user");
        }
        is_declared
    }

    fn user(&mut self, entry: &Entry<'_>) -> Result<()> {
        let (fields, name) = (entry.fields, entry.fields.required("name")?);
        if self.is_declared(entry, name) {
            return Ok(());
        }
        let mut account =
            self.broker.account(name).unwrap_or_else(|| Account { name: name.into(), ..Account::default() });
        account.password = users::password(self.broker, name, fields)?.unwrap_or(account.password);
        account.tags = fields.words("tags")?.unwrap_or(account.tags);
        // RabbitMQ takes any tag and grants nothing for such a one, so an import must not start to.
        for tag in account.tags.iter().filter(|tag| !TAGS.contains(&tag.as_str())) {
            if let Some(meant) = TAGS.iter().find(|known| is_same_word(known, tag)) {
                self.skip(entry, format_args!("the tag {tag:?} grants nothing; write {meant:?}"));
            }
        }
        self.read_limits(entry, &fields.object("limits")?, &mut account.limits)?;
        self.accounts.insert(name.into(), account);
        Ok(())
    }

    fn read_limits(&mut self, entry: &Entry<'_>, fields: &Fields, quota: &mut Quota) -> Result<()> {
        for name in fields.0.keys() {
            match limits::NAMES.contains(&name.as_str()) {
                true => limits::change(quota, name, fields.number(name)?.unwrap_or(-1))?,
                false => self.skip(entry, format_args!("the limit {name:?} is not supported")),
            }
        }
        Ok(())
    }

    fn permissions(
        &mut self,
        entry: &Entry<'_>,
        add: fn(&mut Account, &str, &Fields) -> Result<bool>,
    ) -> Result<()> {
        let (vhost, name) = (self.vhost_of(entry)?, entry.fields.required("user")?);
        entry.fields.required("vhost")?;
        if !self.is_declared(entry, name) {
            let account = self.accounts.remove(name).or_else(|| self.broker.account(name));
            let mut account =
                account.ok_or_else(|| Failure::bad("the user neither exists nor is in the file"))?;
            add(&mut account, &vhost, entry.fields)?;
            self.accounts.insert(name.into(), account);
        }
        Ok(())
    }

    /// Every RabbitMQ exports its cluster's id, and an empty list of tags.
    fn global_parameter(&mut self, entry: &Entry<'_>) -> Result<()> {
        let is_empty = entry.fields.object("value").is_ok_and(|value| value.0.is_empty());
        if entry.fields.required("name")? != "internal_cluster_id" && !is_empty {
            self.skip(entry, "global parameters are not supported");
        }
        Ok(())
    }

    fn parameter(&mut self, entry: &Entry<'_>) -> Result<()> {
        match entry.fields.required("component")? {
            "operator_policy" => self.policy(entry, PolicyKind::Operator, &entry.fields.object("value")?)?,
            "vhost-limits" => {
                let mut quota = Quota::default();
                self.read_limits(entry, &entry.fields.object("value")?, &mut quota)?;
                self.limits.insert(self.vhost_of(entry)?, quota);
            }
            other => self.skip(entry, format_args!("the component {other:?} is not supported")),
        }
        Ok(())
    }

    fn policy(&mut self, entry: &Entry<'_>, kind: PolicyKind, fields: &Fields) -> Result<()> {
        let mut options = policies::options(fields)?;
        if options.apply_to == "streams" {
            self.skip(entry, "streams are not supported");
            return Ok(());
        }
        let (known, unknown): (Vec<_>, Vec<_>) = options
            .definition
            .as_table()
            .iter()
            .partition(|(key, _)| kind.knows(&String::from_utf8_lossy(key)));
        for (key, _) in &unknown {
            self.skip(entry, format_args!("the setting {:?} is not supported", String::from_utf8_lossy(key)));
        }
        if !known.is_empty() || unknown.is_empty() {
            options.definition = known.into_iter().collect();
            let policy = Policy::new(kind, entry.fields.required("name")?, options)?;
            self.topology(entry)?.policy(entry, Arc::new(policy));
        }
        Ok(())
    }
}
