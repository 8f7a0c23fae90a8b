//! Lays variables over a file, as people write them, and keeps passwords out of the complaints.

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow, bail};
use config::{Environment, File, FileFormat, Map, Source, Value, ValueKind};
use serde::de::DeserializeOwned;

/// Spaces around the values of these keys may be meant.
const VERBATIM: [&str; 4] = ["password", "configure", "write", "read"];
const MAX_KEY_BYTES: usize = 1024;

pub(super) fn read<T: DeserializeOwned>(
    toml: &str,
    variables: impl Iterator<Item = (OsString, OsString)>,
) -> Result<T> {
    let mut own = Map::new();
    for (name, value) in variables {
        let name = name.to_string_lossy();
        if name.to_ascii_uppercase().starts_with("CROSSMQ_") {
            let value = value.to_str().with_context(|| format!("{name} is not UTF-8"))?;
            // A shell leaves the line end of a Windows file in the value, and Kubernetes that of a secret.
            own.insert(name.into_owned(), value.trim_end_matches(['\r', '\n']).to_owned());
        }
    }
    own.retain(|_, value| !value.trim().is_empty());
    let environment = Environment::with_prefix("CROSSMQ").prefix_separator("_").separator("__");
    let (file, environment) = (File::from_str(toml, FileFormat::Toml), environment.source(Some(own)));
    // The library makes a list as long as an index in a key says, and recurses for each dot.
    let keys = [file.collect().map_err(complain)?, environment.collect().map_err(complain)?];
    if let Some(key) =
        keys.iter().flat_map(Map::keys).find(|key| key.contains('[') || key.len() > MAX_KEY_BYTES)
    {
        bail!("unknown key {:?}", &key[..key.floor_char_boundary(MAX_KEY_BYTES)]);
    }
    let builder = config::Config::builder().add_source(file).add_source(environment);
    let mut merged = builder.build().map_err(complain)?;
    trim(&mut merged.cache, "");
    merged.try_deserialize().map_err(complain)
}

fn trim(value: &mut Value, key: &str) {
    match &mut value.kind {
        ValueKind::String(text) if !VERBATIM.contains(&key) => *text = text.trim().to_owned(),
        ValueKind::Array(items) => items.iter_mut().for_each(|item| trim(item, key)),
        ValueKind::Table(table) => table.iter_mut().for_each(|(key, value)| trim(value, key)),
        _ => {}
    }
}

/// The library's message already includes its causes.
fn complain(error: config::ConfigError) -> anyhow::Error {
    let message = error.to_string();
    // It tells no place for these.
    if message.starts_with("number too ") || message.starts_with("floating-point number overflowed") {
        anyhow!("a number in the file is out of range; if it is a password or a name, put it in quotes")
    } else {
        anyhow!(without_secrets(&message))
    }
}

/// The parser quotes a line that it cannot read, and a value of the wrong type. Either may be a password.
fn without_secrets(message: &str) -> String {
    let may_be_secret = |line: &str| {
        let quoted = line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).strip_prefix('|');
        quoted.is_some_and(|quoted| !is_heading(quoted.trim()))
    };
    let line = |line: &str| match line.rsplit_once(", expected ") {
        Some((_, wanted)) if line.starts_with("invalid ") && wanted.contains("`users") => {
            format!("expected {wanted}")
        }
        _ => line.to_owned(),
    };
    message.lines().filter(|line| !may_be_secret(line)).map(line).collect::<Vec<_>>().join("\n")
}

fn is_heading(line: &str) -> bool {
    line.starts_with('[') && line.chars().all(|c| c.is_alphanumeric() || "[]._-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn error_about_a_user_hides_the_value_and_keeps_what_was_expected() {
        let error =
            r#"invalid value: string "se", expected cret", expected a number, or "none" for key `users.a`"#;
        assert_eq!(without_secrets(error), r#"expected a number, or "none" for key `users.a`"#);
    }

    #[test]
    fn error_about_a_user_hides_a_number_too() {
        let error = "invalid type: integer `123456789`, expected struct Users for key `users.u`";
        assert_eq!(without_secrets(error), "expected struct Users for key `users.u`");
    }

    #[test]
    fn number_out_of_range_is_named_as_the_cause() {
        for number in ["12345678901234567890", "-12345678901234567890", "1e9999"] {
            let error = read::<Map<String, Value>>(&format!("a = {number}"), std::iter::empty()).unwrap_err();
            assert!(error.to_string().contains("put it in quotes"), "{error}");
        }
    }

    #[test]
    fn very_deep_key_is_refused() {
        let toml = format!("'{}a' = 1", "a.".repeat(50_000));
        let error = read::<Map<String, Value>>(&toml, std::iter::empty()).unwrap_err();
        assert_eq!(error.to_string(), format!("unknown key {:?}", "a.".repeat(512)));
    }

    #[test]
    fn key_with_an_index_is_refused() {
        let variable = [("CROSSMQ_A[99999999999]".into(), "1".into())];
        for (toml, variables) in [("'a[99999999999]' = 1", &[][..]), ("", &variable)] {
            let error = read::<Map<String, Value>>(toml, variables.iter().cloned()).unwrap_err();
            assert_eq!(error.to_string(), r#"unknown key "a[99999999999]""#);
        }
    }
}
