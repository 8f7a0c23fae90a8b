//! A queue's `x-` arguments, checked and typed.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::{Error, QueueOptions, Table, Value};

/// The arguments in which two declarations of one queue must agree.
pub(crate) const ARGUMENTS: [&str; 12] = [
    "x-message-ttl",
    "x-expires",
    "x-max-length",
    "x-max-length-bytes",
    "x-overflow",
    "x-dead-letter-exchange",
    "x-dead-letter-routing-key",
    "x-max-priority",
    "x-single-active-consumer",
    "x-delivery-limit",
    "x-queue-mode",
    "x-dead-letter-strategy",
];

/// They ask for behaviour that no queue here has.
const UNSUPPORTED: [&str; 4] =
    ["x-max-age", "x-stream-max-segment-size-bytes", "x-stream-filter-size-bytes", "x-message-deduplication"];

const LONGEST_MS: u64 = 315_360_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Overflow {
    #[default]
    DropHead,
    RejectPublish,
    RejectPublishDlx,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Rules {
    pub(crate) message_ttl: Option<Duration>,
    /// How long the queue may be unused.
    pub(crate) expires: Option<Duration>,
    pub(crate) max_length: Option<u64>,
    pub(crate) max_bytes: Option<u64>,
    pub(crate) overflow: Overflow,
    pub(crate) dead_letter_exchange: Option<String>,
    pub(crate) dead_letter_key: Option<String>,
    pub(crate) dead_letters_at_least_once: bool,
    pub(crate) max_priority: u8,
    pub(crate) single_active_consumer: bool,
    /// Stores every message, and counts how often each comes back.
    pub(crate) quorum: bool,
    pub(crate) delivery_limit: Option<u64>,
    pub(crate) consumer_timeout: Option<Duration>,
}

impl Rules {
    pub(crate) fn new(options: &QueueOptions) -> Result<Arc<Self>, Error> {
        static PLAIN: LazyLock<Arc<Rules>> = LazyLock::new(Arc::default);
        if options.arguments.as_table().is_empty() {
            return Ok(PLAIN.clone());
        }
        let arguments = Arguments(options.arguments.as_table());
        let rules = arguments.rules()?;
        if let Some(name) = UNSUPPORTED.into_iter().find(|name| arguments.0.get(name).is_some()) {
            return Err(invalid(name, "it is not supported"));
        }
        if rules.dead_letter_key.is_some() && rules.dead_letter_exchange.is_none() {
            return Err(invalid("x-dead-letter-routing-key", "it needs x-dead-letter-exchange"));
        }
        if rules.quorum && (!options.durable || options.exclusive || options.auto_delete) {
            return Err(invalid(
                "x-queue-type",
                "a quorum queue is durable, and neither exclusive nor auto-delete",
            ));
        }
        if !rules.quorum && arguments.0.get("x-delivery-limit").is_some() {
            return Err(invalid("x-delivery-limit", "it needs x-queue-type quorum"));
        }
        Ok(Arc::new(rules))
    }
}

impl QueueOptions {
    /// Every argument that a declaration honours or refuses.
    pub fn argument_names() -> impl Iterator<Item = &'static str> {
        ARGUMENTS.into_iter().chain(["x-queue-type", "x-consumer-timeout"]).chain(UNSUPPORTED)
    }

    /// What it asks for that RabbitMQ has and no queue here does.
    pub fn unsupported(&self) -> Option<&'static str> {
        let arguments = self.arguments.as_table();
        let is_stream = arguments.get("x-queue-type").and_then(Value::as_str) == Some("stream");
        is_stream.then_some("a stream").or(UNSUPPORTED.into_iter().find(|name| arguments.get(name).is_some()))
    }
}

fn invalid(name: &str, why: &str) -> Error {
    Error::Precondition(format!("invalid arg '{name}': {why}"))
}

/// Reads typed values out of a table of arguments.
#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a>(pub(crate) Table<'a>);

impl<'a> Arguments<'a> {
    pub(crate) fn rules(self) -> Result<Rules, Error> {
        self.choice("x-queue-mode", &[("default", ()), ("lazy", ())])?;
        let overflows = [
            ("drop-head", Overflow::DropHead),
            ("reject-publish", Overflow::RejectPublish),
            ("reject-publish-dlx", Overflow::RejectPublishDlx),
        ];
        Ok(Rules {
            message_ttl: self.duration("x-message-ttl", 0)?,
            expires: self.duration("x-expires", 1)?,
            max_length: self.number("x-max-length", 0, u64::MAX)?,
            max_bytes: self.number("x-max-length-bytes", 0, u64::MAX)?,
            overflow: self.choice("x-overflow", &overflows)?.unwrap_or_default(),
            dead_letter_exchange: self
                .read("x-dead-letter-exchange", "a string", Value::as_str)?
                .map(Into::into),
            dead_letter_key: self
                .read("x-dead-letter-routing-key", "a string", Value::as_str)?
                .map(Into::into),
            dead_letters_at_least_once: self
                .choice("x-dead-letter-strategy", &[("at-most-once", false), ("at-least-once", true)])?
                == Some(true),
            max_priority: self.number("x-max-priority", 0, 255)?.unwrap_or_default() as u8,
            single_active_consumer: self.read("x-single-active-consumer", "a boolean", Value::as_bool)?
                == Some(true),
            quorum: self.choice("x-queue-type", &[("classic", false), ("quorum", true)])? == Some(true),
            // A negative limit means none.
            delivery_limit: self.integer("x-delivery-limit")?.and_then(|limit| limit.try_into().ok()),
            consumer_timeout: self.duration("x-consumer-timeout", 1)?,
        })
    }

    pub(crate) fn read<T>(
        self,
        name: &str,
        expected: &str,
        convert: impl FnOnce(Value<'a>) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let Some(value) = self.0.get(name) else { return Ok(None) };
        convert(value)
            .map(Some)
            .ok_or_else(|| invalid(name, &format!("expected {expected}, not {:?}", value.to_text())))
    }

    pub(crate) fn integer(self, name: &str) -> Result<Option<i64>, Error> {
        self.read(name, "an integer", Value::as_integer)
    }

    fn number(self, name: &str, least: u64, most: u64) -> Result<Option<u64>, Error> {
        let expected = match most {
            u64::MAX => format!("an integer of at least {least}"),
            _ => format!("an integer from {least} to {most}"),
        };
        self.read(name, &expected, |value| {
            u64::try_from(value.as_integer()?).ok().filter(|n| (least..=most).contains(n))
        })
    }

    pub(crate) fn duration(self, name: &str, least_ms: u64) -> Result<Option<Duration>, Error> {
        Ok(self.number(name, least_ms, LONGEST_MS)?.map(Duration::from_millis))
    }

    fn choice<T: Copy>(self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>, Error> {
        let expected = choices.iter().map(|choice| choice.0).collect::<Vec<_>>().join(" or ");
        self.read(name, &expected, |value| {
            choices.iter().find(|choice| Some(choice.0) == value.as_str()).map(|c| c.1)
        })
    }
}
