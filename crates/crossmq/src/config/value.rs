//! Values that are written as words or numbers, in any letter case.

use std::num::{NonZeroU16, NonZeroU32};
use std::str::FromStr;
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

pub(super) trait Number: FromStr {
    /// As a complaint gives it.
    const RANGE: &str;
}

macro_rules! ranges {
    ($($number:ty => $range:literal,)*) => {$(
        impl Number for $number {
            const RANGE: &str = $range;
        }
    )*};
}

ranges! {
    u16 => "from 0 to 65535",
    NonZeroU16 => "from 1 to 65535",
    u32 => "from 0 to 4294967295",
    NonZeroU32 => "from 1 to 4294967295",
    usize => "from 0",
}

impl<'de> Deserialize<'de> for LogFormat {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        choice(deserializer, &[("text", Self::Text), ("json", Self::Json)])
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
    word(deserializer, r#"a size such as "16MiB""#, bytes)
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

/// Where a protocol counts in whole seconds, so does a bare number.
pub(super) fn seconds_or_none<'de, D: Deserializer<'de>, T: Number>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let expected = format!(r#"a time such as "30s", in whole seconds {}, or "none""#, T::RANGE);
    let with_unit = |word: &str| {
        let time = humantime::parse_duration(word).ok().filter(|time| time.subsec_nanos() == 0)?;
        time.as_secs().to_string().parse().ok()
    };
    word(deserializer, &expected, or_none(|word| word.parse().ok().or_else(|| with_unit(word))))
}

/// The library's own reading would round a fraction, and take "off" for zero.
pub(super) fn number<'de, D: Deserializer<'de>, T: Number>(deserializer: D) -> Result<T, D::Error> {
    word(deserializer, &format!("a whole number {}", T::RANGE), |word| word.parse().ok())
}

pub(super) fn number_or_none<'de, D: Deserializer<'de>, T: Number>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    word(
        deserializer,
        &format!(r#"a whole number {}, or "none""#, T::RANGE),
        or_none(|word| word.parse().ok()),
    )
}

pub(super) fn choice<'de, D: Deserializer<'de>, T: Copy>(
    deserializer: D,
    choices: &[(&str, T)],
) -> Result<T, D::Error> {
    let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
    word(deserializer, &format!("one of {names:?}"), |word| {
        choices.iter().find(|choice| choice.0 == word).map(|choice| choice.1)
    })
}

pub(super) fn bytes<T: TryFrom<u64>>(word: &str) -> Option<T> {
    word.parse::<ByteSize>().ok()?.0.try_into().ok()
}

fn time(word: &str) -> Option<Duration> {
    humantime::parse_duration(word).ok().filter(|time| !time.is_zero())
}

fn or_none<T>(parse: impl FnOnce(&str) -> Option<T>) -> impl FnOnce(&str) -> Option<Option<T>> {
    |word| if word == "none" { Some(None) } else { parse(word).map(Some) }
}

pub(super) fn word<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, D::Error> {
    let text = String::deserialize(deserializer)?;
    parse(&text.to_ascii_lowercase()).ok_or_else(|| Error::invalid_value(Unexpected::Str(&text), &expected))
}
