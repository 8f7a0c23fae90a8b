//! The command line: the daemon, the commands for its files, and those that go through its management API.

mod api;
mod definitions;
mod failure;
mod list;
mod local;
mod messages;
mod output;
mod pairs;
mod status;
mod tap;
mod topology;
mod users;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use self::api::Api;
use self::failure::{EXIT_CODES, Exit};
use crate::{Config, access, process};

/// One message broker for AMQP 0-9-1, MQTT and STOMP.
#[derive(Parser)]
#[command(name = "crossmq", version, after_help = EXIT_CODES)]
struct Arguments {
    /// A TOML file of settings. Variables such as CROSSMQ_MQTT__LISTEN override it.
    #[arg(short, long, value_name = "FILE", global = true)]
    config: Option<PathBuf>,
    /// Do not start the daemon unless its settings declare a user who can log in.
    #[arg(long)]
    require_user: bool,
    /// Without one, the daemon runs.
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    options: api::Options,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Remote(Remote),
    #[command(flatten)]
    Local(local::Command),
}

#[derive(Subcommand)]
enum Remote {
    /// Show connections, traffic and alarms. Fails during an alarm.
    Status,
    /// Succeed if the broker is up and its storage works, also during an alarm. Takes no login.
    Health,
    /// List queues, exchanges, connections and more.
    List { kind: list::Kind },
    /// Make a vhost, an exchange, a queue or a policy.
    #[command(subcommand)]
    Declare(topology::Declare),
    /// Bind a queue or an exchange to an exchange.
    Bind(topology::Binding),
    /// Remove a binding.
    Unbind(topology::Binding),
    /// Delete something, or close a connection.
    #[command(subcommand)]
    Delete(topology::Delete),
    /// Discard the messages that wait in a queue.
    Purge { queue: String },
    /// Publish one message, and wait until it is confirmed.
    Publish(messages::Publish),
    /// Watch messages go by, without consuming them.
    Tap(tap::Tap),
    /// Show where a message would go, without publishing it.
    Explain(messages::Address),
    /// Add, change and delete users.
    #[command(subcommand)]
    User(users::User),
    /// Say what a user may do in a vhost.
    #[command(subcommand)]
    Permission(users::Permission),
    /// Export or import definitions, in RabbitMQ's format.
    #[command(subcommand)]
    Definitions(definitions::Definitions),
}

/// Does what the process's arguments say.
pub fn main() -> ExitCode {
    let Err(error) = run(parse()) else { return ExitCode::SUCCESS };
    // Whoever reads the output, such as `head`, has seen enough.
    if error.downcast_ref::<output::Closed>().is_some() {
        return ExitCode::SUCCESS;
    }
    _ = writeln!(io::stderr(), "crossmq: {error:#}");
    ExitCode::from(Exit::of(&error) as u8)
}

fn parse() -> Arguments {
    let matches = Arguments::command().get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let options = api::Options::augment_args(clap::Command::new(""));
    let is_given = |option: &&clap::Arg| {
        matches.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let refuse = |reason: &str| Arguments::command().error(ErrorKind::ArgumentConflict, reason).exit();
    if !matches!(arguments.command, Some(Command::Remote(_)))
        && let Some(name) = options.get_arguments().find(is_given).and_then(clap::Arg::get_long)
    {
        refuse(&format!("--{name} is only for commands that talk to a running broker, such as `status`"));
    }
    if arguments.require_user && arguments.command.is_some() {
        refuse("--require-user is only for the daemon, which runs without a command");
    }
    arguments
}

fn run(Arguments { config, require_user, command, options }: Arguments) -> Result<()> {
    let file = config.as_deref();
    match command {
        None => process::run(|| {
            let config = Config::load(file)?;
            if require_user {
                access::require_user(&config)?;
            }
            Ok(config)
        }),
        Some(Command::Local(command)) => command.run(file),
        Some(Command::Remote(command)) => command.run(&Api::new(options, file)?),
    }
}

impl Remote {
    fn run(self, api: &Api) -> Result<()> {
        match self {
            Self::Status => status::show(api),
            Self::Health => status::check_health(api),
            Self::List { kind } => kind.list(api),
            Self::Declare(command) => command.run(api),
            Self::Bind(binding) => binding.bind(api),
            Self::Unbind(binding) => binding.unbind(api),
            Self::Delete(command) => command.run(api),
            Self::Purge { queue } => api.delete(&["queues", api.vhost(), &queue, "contents"], &[]),
            Self::Publish(command) => command.run(api),
            Self::Tap(command) => command.run(api),
            Self::Explain(address) => address.explain(api),
            Self::User(command) => command.run(api),
            Self::Permission(command) => command.run(api),
            Self::Definitions(command) => command.run(api),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_options_clash() {
        Arguments::command().debug_assert();
    }
}
