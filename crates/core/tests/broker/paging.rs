//! A queue behaves the same whether its messages are in memory or on disk.

use std::collections::{BTreeMap, BTreeSet};

use crossmq_core::*;
use proptest::prelude::*;

use crate::fixture::*;

#[derive(Clone, Debug)]
enum Step {
    Publish { count: u32, persistent: bool },
    Get,
    Settle { pick: usize, requeue: bool },
    Consume,
    FinishReads,
    Squeeze,
    Purge,
    Restart,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => (1..12u32, any::<bool>()).prop_map(|(count, persistent)| Step::Publish { count, persistent }),
        8 => Just(Step::Get),
        6 => (any::<usize>(), any::<bool>()).prop_map(|(pick, requeue)| Step::Settle { pick, requeue }),
        1 => Just(Step::Consume),
        2 => Just(Step::FinishReads),
        3 => Just(Step::Squeeze),
        1 => Just(Step::Purge),
        1 => Just(Step::Restart),
    ]
}

/// Messages are numbered in order of publication.
#[derive(Default)]
struct Model {
    published: u32,
    waiting: BTreeSet<u32>,
    held: BTreeMap<u32, DeliveryTag>,
    persistent: BTreeSet<u32>,
}

impl Model {
    fn hand_out(&mut self, got: Option<Got>) {
        assert_eq!(got.as_ref().map(|got| got.body.trim().parse().unwrap()), self.waiting.first().copied());
        self.held.extend(self.waiting.pop_first().zip(got.map(|got| got.tag)));
    }

    fn take(&mut self, step: Step, f: &mut Fixture) {
        let queue = f.client.queue("q").unwrap();
        match step {
            Step::Publish { count, persistent } => {
                for number in self.published..self.published + count {
                    f.send(Draft { persistent, ..draft("", "q", &format!("{number:4000}")) });
                    self.waiting.insert(number);
                    self.persistent.extend(persistent.then_some(number));
                }
                self.published += count;
            }
            Step::Get => self.hand_out(f.get("q", AckMode::Always)),
            Step::Settle { pick, requeue } => {
                let Some((&number, &tag)) = self.held.iter().nth(pick % self.held.len().max(1)) else {
                    return;
                };
                f.settle(tag, if requeue { Verdict::Requeue } else { Verdict::Ack });
                self.held.remove(&number);
                self.waiting.extend(requeue.then_some(number));
            }
            Step::Consume => {
                let consumer = f.consume(&queue, AckMode::Always, 5);
                f.deliveries().into_iter().for_each(|got| self.hand_out(Some(got)));
                f.client.cancel(consumer);
            }
            Step::FinishReads => f.storage.finish_reads(),
            Step::Squeeze => {
                for memory in [MemoryLevel::Tight, MemoryLevel::Ample] {
                    f.set_memory(memory);
                }
            }
            Step::Purge => {
                assert_eq!(f.client.purge(&queue).unwrap(), std::mem::take(&mut self.waiting).len() as u64)
            }
            Step::Restart => {
                *f = f.restart();
                self.waiting.extend(std::mem::take(&mut self.held).into_keys());
                self.waiting.retain(|number| self.persistent.contains(number));
            }
        }
    }
}

proptest! {
    #[test]
    fn paged_queue_agrees_with_a_plain_one(steps in prop::collection::vec(step(), 1..80)) {
        let mut f = Fixture::with(Settings { queue_memory_bytes: 40_000, ..Settings::default() });
        f.queue("q", &[]);
        let mut model = Model::default();
        for step in steps {
            model.take(step, &mut f);
            let QueueCounts { ready, ready_bytes, unacknowledged, .. } = f.client.queue("q").unwrap().counts();
            prop_assert_eq!((ready, unacknowledged), (model.waiting.len() as u64, model.held.len() as u64));
            prop_assert_eq!(ready_bytes, 4000 * ready);
        }
        while !model.waiting.is_empty() {
            model.hand_out(f.get("q", AckMode::Always));
        }
    }
}

#[test]
fn long_queue_reads_its_messages_back_from_the_storage() {
    let mut f = Fixture::with(Settings { queue_memory_bytes: 100, ..Settings::default() });
    let queue = f.queue("q", &[]);
    (0..50).for_each(|number| f.send(draft("", "q", &number.to_string())));
    f.consume(&queue, AckMode::Never, 0);
    let at_once = std::iter::from_fn(|| f.client.next_delivery().map(drop)).count();
    assert_eq!((at_once, f.deliveries().len()), (1, 49));
}

/// The bodies that a new consumer gets without a read.
fn resident(f: &mut Fixture, queue: &QueueHandle) -> Vec<String> {
    f.consume(queue, AckMode::Never, 0);
    std::iter::from_fn(|| f.client.next_delivery().map(|delivery| Got::from(delivery).body)).collect()
}

#[test]
fn what_a_lost_consumer_held_is_paged_out() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    f.fill("q", &["1", "2", "3"]);
    f.consume(&queue, AckMode::Always, 0);
    assert_eq!(f.deliveries().len(), 3);
    f.client.close_channel(f.channel);
    f.channel = f.client.open_channel();
    f.set_memory(MemoryLevel::Tight);
    assert_eq!(resident(&mut f, &queue), ["1"]);
    let rest = f.deliveries();
    assert_eq!((bodies(&rest), rest.iter().all(|got| got.redelivered)), (vec!["2", "3"], true));
}

