//! Lays variables over a file, as people write them, and keeps passwords out of the complaints.

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow};
use config::{Environment, File, FileFormat, Map, Value, ValueKind};
use serde::de::DeserializeOwned;

/// Spaces around the values of these keys may be meant.
const VERBATIM: [&str; 4] = ["password", "configure", "write", "read"];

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
    config::Config::builder()
        .add_source(File::from_str(toml, FileFormat::Toml))
        .add_source(environment.source(Some(own)))
        .build()
        .and_then(|mut merged| {
            trim(&mut merged.cache, "");
            merged.try_deserialize()
        })
        // The library's message already includes its causes.
        .map_err(|error| anyhow!(without_secrets(&error.to_string())))
}

fn trim(value: &mut Value, key: &str) {
    match &mut value.kind {
        ValueKind::String(text) if !VERBATIM.contains(&key) => *text = text.trim().to_owned(),
        ValueKind::Array(items) => items.iter_mut().for_each(|item| trim(item, key)),
        ValueKind::Table(table) => table.iter_mut().for_each(|(key, value)| trim(value, key)),
        _ => {}
    }
}

/// The parser quotes a line that it cannot read, and a value of the wrong type. Either may be a password.
fn without_secrets(message: &str) -> String {
    let line = |line: &str| match (line.split_once(" | "), line.split_once(": string \"")) {
        (Some((number, quoted)), _) if !quoted.starts_with('[') && number.trim().parse::<u32>().is_ok() => {
            format!(
                "{number} | {}",
                quoted.split_inclusive('=').next().filter(|key| key.ends_with('=')).unwrap_or_default()
            )
        }
        (_, Some((before, after))) if line.contains("`users") => {
            let wanted = after.rsplit_once("\", expected ").map(|(_, wanted)| format!(", expected {wanted}"));
            format!("{before}: text{}", wanted.unwrap_or_default())
        }
        _ => line.to_owned(),
    };
    message.lines().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn error_about_a_user_hides_the_value_and_keeps_what_was_expected() {
        let error =
            r#"invalid value: string "se", expected cret", expected a number, or "none" for key `users.a`"#;
        assert_eq!(
            without_secrets(error),
            r#"invalid value: text, expected a number, or "none" for key `users.a`"#
        );
    }
}
