//! Values that are written as words. Letter case and spaces around them do not matter.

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

pub(super) fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    word(deserializer, r#"a size such as "16MiB""#, bytes)
}

fn bytes(word: &str) -> Option<u64> {
    word.parse().ok().map(|ByteSize(bytes)| bytes)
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
