//! Exports and imports definitions files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use serde_json::{Value as Json, json};

use super::api::Api;
use super::failure::Exit;
use super::output::{cell, inert, items, print, print_json};

#[derive(Subcommand)]
pub(super) enum Definitions {
    /// Write them, password hashes included, to a file or the standard output.
    Export { file: Option<PathBuf> },
    /// Add those of a file, or of the standard input for `-`. A bad file changes nothing.
    Import { file: PathBuf },
}

impl Definitions {
    pub(super) fn run(self, api: &Api) -> Result<()> {
        let path: Vec<_> = ["definitions"].into_iter().chain(api.chosen_vhost()).collect();
        match self {
            Self::Export { file } => save(&api.get(&path, &[])?, file),
            Self::Import { file } => {
                let answer = api.post(&path, &read_json(&file)?)?;
                let skipped = items(&answer["skipped"]);
                if api.wants_json() {
                    print_json(&json!({"skipped": skipped}))?;
                } else {
                    skipped.iter().try_for_each(|what| print(format_args!("left out: {}", cell(what))))?;
                }
                ensure!(skipped.is_empty(), Exit::Incomplete.because("imported all but what is listed"));
                Ok(())
            }
        }
    }
}

fn save(definitions: &Json, file: Option<PathBuf>) -> Result<()> {
    let text = inert(&format!("{definitions:#}"));
    let Some(file) = file else { return print(text) };
    let opened = File::options().write(true).create(true).truncate(true).mode(0o600).open(&file);
    opened.and_then(|mut out| writeln!(out, "{text}")).with_context(|| format!("cannot write {file:?}"))
}

pub(super) fn read_json(file: &Path) -> Result<Json> {
    let text =
        if file == Path::new("-") { io::read_to_string(io::stdin()) } else { fs::read_to_string(file) };
    let text = text.with_context(|| format!("cannot read {file:?}"))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).with_context(|| format!("{file:?} is not JSON"))
}
