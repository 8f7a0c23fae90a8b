//! Reads a configuration for a fuzz target. That opens no file or socket that it names.

use super::Config;

/// Gives the settings as they would be shown, or the complaint.
pub fn read(toml: &str, variables: &[(&str, &str)]) -> Result<String, String> {
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
    Config::parse(toml, variables).map(|config| format!("{config:?}")).map_err(|error| format!("{error:#}"))
}
