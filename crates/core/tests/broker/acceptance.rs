//! When a publisher hears that its message was accepted.

use std::task::Waker;

use crossmq_core::storage::StorageError;
use crossmq_core::*;

use crate::fixture::*;

fn accepted(client: &mut Client) -> Vec<u64> {
    let routed = |event| match event {
        Event::Accepted { token, outcome: Outcome::Routed } => token,
        other => panic!("{other:?}"),
    };
    std::iter::from_fn(|| client.next_event()).map(routed).collect()
}

#[test]
fn only_stored_messages_wait_for_the_sync_unless_order_is_asked_for() {
    for (ordered, before, after) in [(false, &[2][..], &[1][..]), (true, &[], &[1, 2])] {
        let mut f = Fixture::new();
        f.queue("q", &[]);
        let (user, info) = (f.broker.user("guest").unwrap(), ClientInfo { ordered, ..Default::default() });
        let mut client = f.broker.connect(user, "/", info, Waker::noop().clone()).unwrap();
        f.storage.hold_syncs();
        client.publish(&persistent("q", ""), Some(1)).unwrap();
        client.publish(&draft("", "q", ""), Some(2)).unwrap();
        assert_eq!(accepted(&mut client), before);
        f.storage.finish_syncs(Ok(()));
        assert_eq!(accepted(&mut client), after);
    }
}

#[test]
fn failed_sync_is_never_confirmed() {
    let mut f = Fixture::new();
    f.queue("q", &[]);
    f.storage.hold_syncs();
    f.client.publish(&persistent("q", ""), Some(1)).unwrap();
    f.client.flush();
    f.storage.finish_syncs(Err(StorageError("disk".into())));
    assert!(matches!(f.events()[..], [Event::Accepted { outcome: Outcome::Failed(_), .. }]));
}

#[test]
fn declaration_waits_for_its_sync_even_if_another_client_made_it_and_a_transient_one_never_waits() {
    let mut f = Fixture::new();
    f.storage.hold_syncs();
    f.queue("q", &[]);
    let mut other = connect(&f.broker);
    other.declare_queue("transient", QueueOptions::default()).unwrap();
    assert!(other.poll_synced(Scope::Definitions).is_ready());
    other.declare_queue("q", QueueOptions { durable: true, ..Default::default() }).unwrap();
    assert!(other.poll_synced(Scope::Definitions).is_pending());
}

#[test]
fn memory_alarm_pauses_only_the_publisher_whose_messages_pile_up() {
    let mut f = Fixture::new();
    let (flowing, stuck) = (f.queue("flowing", &[]), f.queue("stuck", &[]));
    f.consume(&flowing, AckMode::Never, 0);
    f.broker.set_pressure(Pressure { memory: MemoryLevel::Alarm, disk_alarm: false }, Timestamp(0));
    f.client.publish(&draft("", "flowing", ""), Some(1)).unwrap();
    assert_eq!(accepted(&mut f.client), [1]);
    f.client.publish(&draft("", "stuck", ""), Some(2)).unwrap();
    assert!(matches!(f.events()[..], [Event::Blocked("low on memory")]));
    assert!(!f.client.must_hold_publishes());
    f.send(draft("", "stuck", &"x".repeat(1 << 20)));
    assert!(f.client.must_hold_publishes());
    f.client.purge(&stuck).unwrap();
    assert!(matches!(f.events()[..], [Event::Accepted { token: 2, .. }, Event::Unblocked]));
}

#[test]
fn disk_alarm_pauses_only_the_publisher_whose_messages_are_stored() {
    let mut f = Fixture::new();
    f.queue("q", &[]);
    f.broker.set_pressure(Pressure { disk_alarm: true, ..Default::default() }, Timestamp(0));
    f.send(draft("", "q", ""));
    assert!(f.events().is_empty());
    f.fill("q", &[""]);
    assert!(matches!(f.events()[..], [Event::Blocked("low on disk")]));
    f.broker.set_pressure(Pressure::default(), Timestamp(0));
    assert!(matches!(f.events()[..], [Event::Unblocked]));
}

#[test]
fn stamps_cannot_be_forged() {
    let mut f = Fixture::with(Settings { stamp_publisher: true, ..Settings::default() });
    f.queue("q", &[]);
    f.send_with(
        draft("", "q", ""),
        &[("x-publisher-login", Value::text("root")), ("x-publisher-client-id", Value::text("c"))],
    );
    let message = f.get("q", AckMode::Never).unwrap().message;
    assert_eq!(
        message.properties().headers().collect::<Vec<_>>(),
        [(&b"x-publisher-login"[..], Value::text("guest"))]
    );
}

#[test]
fn disk_alarm_pauses_a_publisher_whose_messages_are_stored_as_dead_letters() {
    let mut f = Fixture::new();
    let dead = f.queue("dead", &[]);
    f.bind("amq.fanout", &dead, "", &[]);
    let arguments =
        table(&[("x-message-ttl", Value::I8(0)), ("x-dead-letter-exchange", Value::text("amq.fanout"))]);
    f.client.declare_queue("q", QueueOptions { arguments, ..Default::default() }).unwrap();
    f.broker.set_pressure(Pressure { disk_alarm: true, ..Default::default() }, Timestamp(0));
    f.fill("q", &[""]);
    assert!(matches!(f.events()[..], [Event::Blocked("low on disk")]));
}

#[test]
fn large_transaction_grows_no_further_during_a_memory_alarm() {
    let limits = Limits { message_bytes: 1000, ..Limits::default() };
    let mut f = Fixture::with(Settings { limits, ..Settings::default() });
    f.set_memory(MemoryLevel::Alarm);
    let (mut transaction, body) = (Transaction::default(), "x".repeat(600));
    let added = [(); 3].map(|()| f.client.publish_in(&mut transaction, &draft("", "q", &body), None).is_ok());
    assert_eq!(added, [true, true, false]);
}

#[test]
fn subscription_that_is_behind_gets_no_more_retained_messages_during_an_alarm() {
    let mut f = Fixture::new();
    (0..10_000).for_each(|key| f.send(Draft { retain: true, ..draft("amq.topic", &key.to_string(), "x") }));
    let queue = f.subscription("amq.s");
    f.set_memory(MemoryLevel::Alarm);
    let subscribed = ["#", "*", "nothing"].map(|key| {
        let (target, options) = (BindTarget::Queue(&queue), BindingOptions::default());
        f.client.bind("amq.topic", target, key.as_bytes(), Table::EMPTY, options, Retained::Always).is_ok()
    });
    assert_eq!((subscribed, queue.counts().ready), ([true, false, true], 10_000));
}

#[test]
fn paused_client_is_not_timed_out_as_a_consumer() {
    let mut f = Fixture::new();
    f.queue("q", &[("x-consumer-timeout", Value::I8(100))]);
    f.broker.set_pressure(Pressure { disk_alarm: true, ..Default::default() }, Timestamp(0));
    f.fill("q", &[""]);
    f.get("q", AckMode::Always).unwrap();
    f.wait(100);
    assert!(matches!(f.events()[..], [Event::Blocked(_)]));
}
