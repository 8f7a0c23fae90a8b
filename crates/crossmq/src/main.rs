//! The command line.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use crossmq::Config;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// One message broker for AMQP 0-9-1, MQTT and STOMP.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// A TOML file of settings. Variables such as CROSSMQ_MQTT__LISTEN override it.
    #[arg(short, long, value_name = "FILE", global = true)]
    config: Option<PathBuf>,
    /// Without one, the daemon runs.
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Verify every checksum in data_dir. Changes nothing, and fails if it finds damage.
    Check,
    /// Copy all that is whole in a damaged data_dir to a new folder.
    Salvage { new_folder: PathBuf },
    /// Copy data_dir as it is at one moment to a new folder. The daemon may be running.
    Backup { new_folder: PathBuf },
}

fn main() -> ExitCode {
    run(Arguments::parse()).unwrap_or_else(|error| {
        eprintln!("crossmq: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(arguments: Arguments) -> Result<ExitCode> {
    let config = Config::load(arguments.config.as_deref())?;
    let report = match arguments.command {
        None => return crossmq::run(config, arguments.config.as_deref()).map(|()| ExitCode::SUCCESS),
        Some(Command::Check) => crossmq_store::check(config.data_dir)?,
        Some(Command::Salvage { new_folder }) => crossmq_store::salvage(config.data_dir, new_folder)?,
        Some(Command::Backup { new_folder }) => crossmq_store::backup(config.data_dir, new_folder)?,
    };
    writeln!(io::stdout(), "{report}")?;
    Ok(if report.is_sound() || report.copy.is_some() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
