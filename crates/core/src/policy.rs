//! Policies: arguments for the queues and exchanges whose names match a pattern, with RabbitMQ's precedence.

use std::sync::Arc;

use fancy_regex::{Regex, RegexBuilder};

use crate::queue::rules::{Arguments, Rules};
use crate::{Error, QueueOptions, Table, TableBuf, Value};

const ALTERNATE_EXCHANGE: &str = "alternate-exchange";
/// Where several sources set one of these, the lowest value wins.
const BOUNDS: [&str; 6] =
    ["message-ttl", "expires", "max-length", "max-length-bytes", "delivery-limit", "consumer-timeout"];
const CHOICES: [&str; 5] =
    ["overflow", "dead-letter-exchange", "dead-letter-routing-key", "dead-letter-strategy", "queue-mode"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PolicyKind {
    Ordinary,
    /// Set by an administrator, over what ordinary policies say.
    Operator,
}

impl PolicyKind {
    /// Whether a policy of this kind can have that key in its definition.
    pub fn knows(self, key: &str) -> bool {
        match self {
            Self::Ordinary => BOUNDS.contains(&key) || CHOICES.contains(&key) || key == ALTERNATE_EXCHANGE,
            Self::Operator => BOUNDS.contains(&key) || key == "overflow",
        }
    }
}

#[derive(Clone, Debug)]
pub struct PolicyOptions {
    pub pattern: String,
    /// `all`, `exchanges`, `queues`, `classic_queues` or `quorum_queues`.
    pub apply_to: String,
    pub priority: i64,
    pub definition: TableBuf,
}

#[derive(Debug)]
pub struct Policy {
    pub kind: PolicyKind,
    pub name: String,
    pub options: PolicyOptions,
    pattern: Regex,
}

/// What a policy can apply to, by the word for it in `apply_to`.
#[derive(Clone, Copy)]
pub(crate) enum Subject {
    Exchange,
    ClassicQueue,
    QuorumQueue,
}

impl Subject {
    fn is_among(self, apply_to: &str) -> bool {
        matches!(
            (apply_to, self),
            ("all", _)
                | ("exchanges", Self::Exchange)
                | ("queues" | "classic_queues", Self::ClassicQueue)
                | ("queues" | "quorum_queues", Self::QuorumQueue)
        )
    }

    fn obeys(self, key: &[u8]) -> bool {
        match self {
            Self::Exchange => key == ALTERNATE_EXCHANGE.as_bytes(),
            Self::ClassicQueue => key != ALTERNATE_EXCHANGE.as_bytes() && key != b"delivery-limit",
            Self::QuorumQueue => key != ALTERNATE_EXCHANGE.as_bytes(),
        }
    }
}

impl Policy {
    pub fn new(kind: PolicyKind, name: &str, options: PolicyOptions) -> Result<Self, Error> {
        let invalid = |why: String| Error::Precondition(format!("invalid policy {name:?}: {why}"));
        Error::check_size("length of the name", name.len(), 255)?;
        Error::check_size("length of the pattern", options.pattern.len(), 4096)?;
        // Names are matched while the topology is locked, so backtracking is kept short.
        let pattern = RegexBuilder::new(&options.pattern).backtrack_limit(10_000).build();
        let pattern =
            pattern.map_err(|error| invalid(format!("its pattern is no regular expression: {error}")))?;
        let subjects = [Subject::Exchange, Subject::ClassicQueue, Subject::QuorumQueue];
        if !subjects.iter().any(|subject| subject.is_among(&options.apply_to)) {
            let choices = "all, exchanges, queues, classic_queues or quorum_queues";
            return Err(invalid(format!("apply-to must be {choices}, not {:?}", options.apply_to)));
        }
        let definition = options.definition.as_table();
        if definition.is_empty() {
            return Err(invalid("its definition is empty".into()));
        }
        if let Some(key) =
            definition.iter().map(|(key, _)| String::from_utf8_lossy(key)).find(|key| !kind.knows(key))
        {
            return Err(invalid(format!("{key:?} is not a setting that it can have")));
        }
        let arguments = as_arguments(definition);
        let checked = Arguments(arguments.as_table()).rules();
        checked
            .and_then(|_| Arguments(definition).read(ALTERNATE_EXCHANGE, "a string", Value::as_str))
            .map_err(|error| invalid(error.to_string().replace("arg 'x-", "value of '")))?;
        let policy = Self { kind, name: name.to_owned(), options, pattern };
        if let Some(exchange) = policy.forwards().find(|exchange| crate::exchange::is_brokers_own(exchange)) {
            return Err(invalid(format!("only the broker publishes to {exchange:?}")));
        }
        Ok(policy)
    }

    /// The exchanges to which it sends messages. Its dead-letter key is no bound, since a queue's own comes first.
    pub(crate) fn forwards(&self) -> impl Iterator<Item = &str> {
        let definition = self.options.definition.as_table();
        ["dead-letter-exchange", ALTERNATE_EXCHANGE]
            .into_iter()
            .filter_map(move |key| definition.get(key)?.as_str())
    }

    pub(crate) fn matches(&self, subject: Subject, name: &str) -> bool {
        subject.is_among(&self.options.apply_to) && self.pattern.is_match(name).unwrap_or(false)
    }

    pub(crate) fn encode(&self) -> TableBuf {
        let PolicyOptions { pattern, apply_to, priority, definition } = &self.options;
        TableBuf::from_iter([
            ("pattern", Value::text(pattern)),
            ("apply-to", Value::text(apply_to)),
            ("priority", Value::I64(*priority)),
            ("definition", Value::Table(definition.as_table())),
        ])
    }

    pub(crate) fn decode(kind: PolicyKind, name: &str, record: Table<'_>) -> Option<Self> {
        let text = |name| Some(record.get(name)?.as_str()?.to_owned());
        let Value::Table(definition) = record.get("definition")? else { return None };
        let options = PolicyOptions {
            pattern: text("pattern")?,
            apply_to: text("apply-to")?,
            priority: record.get("priority")?.as_integer()?,
            definition: definition.to_buf(),
        };
        Self::new(kind, name, options).ok()
    }
}

/// The policies that hold for one queue or exchange.
#[derive(Debug, Default)]
pub struct Governance {
    pub policy: Option<Arc<Policy>>,
    pub operator_policy: Option<Arc<Policy>>,
    /// What the two say together.
    pub definition: TableBuf,
}

impl Governance {
    /// Of each kind, only the matching policy with the highest priority counts. The first name wins a tie.
    pub(crate) fn new(policies: &[Arc<Policy>], subject: Subject, name: &str) -> Self {
        let [policy, operator_policy] = [PolicyKind::Ordinary, PolicyKind::Operator].map(|kind| {
            let matching =
                policies.iter().filter(|policy| policy.kind == kind && policy.matches(subject, name));
            matching.max_by_key(|policy| (policy.options.priority, std::cmp::Reverse(&policy.name))).cloned()
        });
        let [over, under] = [&operator_policy, &policy].map(|policy| {
            policy.as_ref().map_or(Table::EMPTY, |policy| policy.options.definition.as_table())
        });
        let definition = merge(over, under).as_table().iter().filter(|(key, _)| subject.obeys(key)).collect();
        Self { policy, operator_policy, definition }
    }

    /// A queue's own arguments go before its policies.
    pub(crate) fn rules(&self, options: &QueueOptions) -> Result<Rules, Error> {
        let from_policies = as_arguments(self.definition.as_table());
        Arguments(merge(options.arguments.as_table(), from_policies.as_table()).as_table()).rules()
    }

    pub(crate) fn alternate(&self, arguments: Table<'_>) -> Option<Box<str>> {
        let name =
            arguments.get(ALTERNATE_EXCHANGE).or(self.definition.as_table().get(ALTERNATE_EXCHANGE))?;
        name.as_str().map(Box::from)
    }
}

fn as_arguments(definition: Table<'_>) -> TableBuf {
    definition.iter().map(|(key, value)| ([b"x-", key].concat(), value)).collect()
}

/// `over` wins, unless `under` has a lower bound.
fn merge(over: Table<'_>, under: Table<'_>) -> TableBuf {
    // A negative delivery limit is none, and so the highest.
    let bound = |value: Value<'_>| value.as_integer().map(i64::cast_unsigned);
    let winners = over.iter().map(|(key, value)| {
        let is_bound = BOUNDS.iter().any(|name| name.as_bytes() == key.strip_prefix(b"x-").unwrap_or(key));
        (key, under.get(key).filter(|other| is_bound && bound(*other) < bound(value)).unwrap_or(value))
    });
    winners.chain(under.iter().filter(|(key, _)| over.get(key).is_none())).collect()
}
