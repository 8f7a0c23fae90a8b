//! The command line.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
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
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    match Config::load(arguments.config.as_deref()).and_then(crossmq::run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("crossmq: {error:#}");
            ExitCode::FAILURE
        }
    }
}
