//! Alarms, and subscribers that fall behind.

use std::fs::{self, File};
use std::pin::pin;

use futures::FutureExt;
use lapin::BasicProperties;
use rumqttc::QoS::AtLeastOnce;
use rustix::fs::{FallocateFlags, fallocate, statvfs};

use crate::harness::amqp::{self, Amqp, persistent};
use crate::harness::mqtt::v4::Mqtt;
use crate::harness::stomp::Stomp;
use crate::harness::{Daemon, soon, until};

const MIB: usize = 1 << 20;

fn anonymous_bytes(daemon: &Daemon) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
    let kib = status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap();
    kib.parse::<usize>().unwrap() * 1024
}

/// Traffic that is consumed as it comes, and so adds to neither memory nor disk.
async fn assert_live_traffic_flows(daemon: &Daemon) {
    let (mut subscriber, amqp) = (Mqtt::connect(daemon, "live").await, Amqp::connect(daemon).await);
    subscriber.subscribe("live", AtLeastOnce).await;
    for number in 0..50 {
        amqp.publish_with("amq.topic", "live", &[number], BasicProperties::default()).await;
        assert_eq!(subscriber.next().await.payload, [number][..]);
    }
    assert!(!amqp.connection.status().blocked());
}

/// With an alarm on: a publisher that fills a queue is paused, others are not, and `relief` resumes it.
async fn assert_paused_until(daemon: &Daemon, publisher: Amqp, relief: impl Future<Output = ()>) {
    let (status, mut sent) = (publisher.connection.status(), 0);
    let mut publish = async || {
        sent += 1;
        let (exchange, queue) = ("".into(), "backlog".into());
        let publish =
            publisher.channel.basic_publish(exchange, queue, Default::default(), &[0; 1024], persistent());
        soon(publish).await
    };
    // The daemon takes a little more from a paused publisher, but confirms none of it.
    let mut confirm = pin!(publish().await.unwrap());
    until(async || {
        let confirmed = confirm.as_mut().now_or_never().is_some();
        if confirmed {
            confirm.set(publish().await.unwrap());
        }
        !confirmed && status.blocked()
    })
    .await;
    assert_live_traffic_flows(daemon).await;
    assert!(status.blocked() && confirm.as_mut().now_or_never().is_none());

    relief.await;
    assert!(soon(confirm).await.unwrap().is_ack());
    until(async || !status.blocked()).await;
    assert_eq!(publisher.declare("backlog").await, sent + 1);
}

async fn publisher_with_a_backlog(daemon: &Daemon) -> Amqp {
    let publisher = Amqp::connect(daemon).await;
    publisher.declare("backlog").await;
    publisher.publish("", "backlog", b"from before the alarm").await;
    publisher
}

#[tokio::test]
async fn memory_alarm_pauses_only_those_who_add_to_it_and_clears_by_itself() {
    // During an alarm a transaction may hold only as much as one message.
    let daemon =
        Daemon::with_config("resources.memory_limit = '64MiB'\nbroker.limits.message_bytes = '512MiB'").await;
    let publisher = publisher_with_a_backlog(&daemon).await;
    // An open transaction is memory that cannot be paged out.
    let mut hoarder = Stomp::connect(&daemon).await;
    hoarder.request("BEGIN", &[("transaction", "t")], b"").await;
    while anonymous_bytes(&daemon) < 64 * MIB || !daemon.log().contains("memory alarm") {
        hoarder
            .request("SEND", &[("destination", "/topic/hoard"), ("transaction", "t")], &vec![1; MIB])
            .await;
    }
    daemon.wait_for_log(r#"largest_queues=[("backlog""#).await;
    assert_paused_until(&daemon, publisher, hoarder.request("ABORT", &[("transaction", "t")], b"")).await;
    daemon.wait_for_log("memory alarm cleared").await;
}

#[tokio::test]
async fn disk_alarm_pauses_only_those_who_add_to_it_and_clears_by_itself() {
    let mut daemon = Daemon::new("");
    let disk = statvfs(daemon.path("")).unwrap();
    let free = disk.f_bavail * disk.f_frsize;
    // Wide enough for what other programs do to the disk meanwhile.
    let margin = (free / 4).min(1 << 30);
    daemon.set("CROSSMQ_RESOURCES__MIN_FREE_DISK", &(free - margin).to_string());
    daemon.restart().await;
    let publisher = publisher_with_a_backlog(&daemon).await;
    let ballast = File::create(daemon.path("ballast")).unwrap();
    fallocate(&ballast, FallocateFlags::empty(), 0, 2 * margin).unwrap();
    daemon.wait_for_log("disk alarm").await;
    assert_paused_until(&daemon, publisher, async { ballast.set_len(0).unwrap() }).await;
    daemon.wait_for_log("disk alarm cleared").await;
}

#[tokio::test]
async fn stalled_subscriber_harms_nobody_and_misses_nothing() {
    const MESSAGES: usize = 1024;
    let body = |number: usize| number.to_be_bytes().repeat(MIB / 32);
    let daemon = Daemon::start().await;
    let mut stalled = Stomp::connect(&daemon).await;
    stalled.request("SUBSCRIBE", &[("destination", "/topic/video"), ("id", "1")], b"").await;
    let amqp = Amqp::connect(&daemon).await;
    amqp.declare("viewer").await;
    amqp.bind("viewer", "amq.topic", "video").await;
    let mut viewer = amqp.consume("viewer").await;
    for number in 0..MESSAGES {
        amqp.publish_with("amq.topic", "video", &body(number), BasicProperties::default()).await;
        assert!(amqp::next(&mut viewer).await.data == body(number));
    }
    // 256 MiB wait for the stalled subscriber, most of them on disk.
    until(async || anonymous_bytes(&daemon) < 64 * MIB).await;
    for number in 0..MESSAGES {
        assert!(stalled.expect("MESSAGE").await.body == body(number));
    }
}
