//! Commands that need no running broker.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;
use crossmq_core::storage::{MemoryStorage, Recovered};
use crossmq_core::{Broker, Timestamp};

use super::Arguments;
use super::definitions::read_json;
use super::output::print;
use crate::Config;
use crate::access::{self, Access};
use crate::keys::Keys;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Verify the settings and the files that they name. Opens no port, and leaves data_dir alone.
    CheckConfig,
    /// Verify every checksum in data_dir. Changes nothing, and fails if it finds damage.
    Check,
    /// Copy all that is whole in a damaged data_dir to a new folder.
    Salvage { new_folder: PathBuf },
    /// Copy data_dir as it is at one moment to a new folder. The daemon may be running.
    Backup { new_folder: PathBuf },
    /// Print a script that completes commands and options in a shell.
    Completions { shell: Shell },
}

impl Command {
    pub(super) fn run(self, file: Option<&Path>) -> Result<()> {
        let data_dir = || Config::load(file).map(|config| config.data_dir);
        let report = match self {
            Self::CheckConfig => return check_config(Config::load(file)?),
            Self::Completions { shell } => return completions(shell),
            Self::Check => crossmq_store::check(data_dir()?)?,
            Self::Salvage { new_folder } => crossmq_store::salvage(data_dir()?, new_folder)?,
            Self::Backup { new_folder } => crossmq_store::backup(data_dir()?, new_folder)?,
        };
        // The verdict counts even if nobody reads the report.
        let printed = print(&report);
        ensure!(report.is_sound() || report.copy.is_some(), "the data folder is damaged");
        printed
    }
}

/// Takes the steps of a start on a broker that keeps nothing.
fn check_config(config: Config) -> Result<()> {
    Keys::read(&config)?;
    let access = Access::read(&config, access::passwords()?)?;
    let storage = Arc::new(MemoryStorage::default());
    access.apply(&Broker::new(config.broker, storage, Recovered::default(), Timestamp::now())?)?;
    let definitions = config.http.settings.load_definitions;
    if !definitions.as_os_str().is_empty() {
        read_json(&definitions).context("http.load_definitions")?;
    }
    print("the configuration is valid")
}

fn completions(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "crossmq", &mut script);
    print(String::from_utf8_lossy(&script))
}