#[test]
fn read_does_not_bring_back_a_message_whose_removal_is_under_way() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    f.fill("q", &["1", "2", "3", "4"]);
    (0..2).for_each(|_| drop(f.get("q", AckMode::Always)));
    let mut other = connect(&f.broker);
    let channel = other.open_channel();
    assert!(other.get(channel, &queue, AckMode::Never).is_ready());
    f.client.settle(f.channel, Selection::All, Verdict::Requeue).unwrap();
    f.client.flush();
    f.set_memory(MemoryLevel::Tight);
    assert_eq!(f.drain("q"), ["1", "2", "4"]);
}

#[test]
fn consumer_that_does_not_read_takes_little_from_the_disk_during_an_alarm() {
    let mut f = Fixture::new();
    f.queue("q", &[]);
    f.fill("q", &vec![&*"x".repeat(1000); 3000]);
    let mut f = f.restart();
    f.set_memory(MemoryLevel::Alarm);
    let queue = f.client.queue("q").unwrap();
    f.consume(&queue, AckMode::Never, 0);
    f.storage.finish_reads();
    let in_memory = std::iter::from_fn(|| f.client.next_delivery().map(drop)).count();
    assert!((1..=50).contains(&in_memory), "{in_memory}");
    assert_eq!(in_memory + f.deliveries().len(), 3000);
}

/// A queue whose one message of 1000 bytes has been through tight memory.
fn squeezed(arguments: Pairs<'_>) -> (Fixture, QueueHandle) {
    let mut f = Fixture::new();
    let queue = f.queue("q", arguments);
    f.fill("q", &[&"x".repeat(1000)]);
    f.client.flush();
    f.set_memory(MemoryLevel::Tight);
    (f, queue)
}

#[test]
fn stored_head_of_an_idle_queue_stays_on_disk_while_more_arrives() {
    let (mut f, queue) = squeezed(&[]);
    f.fill("q", &["next"]);
    f.wait(1);
    assert!(resident(&mut f, &queue).is_empty());
    assert_eq!(f.deliveries().iter().map(|got| got.body.len()).collect::<Vec<_>>(), [1000, 4]);
}

#[test]
fn head_on_disk_expires_in_time() {
    let (mut f, queue) = squeezed(&[("x-message-ttl", Value::I8(100))]);
    for (millis, ready) in [(99, 1), (1, 0)] {
        f.wait(millis);
        assert_eq!(queue.counts().ready, ready);
    }
}

#[test]
fn head_on_disk_is_dropped_over_a_limit() {
    let (mut f, queue) = squeezed(&[("x-max-length", Value::I8(1))]);
    f.fill("q", &["next"]);
    f.wait(1);
    assert_eq!(queue.counts().ready_bytes, 4);
}

#[test]
fn retained_messages_are_paged_out_only_if_they_are_asked_for_again() {
    for (subscribes, all_in_memory) in [(1, true), (3, false)] {
        let mut f = Fixture::with(Settings { queue_memory_bytes: 1000, ..Settings::default() });
        (0..100).for_each(|n| f.send(Draft { retain: true, ..draft("amq.topic", &n.to_string(), "body") }));
        let queue = f.subscription("amq.s");
        (0..subscribes).for_each(|_| f.subscribe(&queue, "#", BindingOptions::default()));
        f.consume(&queue, AckMode::Never, 0);
        let without_reads = std::iter::from_fn(|| f.client.next_delivery().map(drop)).count();
        assert_eq!(without_reads == 100 * subscribes, all_in_memory);
        assert_eq!(without_reads + f.deliveries().len(), 100 * subscribes);
    }
}

#[test]
fn lanes_with_large_messages_do_not_push_each_other_out_for_ever() {
    let (rested, has_rested) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut f = Fixture::new();
        let queue = f.queue("q", &[("x-max-priority", Value::I8(1))]);
        f.consume(&queue, AckMode::Always, 1);
        let large = "x".repeat(f.broker.settings().limits.message_bytes);
        for (priority, body) in
            [(0, "held"), (0, "a"), (1, "b"), (0, &large), (1, &large), (0, "c"), (1, "d")]
        {
            let properties = PropertiesBuf::from_iter([Property::Priority(priority)]);
            f.send(Draft { properties: properties.as_properties(), ..persistent("q", body) });
            f.client.flush();
        }
        f.storage.finish_reads();
        rested.send(f.drain("q").iter().map(String::len).sum::<usize>() - 2 * large.len()).unwrap();
    });
    assert_eq!(has_rested.recv_timeout(std::time::Duration::from_secs(30)), Ok(4));
}

#[test]
fn retained_messages_that_were_delivered_leave_no_room_for_others() {
    let mut f = Fixture::with(Settings { queue_memory_bytes: 1000, ..Settings::default() });
    (0..100).for_each(|n| f.send(Draft { retain: true, ..draft("amq.topic", &n.to_string(), "body") }));
    let queue = f.subscription("amq.s");
    f.subscribe(&queue, "#", BindingOptions::default());
    f.consume(&queue, AckMode::Always, 99);
    assert_eq!(f.deliveries().len(), 99);
    f.send_keys("amq.topic", &["live"; 50]);
    f.client.flush();
    f.client.settle(f.channel, Selection::All, Verdict::Ack).unwrap();
    f.client.flush();
    let without_reads = std::iter::from_fn(|| f.client.next_delivery().map(drop)).count();
    assert!(without_reads < 25, "{without_reads} were in memory");
    assert_eq!(without_reads + f.deliveries().len(), 51);
}
