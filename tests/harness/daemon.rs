//! The real binary, with a folder of its own and ports that the system picks.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::until;

/// Killed when dropped. A failing test prints its log.
pub(crate) struct Daemon {
    folder: TempDir,
    variables: BTreeMap<String, String>,
    child: Option<Child>,
}

impl Daemon {
    /// A running daemon with the default settings.
    pub(crate) async fn start() -> Self {
        Self::with_config("").await
    }

    /// A running daemon with `toml` as its configuration file.
    pub(crate) async fn with_config(toml: &str) -> Self {
        let mut daemon = Self::new(toml);
        daemon.restart().await;
        daemon
    }

    /// A daemon that has not been started yet.
    pub(crate) fn new(toml: &str) -> Self {
        let mut daemon = Self { folder: TempDir::new().unwrap(), variables: BTreeMap::new(), child: None };
        fs::write(daemon.path("crossmq.toml"), toml).unwrap();
        for protocol in ["AMQP", "MQTT", "STOMP", "HTTP"] {
            daemon.set(&format!("CROSSMQ_{protocol}__LISTEN"), "127.0.0.1:0");
        }
        daemon
    }

    /// Sets an environment variable for later starts.
    pub(crate) fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    /// A path in the daemon's working directory. Its data is in `data`.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Starts the daemon, which must not be running, and waits until it is ready. Its ports are new ones.
    pub(crate) async fn restart(&mut self) {
        self.restart_with(&[]).await;
    }

    pub(crate) async fn restart_with(&mut self, arguments: &[&str]) {
        assert!(self.child.is_none(), "stop or kill the daemon first");
        let log = File::create(self.path("log")).unwrap();
        self.child = Some(self.command(arguments).stderr(log).spawn().unwrap());
        until(async || {
            assert_eq!(self.exit_status(), None, "the daemon did not start");
            self.log().contains(" is ready")
        })
        .await;
    }

    /// Runs the binary to its end, with this daemon's settings. Gives what it printed: `Ok` if it succeeded.
    pub(crate) async fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let mut run = Self::new("");
        let log = File::create(run.path("log")).unwrap();
        run.child =
            Some(self.command(arguments).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        if run.wait().await.success() { Ok(run.log()) } else { Err(run.log()) }
    }

    /// Sends SIGTERM, and checks that the daemon ends well.
    pub(crate) async fn stop(&mut self) {
        assert!(self.signal(Signal::TERM).await.success());
    }

    /// Sends SIGKILL.
    pub(crate) async fn kill(&mut self) {
        self.signal(Signal::KILL).await;
    }

    /// Sends a signal that ends the daemon, and waits for that.
    pub(crate) async fn signal(&mut self, signal: Signal) -> ExitStatus {
        assert_eq!(self.exit_status(), None, "the daemon had already ended");
        kill_process(self.pid(), signal).unwrap();
        self.wait().await
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(self.child.as_ref().unwrap())
    }

    /// The log since the last start.
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("log")).unwrap_or_default()).into_owned()
    }

    pub(crate) async fn wait_for_log(&self, text: &str) {
        until(async || self.log().contains(text)).await;
    }

    /// Where the log says that it listens for "AMQP", "MQTT", "STOMP" or "HTTP".
    pub(crate) fn addresses(&self, protocol: &str) -> Vec<SocketAddr> {
        let (log, words) = (self.log(), format!("listening for {protocol} on "));
        log.split(&words)
            .skip(1)
            .map(|rest| rest.split(['"', '\n']).next().unwrap().parse().unwrap())
            .collect()
    }

    pub(crate) fn address(&self, protocol: &str) -> SocketAddr {
        *self.addresses(protocol).first().unwrap_or_else(|| panic!("nothing listens for {protocol}"))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_crossmq"));
        command.current_dir(&self.folder).args(["--config", "crossmq.toml"]).args(arguments);
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CROSSMQ_"))
        {
            command.env_remove(name);
        }
        command.envs(&self.variables);
        command
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.as_mut().unwrap().try_wait().unwrap()
    }

    async fn wait(&mut self) -> ExitStatus {
        until(async || self.exit_status().is_some()).await;
        assert!(!self.log().contains("panicked"), "the daemon panicked");
        self.child.take().unwrap().wait().unwrap()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
        let log = self.log();
        if std::thread::panicking() {
            eprintln!("--- the daemon's log ---\n{log}");
        } else {
            // The daemon outlives a panic in one connection, so a test might not notice it otherwise.
            assert!(!log.contains("panicked"), "the daemon panicked:\n{log}");
        }
    }
}
