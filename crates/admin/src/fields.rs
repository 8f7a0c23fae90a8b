//! Reads the fields of a JSON object as leniently as RabbitMQ does, which takes `"true"` and `"5"` too.

use crossmq_core::{ArrayBuf, Table, TableBuf, Value};
use serde_json::{Map, Value as Json};

use crate::failure::{Failure, Result};

/// Deeper tables could not be delivered to every client.
const MAX_DEPTH: usize = 32;

/// A field that is `null` counts as absent. Unknown ones are passed over, since RabbitMQ writes many, so a known
/// one is found in any spelling: `"Durable": true` must not make a transient queue.
#[derive(Clone, Default)]
pub(crate) struct Fields(pub(crate) Map<String, Json>);

impl Fields {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let object = serde_json::from_slice(bytes);
        object.map(Self).map_err(|error| Failure::bad(format!("expected a JSON object in UTF-8: {error}")))
    }

    /// Erlang writes an empty object as `[]`.
    fn of(json: Json) -> Option<Self> {
        match json {
            Json::Object(object) => Some(Self(object)),
            Json::Array(items) if items.is_empty() => Some(Self::default()),
            _ => None,
        }
    }

    fn read<'a, T>(
        &'a self,
        name: &str,
        expected: &str,
        convert: impl FnOnce(&'a Json) -> Option<T>,
    ) -> Result<Option<T>> {
        let respelt = || self.0.iter().find(|(key, _)| is_same_word(key, name)).map(|(_, json)| json);
        let Some(json) = self.0.get(name).or_else(respelt).filter(|json| !json.is_null()) else {
            return Ok(None);
        };
        convert(json).map(Some).ok_or_else(|| Failure::bad(format!("{name:?} must be {expected}")))
    }

    pub(crate) fn text(&self, name: &str) -> Result<Option<&str>> {
        self.read(name, "a string", Json::as_str)
    }

    pub(crate) fn required(&self, name: &str) -> Result<&str> {
        self.text(name)?.ok_or_else(|| missing(name))
    }

    pub(crate) fn flag(&self, name: &str) -> Result<bool> {
        let flag = self.read(name, "true or false", |json| {
            json.as_bool().or_else(|| json.as_str()?.trim().to_ascii_lowercase().parse().ok())
        });
        Ok(flag?.unwrap_or_default())
    }

    pub(crate) fn number<N: TryFrom<i64>>(&self, name: &str) -> Result<Option<N>> {
        self.read(name, "an integer within its range, without a decimal point", |json| {
            json.as_i64().or_else(|| json.as_str()?.trim().parse().ok())?.try_into().ok()
        })
    }

    /// A list of strings, or one string with commas between them.
    pub(crate) fn words(&self, name: &str) -> Result<Option<Vec<String>>> {
        self.read(name, "a list of strings", |json| match json.as_str() {
            Some(text) => {
                Some(text.split(',').map(str::trim).filter(|word| !word.is_empty()).map(Into::into).collect())
            }
            None => json.as_array()?.iter().map(|word| word.as_str().map(Into::into)).collect(),
        })
    }

    pub(crate) fn object(&self, name: &str) -> Result<Self> {
        Ok(self.read(name, "an object", |json| Self::of(json.clone()))?.unwrap_or_default())
    }

    pub(crate) fn take_objects(&mut self, name: &str) -> Result<Vec<Self>> {
        let objects = match self.0.remove(name) {
            None | Some(Json::Null) => Some(Vec::new()),
            Some(Json::Array(items)) => items.into_iter().map(Self::of).collect(),
            Some(_) => None,
        };
        objects.ok_or_else(|| Failure::bad(format!("{name:?} must be a list of objects")))
    }

    pub(crate) fn table(&self, name: &str) -> Result<TableBuf> {
        table(&self.object(name)?.0, 0).map_err(|failure| failure.within(name))
    }
}

/// Whether they differ only in letter case, spaces around them, and `-` for `_`.
pub(crate) fn is_same_word(one: &str, other: &str) -> bool {
    let plain = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
    one.trim().bytes().map(plain).eq(other.trim().bytes().map(plain))
}

pub(crate) fn missing(name: &str) -> Failure {
    Failure::bad(format!("{name:?} is missing"))
}

fn table(object: &Map<String, Json>, depth: usize) -> Result<TableBuf> {
    let mut table = TableBuf::default();
    for (name, json) in object {
        with_value(json, depth, &mut |value| table.push(name, value))?;
    }
    Ok(table)
}

fn with_value(json: &Json, depth: usize, take: &mut dyn FnMut(Value<'_>)) -> Result<()> {
    if depth >= MAX_DEPTH {
        return Err(Failure::bad(format!("objects and lists are nested more than {MAX_DEPTH} deep")));
    }
    match json {
        Json::Null => take(Value::Null),
        Json::Bool(flag) => take(Value::Bool(*flag)),
        Json::Number(number) => {
            take(number.as_i64().map(Value::I64).or(number.as_f64().map(Value::F64)).unwrap_or(Value::Null))
        }
        Json::String(text) => take(Value::text(text)),
        Json::Object(object) => take(Value::Table(table(object, depth + 1)?.as_table())),
        Json::Array(items) => {
            let mut array = ArrayBuf::default();
            items.iter().try_for_each(|item| with_value(item, depth + 1, &mut |value| array.push(value)))?;
            take(Value::Array(array.as_array()));
        }
    }
    Ok(())
}

pub(crate) fn table_json(table: Table<'_>) -> Json {
    serde_json::json!(Value::Table(table))
}

/// The fields of both objects.
pub(crate) fn joined(mut object: Json, more: Json) -> Json {
    if let (Json::Object(object), Json::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fraction_in_arguments_is_read_as_it_was_exported() {
        let exported = r#"{"h":4.294967296429497e+59}"#;
        let fields = Fields::parse(format!(r#"{{"arguments":{exported}}}"#).as_bytes()).unwrap();
        assert_eq!(table_json(fields.table("arguments").unwrap().as_table()).to_string(), exported);
    }
}
