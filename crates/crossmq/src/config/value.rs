//! Values that are written as words. Letter case and spaces around them do not matter.

use std::time::Duration;

use bytesize::ByteSize;
use serde::de::{Deserialize, Deserializer, Error, Unexpected};
use tracing::Level;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryLimit {
    Bytes(u64),
    /// Of the machine's memory, or of the cgroup's if that is less.
    Percent(u8),
}

impl<'de> Deserialize<'de> for LogFormat {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        word(deserializer, r#""text" or "json""#, |word| match word {
            "text" => Some(Self::Text),
            "json" => Some(Self::Json),
            _ => None,
        })
    }
}

impl<'de> Deserialize<'de> for MemoryLimit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = r#"a share such as "60%", or a size of at least "32MiB""#;
        word(deserializer, expected, |word| match word.strip_suffix('%') {
            Some(share) => {
                share.trim().parse().ok().filter(|share| (1..=100).contains(share)).map(Self::Percent)
            }
            // Under less, an empty daemon would pause its publishers for ever.
            None => bytes(word).filter(|&bytes| bytes >= 32 << 20).map(Self::Bytes),
        })
    }
}

pub(super) fn level<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Level, D::Error> {
    word(deserializer, r#""error", "warn", "info", "debug" or "trace""#, |word| word.parse().ok())
}

pub(super) fn size<'de, D: Deserializer<'de>, T: TryFrom<u64>>(deserializer: D) -> Result<T, D::Error> {
    word(deserializer, r#"a size such as "16MiB""#, |word| bytes(word)?.try_into().ok())
}

pub(super) fn size_or_none<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    word(
        deserializer,
        r#"a size such as "16MiB", or "none""#,
        or_none(|word| bytes(word).filter(|&bytes| bytes > 0)),
    )
}

pub(super) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    word(deserializer, r#"a time above zero such as "30s""#, time)
}

pub(super) fn duration_or_none<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Duration>, D::Error> {
    word(deserializer, r#"a time above zero such as "30s", or "none""#, or_none(time))
}

fn bytes(word: &str) -> Option<u64> {
    word.parse().ok().map(|ByteSize(bytes)| bytes)
}

fn time(word: &str) -> Option<Duration> {
    humantime::parse_duration(word).ok().filter(|time| !time.is_zero())
}

fn or_none<T>(parse: impl FnOnce(&str) -> Option<T>) -> impl FnOnce(&str) -> Option<Option<T>> {
    |word| if word == "none" { Some(None) } else { parse(word).map(Some) }
}

fn word<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, D::Error> {
    let text = String::deserialize(deserializer)?;
    parse(&text.trim().to_ascii_lowercase())
        .ok_or_else(|| Error::invalid_value(Unexpected::Str(&text), &expected))
}
