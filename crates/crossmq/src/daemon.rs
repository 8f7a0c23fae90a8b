//! Starts the parts of a daemon in order, and stops them in reverse.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::Result;
use crossmq_admin::Admin;
use crossmq_amqp::Amqp;
use crossmq_core::session::Adapter;
use crossmq_core::{Broker, Settings, Timestamp};
use crossmq_mqtt::Mqtt;
use crossmq_net::{Port, Roster, Timer};
use crossmq_stomp::Stomp;
use crossmq_store::{Options, Store};
use rustix::process::{Resource, getrlimit};
use tokio::task::{JoinSet, spawn_blocking};
use tracing::info;

use crate::Config;
use crate::access::{self, Access};
use crate::keys::Keys;
use crate::listen::{self, Ports};
use crate::management::{Machine, Seen, node_name};
use crate::monitor::Monitor;

/// Descriptors that clients may not take, so that the store and the health check always find one.
const RESERVED_FILES: u64 = 128;
const MQTT_TICK: Duration = Duration::from_millis(100);

/// A running broker with its listeners.
pub struct Daemon {
    addresses: Vec<(String, SocketAddr)>,
    keys: Keys,
    listeners: JoinSet<()>,
    roster: Arc<Roster>,
    clocks: JoinSet<()>,
    monitor: Monitor,
    store: Arc<Store>,
    broker: Broker,
    passwords: Arc<crossmq_auth::Passwords>,
}

impl Daemon {
    /// Returns when clients are being served. Its tasks run on the current tokio runtime.
    pub async fn start(config: Config) -> Result<Self> {
        // Ports first: a busy one is reported before a long recovery, during which clients can queue up.
        let roster = Roster::new(connection_limit(config.resources.max_connections));
        let keys = Keys::read(&config)?;
        let [amqp, mqtt, stomp, http] = listen::open(&config, &keys, &roster)?;

        let passwords = access::passwords()?;
        let access = Access::read(&config, passwords.clone())?;
        let (data_dir, definitions) = (config.data_dir.clone(), config.http.settings.load_definitions);
        let (store, broker) =
            spawn_blocking(move || recover(&data_dir, config.broker, access, &definitions)).await??;

        let mut daemon = Self {
            addresses: Vec::new(),
            listeners: JoinSet::new(),
            keys,
            roster,
            clocks: JoinSet::new(),
            monitor: Monitor::start(&config.resources, config.data_dir, broker.clone())?,
            store: store.clone(),
            broker: broker.clone(),
            passwords,
        };
        daemon.clocks.spawn(run_timers(broker.clone()));
        // Even with MQTT switched off, its stored sessions are to expire and their wills to be published.
        let mqtt_adapter = Arc::new(Mqtt::new(broker.clone(), config.mqtt.settings, Timestamp::now()));
        daemon.clocks.spawn(run_mqtt_timers(mqtt_adapter.clone()));

        daemon.serve(amqp, Arc::new(Amqp::new(broker.clone(), config.amqp.settings)))?;
        daemon.serve(mqtt, mqtt_adapter.clone())?;
        let stomp_adapter = Stomp::new(broker.clone(), config.stomp.settings);
        daemon.serve(stomp, Arc::new(stomp_adapter.clone()))?;
        let own_addresses = http.iter().filter_map(|(name, port)| Some((name.clone(), port.address().ok()?)));
        let admin = Arc::new(Admin {
            broker,
            host: Box::new(Machine { store, gauge: daemon.monitor.gauge.clone() }),
            node_name: node_name(),
            started_at: Timestamp::now(),
            listeners: daemon.addresses.iter().cloned().chain(own_addresses).collect(),
            census: Default::default(),
            mqtt_sessions: Box::new(Seen(Mqtt::clone(&mqtt_adapter))),
            mqtt_topics: Box::new(Seen(Mqtt::clone(&mqtt_adapter))),
            stomp_destinations: Box::new(Seen(stomp_adapter)),
        });
        if let Some(interval) = config.monitoring.sys_interval {
            daemon.clocks.spawn(crossmq_admin::publish_sys_topics(admin.clone(), interval));
        }
        daemon.listen(http, |port| crossmq_admin::serve(port, admin.clone()))?;
        Ok(daemon)
    }

    /// Each port's name, such as "MQTT" or "MQTT+WSS", with its address.
    pub fn addresses(&self) -> &[(String, SocketAddr)] {
        &self.addresses
    }

    /// Takes the users, vhosts, limits and certificates of `config`. If it fails, nothing has changed.
    pub async fn reload(&self, config: Config) -> Result<()> {
        let (broker, passwords, keys) = (self.broker.clone(), self.passwords.clone(), self.keys.clone());
        spawn_blocking(move || {
            let renew_certificates = keys.renewal(&config)?;
            Access::read(&config, passwords)?.apply(&broker)?;
            renew_certificates();
            Ok(())
        })
        .await?
    }

    /// Says goodbye to every client, syncs what is left and unlocks the data folder.
    pub async fn stop(mut self) -> Result<()> {
        self.listeners.shutdown().await;
        self.roster.stop().await;
        self.clocks.shutdown().await;
        drop(self.monitor);
        Ok(spawn_blocking(move || self.store.close()).await??)
    }

    fn serve(&mut self, ports: Ports, adapter: Arc<impl Adapter>) -> Result<()> {
        self.listen(ports, |port| port.serve(adapter.clone()))
    }

    fn listen<F>(&mut self, ports: Ports, serve: impl Fn(Port) -> F) -> Result<()>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        for (name, port) in ports {
            let address = port.address()?;
            info!("listening for {name} on {address}");
            self.addresses.push((name, address));
            self.listeners.spawn(serve(port));
        }
        Ok(())
    }
}

/// The broker as it was stored, with what the configuration declares on top.
fn recover(
    data_dir: &Path,
    settings: Settings,
    access: Access,
    definitions: &Path,
) -> Result<(Arc<Store>, Broker)> {
    let (store, recovered) = Store::open(data_dir, Options::default())?;
    let store = Arc::new(store);
    let broker = Broker::new(settings, store.clone(), recovered, Timestamp::now())?;
    access.apply(&broker)?;
    if !definitions.as_os_str().is_empty() {
        crossmq_admin::import_file(&broker, definitions).map_err(anyhow::Error::msg)?;
    }
    Ok((store, broker))
}

fn connection_limit(wanted: u32) -> usize {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let room = files - RESERVED_FILES.min(files / 2);
    if room < wanted.into() {
        info!("the open-file limit of {files} leaves room for {room} connections");
    }
    room.min(wanted.into()) as usize
}

async fn run_timers(broker: Broker) {
    let mut timer = pin!(Timer::default());
    poll_fn(|cx| {
        let now = Timestamp::now();
        timer.as_mut().wake_by(broker.tick(now, cx.waker()), now, cx);
        Poll::Pending
    })
    .await
}

async fn run_mqtt_timers(mqtt: Arc<Mqtt>) {
    loop {
        mqtt.tick(Timestamp::now());
        tokio::time::sleep(MQTT_TICK).await;
    }
}
