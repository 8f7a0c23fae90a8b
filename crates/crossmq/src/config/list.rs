//! Values that are written as a list, or as text with commas, which is all that a variable can hold.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

/// `"none"` is the empty one.
#[derive(Clone, Debug)]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de, T: FromStr<Err: Display>> Visitor<'de> for List<T> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of texts, or text with commas")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        let items = text.split(',').map(str::trim);
        let items = items.filter(|item| !item.is_empty() && !item.eq_ignore_ascii_case("none"));
        let parse = |item: &str| item.parse().map_err(|error| E::custom(format!("{item:?}: {error}")));
        items.map(parse).collect::<Result<_, _>>().map(Self)
    }

    /// No item is a number, but the item's own complaint says what a bare port lacks.
    fn visit_i64<E: Error>(self, number: i64) -> Result<Self, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(more)) = items.next_element()? {
            self.0.extend(more);
        }
        Ok(self)
    }
}
