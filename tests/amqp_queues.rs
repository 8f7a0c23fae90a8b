//! Queue and consumer arguments, through lapin.

use futures::StreamExt;
use lapin::message::Delivery;
use lapin::options::*;
use lapin::types::{AMQPValue, FieldTable};

use crate::amqp::*;
use crate::harness::amqp::{Amqp, next, persistent};
use crate::harness::{Daemon, soon, until};

/// The queue `q` with `arguments`, whose dead letters go to the queue `dead`.
async fn with_dead_letters(mut arguments: FieldTable) -> (Daemon, Amqp) {
    arguments.insert("x-dead-letter-exchange".into(), text(""));
    arguments.insert("x-dead-letter-routing-key".into(), text("dead"));
    let (daemon, amqp) = with_queue(arguments).await;
    amqp.declare("dead").await;
    (daemon, amqp)
}

/// A field of the latest record in `x-death`.
fn death(letter: &Delivery, field: &str) -> AMQPValue {
    let deaths = header(letter, "x-death").unwrap().as_array().unwrap();
    deaths.as_slice()[0].as_field_table().unwrap().inner()[field].clone()
}

#[tokio::test]
async fn message_expires_by_its_queue_or_by_itself() {
    let by_queue = (table([("x-message-ttl", 20.into())]), persistent());
    for (arguments, properties) in [by_queue, (table([]), persistent().with_expiration("20".into()))] {
        let (_daemon, amqp) = with_dead_letters(arguments).await;
        amqp.publish_with("", "q", b"m", properties).await;
        let letter = next(&mut amqp.consume("dead").await).await;
        assert_eq!((death(&letter, "reason"), letter.properties.expiration()), (text("expired"), &None));
        assert!(amqp.get("q").await.is_none());
    }
}

#[tokio::test]
async fn unused_queue_expires() {
    let (_daemon, amqp) = with_queue(table([("x-expires", 50.into())])).await;
    // Publishing does not count as use, as a declaration would.
    until(async || publish_mandatory(&amqp, "", "q").await.unwrap().take_message().is_some()).await;
    assert_eq!(refusal(inspect(&amqp, "q")).await, 404);
}

#[tokio::test]
async fn each_overflow_mode_applies_to_length_and_to_bytes() {
    for limit in ["x-max-length", "x-max-length-bytes"] {
        for (overflow, confirmed, kept, dead) in [
            ("drop-head", true, ["b", "m"], &["a"][..]),
            ("reject-publish", false, ["a", "b"], &[]),
            ("reject-publish-dlx", false, ["a", "b"], &["m"]),
        ] {
            let (_daemon, amqp) =
                with_dead_letters(table([(limit, 2.into()), ("x-overflow", text(overflow))])).await;
            fill(&amqp, &["a", "b"]).await;
            assert_eq!(publish_mandatory(&amqp, "", "q").await.unwrap().is_ack(), confirmed);
            assert_eq!(drain(&amqp, "q").await, kept);
            assert_eq!(drain(&amqp, "dead").await, dead);
        }
    }
}

#[tokio::test]
async fn requeued_messages_count_against_the_length_limit() {
    let (_daemon, amqp) = with_dead_letters(table([("x-max-length", 1.into())])).await;
    let _consumer = consume(&amqp, table([])).await;
    fill(&amqp, &["a", "b"]).await;
    amqp.channel.basic_nack(0, BasicNackOptions { multiple: true, requeue: true }).await.unwrap();
    assert_eq!(drain(&amqp, "dead").await, ["a"]);
}

#[tokio::test]
async fn retry_loop_counts_its_deaths() {
    let (_daemon, amqp) = with_queue(table([("x-dead-letter-exchange", text(""))])).await;
    fill(&amqp, &["m"]).await;
    for _ in 0..3 {
        amqp.get("q").await.unwrap().reject(Default::default()).await.unwrap();
    }
    let letter = amqp.get("q").await.unwrap();
    assert_eq!(
        (death(&letter, "reason"), death(&letter, "count")),
        (text("rejected"), AMQPValue::LongLongInt(3))
    );
}

