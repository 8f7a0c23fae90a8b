//! How a queue shares its messages out, and takes them back.

use crossmq_core::*;

use crate::fixture::*;

fn of(got: &[Got], consumer: ConsumerId) -> Vec<&str> {
    got.iter().filter(|got| got.consumer == consumer).map(|got| got.body.as_str()).collect()
}

#[test]
fn consumers_take_turns_within_one_batch() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    let (a, b) = (f.consume(&queue, AckMode::Never, 0), f.consume(&queue, AckMode::Never, 0));
    f.fill("q", &["1", "2", "3", "4", "5"]);
    let got = f.deliveries();
    assert_eq!((of(&got, a), of(&got, b)), (vec!["1", "3", "5"], vec!["2", "4"]));
}

#[test]
fn prefetch_holds_deliveries_back_until_an_ack() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    f.fill("q", &["1", "2", "3", "4", "5"]);
    f.consume(&queue, AckMode::Always, 2);
    let got = f.deliveries();
    assert_eq!(bodies(&got), ["1", "2"]);
    f.client.settle(f.channel, Selection::UpTo(got[1].tag), Verdict::Ack).unwrap();
    assert_eq!(bodies(&f.deliveries()), ["3", "4"]);
    assert_eq!(
        f.client.settle(f.channel, Selection::One(got[0].tag), Verdict::Ack),
        Err(Error::UnknownTag(1))
    );
}

#[test]
fn channel_prefetch_is_shared_between_queues() {
    let mut f = Fixture::new();
    f.client.set_channel_prefetch(f.channel, 1);
    for name in ["a", "b"] {
        let queue = f.queue(name, &[]);
        f.fill(name, &[name]);
        f.consume(&queue, AckMode::Always, 0);
    }
    let got = f.deliveries();
    assert_eq!(bodies(&got), ["a"]);
    f.settle(got[0].tag, Verdict::Ack);
    assert_eq!(bodies(&f.deliveries()), ["b"]);
}

#[test]
fn requeued_messages_return_to_their_places() {
    let mut f = Fixture::new();
    f.queue("q", &[]);
    f.fill("q", &["1", "2", "3", "4"]);
    let tags: Vec<_> = (0..3).map(|_| f.get("q", AckMode::Always).unwrap().tag).collect();
    for index in [2, 0] {
        f.settle(tags[index], Verdict::Requeue);
        f.client.flush();
    }
    f.settle(tags[1], Verdict::Requeue);
    let got: Vec<_> =
        std::iter::from_fn(|| f.get("q", AckMode::Never)).map(|got| (got.body, got.redelivered)).collect();
    assert_eq!(got, [("1".into(), true), ("2".into(), true), ("3".into(), true), ("4".into(), false)]);
}

#[test]
fn lost_consumer_returns_its_messages_in_order_and_only_sent_ones_are_redelivered() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    f.fill("q", &["1", "2", "3"]);
    f.client.flush();
    let mut lost = connect(&f.broker);
    let channel = lost.open_channel();
    lost.consume(channel, &queue, ConsumeOptions { ack: AckMode::Always, ..Default::default() }).unwrap();
    assert!(lost.next_delivery().is_some());
    f.consume(&queue, AckMode::Never, 0);
    drop(lost);
    let got = f.deliveries();
    assert_eq!(bodies(&got), ["1", "2", "3"]);
    assert_eq!(got.iter().map(|got| got.redelivered).collect::<Vec<_>>(), [true, false, false]);
    assert_eq!(queue.counts(), QueueCounts { consumers: 1, ..Default::default() });
}

#[test]
fn higher_priority_consumer_is_served_until_it_is_full() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    let low = f.consume(&queue, AckMode::Never, 0);
    let arguments = table(&[("x-priority", Value::I8(5))]);
    let options = ConsumeOptions {
        ack: AckMode::Always,
        prefetch: 2,
        exclusive: false,
        arguments: arguments.as_table(),
    };
    let high = f.client.consume(f.channel, &queue, options).unwrap();
    f.fill("q", &["1", "2", "3"]);
    let got = f.deliveries();
    assert_eq!((of(&got, high), of(&got, low)), (vec!["1", "2"], vec!["3"]));
}

#[test]
fn single_active_consumer_hands_over_when_it_leaves() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[("x-single-active-consumer", Value::Bool(true))]);
    let (first, second) = (f.consume(&queue, AckMode::Never, 0), f.consume(&queue, AckMode::Never, 0));
    f.fill("q", &["1", "2"]);
    assert_eq!(of(&f.deliveries(), first), ["1", "2"]);
    f.client.cancel(first);
    f.fill("q", &["3"]);
    assert_eq!(of(&f.deliveries(), second), ["3"]);
}

#[test]
fn deleting_a_queue_cancels_its_consumers() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    let consumer = f.consume(&queue, AckMode::Always, 0);
    f.fill("q", &["1"]);
    let got = f.deliveries();
    f.client.delete_queue(&queue, false, false).unwrap();
    assert!(f.deliveries().is_empty());
    assert!(matches!(f.events()[..], [Event::Cancelled(id)] if id == consumer));
    f.settle(got[0].tag, Verdict::Requeue);
    f.client.flush();
}

