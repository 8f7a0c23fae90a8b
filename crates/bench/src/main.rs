//! A load generator for AMQP 0-9-1, MQTT and STOMP brokers that checks every delivery.

mod address;
mod client;
mod command;
mod daemon;
mod fleet;
mod ledger;
mod load;
mod process;
mod report;
mod scenario;
mod seen;
mod stamp;
mod tally;
mod traffic;
mod transport;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Drives any broker from any protocol to any other, and checks each delivery for loss and order.
///
/// An address is SCHEME://[USER:PASSWORD@]HOST[:PORT][/PATH]. The schemes are amqp, mqtt and stomp; amqps,
/// mqtts and stomps for TLS; and mqtt+ws, mqtt+wss, stomp+ws and stomp+wss for WebSocket. PATH is the HTTP
/// path of a WebSocket, and otherwise the vhost. In an MQTT login, {client_id} stands for each client's id.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Print JSON instead of a table
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run one load
    Run(Box<command::run::Args>),
    /// Run the named loads against several brokers and compare them
    Suite(command::suite::Args),
    /// Hold idle, subscribed connections and measure what they cost
    Idle(command::idle::Args),
    /// Fill a durable queue that has no consumer, or drain it
    Backlog(command::backlog::Args),
    /// Create offline MQTT sessions or retained topics, or read the topics back
    Populate(command::populate::Args),
    /// Run CrossMQ under mixed traffic and restarts for half an hour, and fail on loss or growth
    Soak(command::soak::Args),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let format = if cli.json { report::Format::Json } else { report::Format::Table };
    let outcome = process::raise_open_file_limit().and_then(|()| match cli.command {
        Command::Run(args) => args.execute(format),
        Command::Suite(args) => args.execute(format),
        Command::Idle(args) => args.execute(format),
        Command::Backlog(args) => args.execute(format),
        Command::Populate(args) => args.execute(format),
        Command::Soak(args) => args.execute(format),
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