#[tokio::test]
async fn dead_letter_cycle_without_a_consumer_ends() {
    let (_daemon, amqp) =
        with_queue(table([("x-dead-letter-exchange", text("")), ("x-max-length", 1.into())])).await;
    fill(&amqp, &["a", "b"]).await;
    assert_eq!(drain(&amqp, "q").await, ["b"]);
}

#[tokio::test]
async fn higher_priorities_go_first() {
    let (_daemon, amqp) = with_queue(table([("x-max-priority", 5.into())])).await;
    for priority in [1, 5, 0, 9] {
        amqp.publish_with("", "q", priority.to_string().as_bytes(), persistent().with_priority(priority))
            .await;
    }
    assert_eq!(drain(&amqp, "q").await, ["5", "9", "1", "0"]);
}

#[tokio::test]
async fn consumer_of_higher_priority_is_served_while_it_has_room() {
    let (_daemon, amqp) = with_queue(table([])).await;
    amqp.channel.basic_qos(2, Default::default()).await.unwrap();
    let mut low = consume(&amqp, table([])).await;
    let mut high = consume(&amqp, table([("x-priority", 1.into())])).await;
    fill(&amqp, &["a", "b", "c"]).await;
    assert_eq!(
        [next(&mut high).await.data, next(&mut high).await.data, next(&mut low).await.data],
        [b"a", b"b", b"c"]
    );
}

#[tokio::test]
async fn single_active_consumer_gets_everything_until_it_leaves() {
    let (_daemon, amqp) = with_queue(table([("x-single-active-consumer", true.into())])).await;
    let (mut first, mut second) = (amqp.consume("q").await, amqp.consume("q").await);
    fill(&amqp, &["a", "b"]).await;
    assert_eq!([next(&mut first).await.data, next(&mut first).await.data], [b"a", b"b"]);
    amqp.channel.basic_cancel(first.tag(), Default::default()).await.unwrap();
    fill(&amqp, &["c"]).await;
    assert_eq!(next(&mut second).await.data, b"c");
}

#[tokio::test]
async fn exclusive_consumer_shuts_others_out() {
    let (daemon, amqp) = with_queue(table([])).await;
    let exclusive = BasicConsumeOptions { exclusive: true, ..Default::default() };
    let _consumer = amqp.channel.basic_consume("q".into(), "".into(), exclusive, table([])).await.unwrap();
    let other = Amqp::connect(&daemon).await;
    assert_eq!(
        refusal(other.channel.basic_consume("q".into(), "".into(), Default::default(), table([]))).await,
        403
    );
}

#[tokio::test]
async fn consumer_that_does_not_acknowledge_in_time_loses_its_channel() {
    let (daemon, amqp) = with_queue(table([])).await;
    fill(&amqp, &["m"]).await;
    let mut consumer = consume(&amqp, table([("x-consumer-timeout", 50.into())])).await;
    next(&mut consumer).await;
    assert_eq!(refusal(async { soon(consumer.next()).await.unwrap() }).await, 406);
    assert!(Amqp::connect(&daemon).await.get("q").await.unwrap().redelivered);
}

#[tokio::test]
async fn quorum_queue_counts_deliveries_up_to_its_limit() {
    let (_daemon, amqp) =
        with_dead_letters(table([("x-queue-type", text("quorum")), ("x-delivery-limit", 2.into())])).await;
    fill(&amqp, &["m"]).await;
    for count in [None, Some(1), Some(2)] {
        let delivery = amqp.get("q").await.unwrap();
        assert_eq!(header(&delivery, "x-delivery-count").and_then(AMQPValue::as_long_long_int), count);
        delivery.reject(BasicRejectOptions { requeue: true }).await.unwrap();
    }
    assert_eq!(death(&amqp.get("dead").await.unwrap(), "reason"), text("delivery_limit"));
}

#[tokio::test]
async fn stream_is_refused() {
    let (_daemon, amqp) = with_queue(table([])).await;
    assert_eq!(refusal(declare(&amqp, "s", table([("x-queue-type", text("stream"))]))).await, 406);
}