#[test]
fn exclusive_queue_is_locked_to_its_client_and_goes_with_it() {
    let mut f = Fixture::new();
    let mut owner = connect(&f.broker);
    let queue = owner.declare_queue("", QueueOptions { exclusive: true, ..Default::default() }).unwrap();
    assert!(queue.name().starts_with("amq.gen-"));
    assert!(matches!(f.client.queue(queue.name()), Err(Error::Locked(_))));
    drop(owner);
    assert!(matches!(f.client.queue(queue.name()), Err(Error::NotFound(_))));
}

#[test]
fn auto_delete_queue_goes_with_its_last_consumer() {
    let mut f = Fixture::new();
    let queue =
        f.client.declare_queue("q", QueueOptions { auto_delete: true, ..Default::default() }).unwrap();
    let consumers = [f.consume(&queue, AckMode::Never, 0), f.consume(&queue, AckMode::Never, 0)];
    f.client.cancel(consumers[0]);
    assert!(f.client.queue("q").is_ok());
    f.client.cancel(consumers[1]);
    assert!(f.client.queue("q").is_err());
}

#[test]
fn delivery_that_is_never_settled_times_out() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[("x-consumer-timeout", Value::I32(100))]);
    f.consume(&queue, AckMode::Always, 0);
    f.fill("q", &["1"]);
    f.deliveries();
    assert_eq!(f.client.end_turn(), Timestamp(100));
    f.wait(100);
    assert!(matches!(f.events()[..], [Event::TimedOut { .. }]));
}

#[test]
fn consumer_that_holds_too_much_gets_more_once_it_settles() {
    let mut f = Fixture::with(Settings { unacknowledged_bytes: 10, ..Settings::default() });
    let queue = f.queue("q", &[]);
    f.consume(&queue, AckMode::Always, 0);
    f.fill("q", &["1"]);
    let first = f.deliveries();
    f.fill("q", &["2"]);
    assert!(f.deliveries().is_empty());
    f.settle(first[0].tag, Verdict::Ack);
    assert_eq!(bodies(&f.deliveries()), ["2"]);
}

#[test]
fn transaction_takes_effect_at_its_commit_or_never() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    f.fill("q", &["old"]);
    let tag = f.get("q", AckMode::Always).unwrap().tag;
    let mut transaction = Transaction::default();
    for (commits, ready, unacknowledged) in [(false, 0, 1), (true, 1, 0)] {
        f.client.publish_in(&mut transaction, &persistent("q", "new"), None).unwrap();
        f.client.settle_in(&mut transaction, f.channel, Selection::One(tag), Verdict::Ack).unwrap();
        if commits {
            f.client.commit(&mut transaction)
        } else {
            f.client.rollback(&mut transaction)
        }
        f.client.flush();
        assert_eq!((queue.counts().ready, queue.counts().unacknowledged), (ready, unacknowledged));
    }
}

#[test]
fn consumer_held_up_by_tight_memory_gets_more_once_memory_is_ample() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    f.consume(&queue, AckMode::Always, 0);
    f.fill("q", &[&"x".repeat(5 << 20)]);
    assert_eq!(f.deliveries().len(), 1);
    f.set_memory(MemoryLevel::Tight);
    f.fill("q", &["next"]);
    assert!(f.deliveries().is_empty());
    assert_eq!(f.client.end_turn(), Timestamp(200));
    f.set_memory(MemoryLevel::Ample);
    f.wait(200);
    assert_eq!(bodies(&f.deliveries()), ["next"]);
}

#[test]
fn gets_that_are_requeued_together_come_back_at_once() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    f.fill("q", &["1", "2", "3"]);
    let tags: Vec<_> = (0..3).map(|_| f.get("q", AckMode::Always).unwrap().tag).collect();
    f.consume(&queue, AckMode::Never, 0);
    tags.into_iter().rev().for_each(|tag| f.settle(tag, Verdict::Requeue));
    assert_eq!(bodies(&f.deliveries()), ["1", "2", "3"]);
}

#[test]
fn consumer_in_the_seat_of_one_that_left_gets_one_turn_at_the_end() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    let [a, b, c, d] = [(); 4].map(|()| f.consume(&queue, AckMode::Never, 0));
    f.client.cancel(b);
    let e = f.consume(&queue, AckMode::Never, 0);
    f.client.cancel(d);
    f.fill("q", &["1", "2", "3", "4", "5", "6"]);
    let got = f.deliveries();
    assert_eq!([a, c, e].map(|consumer| of(&got, consumer)), [["1", "4"], ["2", "5"], ["3", "6"]]);
    f.client.close_channel(f.channel);
    assert_eq!(queue.counts().consumers, 0);
}

#[test]
fn cumulative_ack_covers_what_another_transaction_has_given_up() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    f.fill("q", &["1", "2", "3", "4"]);
    let tags: Vec<_> = (0..4).map(|_| f.get("q", AckMode::Always).unwrap().tag).collect();
    let (mut aborted, mut committed) = (Transaction::default(), Transaction::default());
    let channel = f.channel;
    f.client.settle_in(&mut aborted, channel, Selection::One(tags[0]), Verdict::Ack).unwrap();
    f.client.settle_in(&mut committed, channel, Selection::UpTo(tags[1]), Verdict::Ack).unwrap();
    f.client.rollback(&mut aborted);
    f.client.settle_in(&mut committed, channel, Selection::UpTo(tags[2]), Verdict::Ack).unwrap();
    f.client.commit(&mut committed);
    f.client.flush();
    assert_eq!(queue.counts().unacknowledged, 1);
}
