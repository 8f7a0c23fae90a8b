//! Two correct QoS 2 clients, while connections break and the broker crashes at random moments.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::fixture::{Device, LASTING, World, connect_v5};
use super::{packet, text};

const MESSAGES: u8 = 12;
/// So few that each is soon used again.
const PACKET_IDS: u8 = 2;

/// Both roles' state, which outlasts their connections.
#[derive(Default)]
struct Clients {
    next_message: u8,
    /// By packet id: the message, or `None` once it is being released.
    sending: BTreeMap<u8, Option<u8>>,
    unreleased: BTreeSet<[u8; 2]>,
    received: Vec<u8>,
}

impl Clients {
    fn send(device: &mut Device, id: u8, message: Option<u8>) {
        device.send(
            &message.map_or(format!("62 00{id:02X}"), |n| format!("34 0001 't' 00{id:02X} 00 {n:02X}")),
        );
    }

    fn connect(&self, world: &World, name: &str) -> Device {
        let mut device = world.socket();
        device.send(&connect_v5(name, 0, LASTING, ""));
        if name == "publisher" {
            self.sending.iter().for_each(|(id, message)| Self::send(&mut device, *id, *message));
        }
        device
    }

    fn publish(&mut self, device: &mut Device) {
        if let Some(id) =
            (1..=PACKET_IDS).find(|id| !self.sending.contains_key(id) && self.next_message < MESSAGES)
        {
            self.sending.insert(id, Some(self.next_message));
            Self::send(device, id, Some(self.next_message));
            self.next_message += 1;
        }
    }

    /// Handles one packet, whose answer may get lost with the connection.
    fn read(&mut self, device: &mut Device, answer_arrives: bool) {
        let answer = match device.next().unwrap_or_default()[..] {
            [] | [0x20, _, 1, 0, ..] => return,
            [0x50, 2, 0, id] => {
                self.sending.insert(id, None);
                vec![0x62, 2, 0, id]
            }
            [0x70, 2, 0, id] => return assert_eq!(self.sending.remove(&id), Some(None)),
            [0x34 | 0x3C, .., high, low, 0, message] => {
                self.received.extend(self.unreleased.insert([high, low]).then_some(message));
                vec![0x50, 2, high, low]
            }
            [0x62, 2, high, low] => {
                self.unreleased.remove(&[high, low]);
                vec![0x70, 2, high, low]
            }
            ref other => panic!("unexpected packet {other:02X?}"),
        };
        if answer_arrives {
            device.send_bytes(&answer);
        }
    }
}

fn received_after(filter: &str, steps: &[u8]) -> Vec<u8> {
    const NAMES: [&str; 2] = ["publisher", "subscriber"];
    let (mut world, mut clients) = (World::new(), Clients::default());
    drop(world.lasting(NAMES[0]));
    assert_eq!(
        world.lasting(NAMES[1]).send(&format!("82 0001 00 {} 02", text(filter))).next(),
        Some(packet("90 0001 00 02"))
    );
    let mut synced = world.storage.reopen();
    world.storage.hold_syncs();
    let mut devices = NAMES.map(|name| Some(clients.connect(&world, name)));
    let calm = [0, 2, 3, 10].into_iter().cycle().take(usize::from(MESSAGES) * 24);
    for step in steps.iter().copied().chain(calm) {
        let side = usize::from(step % 2);
        match step {
            0 | 1 => clients.publish(devices[0].as_mut().unwrap()),
            2..=9 => clients.read(devices[side].as_mut().unwrap(), true),
            10..=13 => {
                synced = world.storage.reopen();
                world.storage.finish_syncs(Ok(()));
                world.storage.hold_syncs();
            }
            14 | 15 => {
                clients.read(&mut devices[side].take().unwrap(), false);
                devices[side] = Some(clients.connect(&world, NAMES[side]));
            }
            _ => {
                devices.iter_mut().flatten().for_each(|device| clients.read(device, false));
                // What was not synced is lost, or happens to have reached the disk.
                world = if side == 0 { world.restart_from(synced) } else { world.crash() };
                synced = world.storage.reopen();
                world.storage.hold_syncs();
                devices = NAMES.map(|name| Some(clients.connect(&world, name)));
            }
        }
    }
    assert!(clients.sending.is_empty() && clients.unreleased.is_empty());
    clients.received
}

proptest! {
    #[test]
    fn qos_2_messages_arrive_exactly_once(shared: bool, steps in prop::collection::vec(0..18u8, 0..300)) {
        let mut received = received_after(if shared { "$share/g/t" } else { "t" }, &steps);
        received.sort_unstable();
        prop_assert_eq!(received, Vec::from_iter(0..MESSAGES));
    }
}
