//! Turns the input into the life of a broker: clients that talk and vanish, time, alarms and crashes.

use std::time::Duration;

use crossmq_core::session::Flow;
use crossmq_core::{Limits, MemoryLevel, Pressure, Protocol, Settings};

use crate::client::{self, PROTOCOLS};
use crate::{Choices, World, log, within_memory};

const MAX_STEPS: usize = 200;
const MAX_MEMORY_BYTES: usize = 256 << 20;

/// Half of the connections speak `subject`, and only those send malformed bytes.
pub fn play(input: &[u8], subject: Protocol) {
    log::take_errors();
    within_memory(MAX_MEMORY_BYTES, || {
        let mut choices = Choices::new(input);
        let settings = settings(&mut choices);
        let world = World::start(settings, Default::default(), World::DAWN).unwrap();
        let mut script = Script { choices, subject, world, places: [None; 6], has_mangled: false };
        for _ in 0..MAX_STEPS {
            if script.choices.is_empty() {
                break;
            }
            script.step();
        }
        script.world.relieve();
        script.world.assert_bystanders_work();
        script.world.stop();
    });
    assert_eq!(log::take_errors(), "");
}

/// The defaults, or limits that a short script can reach.
fn settings(choices: &mut Choices<'_>) -> Settings {
    let (bits, mut settings) = (choices.byte(), Settings::default());
    settings.stamp_publisher = bits & 1 != 0;
    if bits & 2 != 0 {
        settings.queue_memory_bytes = 100;
    }
    if bits & 4 != 0 {
        (settings.transient_quota_bytes, settings.subscription_quota_bytes) = (1000, Some(2000));
        settings.unacknowledged_bytes = 1000;
    }
    if bits & 8 != 0 {
        settings.limits = Limits {
            message_bytes: 4000,
            header_bytes: 1000,
            header_depth: 2,
            topic_levels: 4,
            subscriptions: 3,
            retained_messages: 2,
            transactions: 2,
            transaction_bytes: 500,
            ..settings.limits
        };
    }
    settings
}

struct Script<'a> {
    choices: Choices<'a>,
    subject: Protocol,
    world: World,
    /// For each client, its latest connection among the world's.
    places: [Option<usize>; 6],
    has_mangled: bool,
}

impl Script<'_> {
    fn step(&mut self) {
        let choice = usize::from(self.choices.byte());
        let (action, client) = (choice / 6, choice % 6);
        let (now, world) = (self.world.now(), &mut self.world);
        let link = self.places[client].map(|at| &mut world.links[at]);
        match (action, link) {
            (30, Some(link)) => link.hang_up(),
            (31, Some(link)) => link.shut_down(),
            (32, Some(link)) => link.set_reading(self.choices.one_in(2)),
            (33..=35, _) => world.pass(Duration::from_millis([1, 20, 300, 1100, 61_000, 2_000_000][client])),
            (36, _) => world.storage.hold_syncs(),
            (37, _) => world.is_disk_busy = true,
            (38, _) => {
                let memory = [MemoryLevel::Ample, MemoryLevel::Tight, MemoryLevel::Alarm][client % 3];
                world.broker.set_pressure(Pressure { memory, disk_alarm: client >= 3 }, now);
            }
            (39 | 40, _) => world.relieve(),
            (41, _) => self.crash(),
            (26..=29, _) => self.talk(client, true),
            _ => self.talk(client, false),
        }
        // Otherwise the next step finds this one's work half done.
        if action % 4 != 3 {
            self.world.settle();
        }
    }

    /// The client connects if it has to, and says a few things.
    fn talk(&mut self, client: usize, mangles: bool) {
        let protocol = client.checked_sub(3).map_or(self.subject, |other| PROTOCOLS[other]);
        let mangles = mangles && protocol == self.subject;
        let links = &self.world.links;
        let open = self.places[client].filter(|&at| links[at].flow() != Flow::Close);
        let (at, mut bytes) = open.map_or_else(|| self.connect(protocol, mangles), |at| (at, Vec::new()));
        self.places[client] = Some(at);
        let manner = usize::from(self.choices.byte());
        for _ in 0..[1, 1, 2, 5][manner % 4] {
            self.world.links[at].client.say(&mut self.choices, &mut bytes);
        }
        if mangles {
            self.choices.mangle(&mut bytes);
            self.has_mangled = true;
        }
        if self.has_mangled {
            self.world.all_links().for_each(|link| link.client.expect_anything_from(self.subject));
        }
        let piece_bytes = if manner < 192 { usize::MAX } else { (manner - 188) / 4 };
        self.world.links[at].send(&bytes, piece_bytes);
    }

    fn connect(&mut self, protocol: Protocol, mangles: bool) -> (usize, Vec<u8>) {
        let mut client = client::new(protocol);
        let login = client.log_in(&mut self.choices);
        if mangles {
            // It cannot hold the broker to terms that may not arrive as they were meant.
            client = client::new(protocol);
        }
        self.world.links.push(self.world.accept(protocol, client));
        (self.world.links.len() - 1, login)
    }

    fn crash(&mut self) {
        let World { broker, storage, .. } = &self.world;
        let next = World::start(broker.settings().clone(), storage.reopen(), self.world.now());
        let mut next = next.expect("a broker can read what it has stored");
        if self.has_mangled {
            next.all_links().for_each(|link| link.client.expect_anything_from(self.subject));
        }
        std::mem::replace(&mut self.world, next).stop();
        self.places.fill(None);
    }
}
