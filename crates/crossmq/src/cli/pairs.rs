//! Arguments of the form `NAME=VALUE`.

use serde_json::Value as Json;

pub(super) type Pair = (String, Json);

/// `NAME=VALUE`, where the value is text unless it is valid JSON.
pub(super) fn pair(text: &str) -> Result<Pair, &'static str> {
    let (name, value) = text_pair(text)?;
    Ok((name, serde_json::from_str(&value).unwrap_or(value.into())))
}

pub(super) fn text_pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write NAME=VALUE")
}

pub(super) fn object(pairs: &[Pair]) -> Json {
    Json::Object(pairs.iter().cloned().collect())
}
