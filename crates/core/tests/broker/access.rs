//! Who may log in from where, stored users, limits, and what a change of rights does.

use std::task::{Poll, Waker};

use crossmq_core::session::Peer;
use crossmq_core::*;

use crate::fixture::*;

const NOW: Timestamp = Timestamp(0);

fn account(name: &str) -> Account {
    Account {
        name: name.into(),
        permissions: [("/".into(), Permissions::all())].into(),
        ..Account::default()
    }
}

fn confined(name: &str, pattern: &str) -> Account {
    let rule = TopicPermissions { write: pattern.into(), read: pattern.into() };
    Account { topic_permissions: [("/".into(), [("amq.topic".into(), rule)].into())].into(), ..account(name) }
}

fn put(f: &Fixture, account: Account) {
    f.broker.put_accounts(vec![account], NOW).unwrap();
}

fn join(f: &Fixture, user: &str, client_id: &str) -> Result<Client, Error> {
    let info = ClientInfo { protocol: Protocol::Mqtt, name: Some(client_id.into()), ..Default::default() };
    f.broker.connect(f.broker.user(user).unwrap(), "/", info, Waker::noop().clone())
}

fn bind(client: &mut Client, queue: &QueueHandle, key: &str) -> Result<bool, Error> {
    let (target, options) = (BindTarget::Queue(queue), BindingOptions::default());
    client.bind("amq.topic", target, key.as_bytes(), Table::EMPTY, options, Retained::Always)
}

fn log_in(f: &Fixture, peer: &Peer, credentials: Credentials) -> Option<String> {
    let request = LoginRequest { protocol: Protocol::Mqtt, peer: peer.clone(), credentials };
    let Poll::Ready(answer) = f.broker.login(request).poll(Waker::noop()) else { panic!("it waits") };
    answer.ok().map(|user| user.name.to_string())
}

fn is_closed(client: &mut Client, now: Timestamp) -> bool {
    client.begin_turn(now);
    std::iter::from_fn(|| client.next_event()).any(|event| matches!(event, Event::Closed(_)))
}

#[test]
fn guest_and_anonymous_are_for_this_machine_and_no_foreign_page() {
    let (f, peer) = (Fixture::new(), |address: &str| Peer::new(address.parse().unwrap()));
    for (peer, admitted) in [
        (peer("127.0.0.1:1"), true),
        (peer("[::ffff:127.0.0.1]:1"), true),
        (peer("192.0.2.1:1"), false),
        (Peer { foreign_origin: true, ..peer("127.0.0.1:1") }, false),
    ] {
        let guest = Credentials::Password { user: "guest".into(), password: "guest".into() };
        assert_eq!(log_in(&f, &peer, guest).is_some(), admitted, "{peer:?}");
        assert_eq!(log_in(&f, &peer, Credentials::Anonymous).is_some(), admitted, "{peer:?}");
    }
}

#[test]
fn certificate_logs_in_the_user_that_it_names() {
    let (f, plain) = (Fixture::new(), Peer::new("192.0.2.1:1".parse().unwrap()));
    put(&f, account("sensor"));
    let with = |name: &str| Peer { certificate_name: Some(name.into()), ..plain.clone() };
    assert_eq!(log_in(&f, &with("sensor"), Credentials::External).unwrap(), "sensor");
    assert_eq!(log_in(&f, &with("sensor"), Credentials::Anonymous).unwrap(), "sensor");
    for peer in
        [with("stranger"), with("guest"), Peer { foreign_origin: true, ..with("sensor") }, plain.clone()]
    {
        assert_eq!(log_in(&f, &peer, Credentials::External), None, "{peer:?}");
    }
}

#[test]
fn users_limits_and_the_end_of_guest_survive_a_restart() {
    let (mut f, limits) = (Fixture::new(), Quota { max_queues: Some(3), ..Quota::default() });
    put(&f, confined("a", "^a"));
    put(&f, account("b"));
    f.broker.set_vhost_limits("/", limits, NOW).unwrap();
    f.broker.delete_account("b", NOW).unwrap();
    f.broker.delete_account("guest", NOW).unwrap();
    f.client.end_turn();
    let (storage, recovered) = f.storage.reopen();
    let broker = Broker::new(Settings::default(), std::sync::Arc::new(storage), recovered, NOW).unwrap();
    assert_eq!((broker.accounts(), broker.vhost_limits("/")), (vec![confined("a", "^a")], limits));
}

#[test]
fn one_bad_account_stores_none() {
    let f = Fixture::new();
    let error = f.broker.put_accounts(vec![account("a"), confined("b", "^(x")], NOW).err().unwrap();
    assert!(error.to_string().contains("unclosed group"), "{error}");
    assert_eq!(f.broker.account("a"), None);
}

#[test]
fn new_vhost_inherits_nothing_from_a_deleted_one() {
    let f = Fixture::new();
    f.broker.declare_vhost("v", NOW).unwrap();
    put(&f, Account { permissions: [("v".into(), Permissions::all())].into(), ..account("a") });
    f.broker.delete_vhost("v", NOW).unwrap();
    f.broker.declare_vhost("v", NOW).unwrap();
    assert!(!f.broker.user("a").unwrap().may_enter("v"));
}

#[test]
fn refusal_does_not_tell_what_exists() {
    let mut f = Fixture::new();
    put(&f, Account { permissions: [("/".into(), Permissions::default())].into(), ..account("a") });
    let mut client = join(&f, "a", "c").unwrap();
    let mut answers = || {
        let (look, publish) =
            (client.exchange_type("x").err(), client.publish(&draft("x", "", ""), None).err());
        [client.queue("x").err(), client.inspect_queue("x").err(), look, publish].map(Option::unwrap)
    };
    let before = answers();
    f.queue("x", &[]);
    f.exchange("x", "topic", &[]);
    assert_eq!(answers(), before);
}

#[test]
fn guard_judges_each_key_of_a_batch_though_the_pattern_reads_only_their_start() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    put(&f, confined("a", r"^d\.[^s]"));
    bind(&mut join(&f, "a", "c").unwrap(), &queue, "d.#").unwrap();
    f.send_keys("amq.topic", &["d.open", "d.secret", "d.secret", "d.open"]);
    assert_eq!(f.drain("q"), ["d.open", "d.open"]);
}

#[test]
fn binding_follows_its_authors_rights_across_a_restart_and_outlasts_the_author() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    put(&f, confined("a", r"^d\.{client_id}\."));
    bind(&mut join(&f, "a", "#").unwrap(), &queue, "d.#.x").unwrap();
    let mut f = f.restart();
    let passed = |f: &mut Fixture| {
        f.send_keys("amq.topic", &["d.#.x", "d.b.x", "d.c.x"]);
        f.drain("q")
    };
    assert_eq!(passed(&mut f), ["d.#.x"]);
    put(&f, confined("a", r"^d\.b\."));
    assert_eq!(passed(&mut f), ["d.b.x"]);
    f.broker.delete_account("a", NOW).unwrap();
    assert_eq!(passed(&mut f.restart()), ["d.b.x"]);
}

#[test]
fn what_waits_in_a_subscription_is_delivered_only_if_its_user_may_still_read_it() {
    for (restarts, ack) in [(false, AckMode::Never), (false, AckMode::Always), (true, AckMode::Always)] {
        let mut f = Fixture::new();
        put(&f, account("a"));
        f.exchange("upstream", "topic", &[]);
        f.link("upstream", "amq.topic", "#");
        f.client = join(&f, "a", "c").unwrap();
        let queue = f.subscription("amq.s");
        bind(&mut f.client, &queue, "#").unwrap();
        for (exchange, key) in [("amq.topic", "shut.1"), ("amq.topic", "open.2"), ("amq.topic", "shut.3")] {
            f.send(Draft { persistent: true, qos: Qos::AtLeastOnce, ..draft(exchange, key, key) });
        }
        for key in ["open.4", "shut.5"] {
            f.send(Draft { persistent: true, qos: Qos::AtLeastOnce, ..draft("upstream", key, key) });
        }
        f.client.end_turn();
        let mut narrowed = confined("a", r"^open\.");
        narrowed.permissions.insert("/".into(), Permissions { read: "^amq".into(), ..Permissions::all() });
        put(&f, narrowed);
        let mut f = if restarts { f.restart() } else { f };
        f.client = join(&f, "a", "c").unwrap();
        f.channel = f.client.open_channel();
        let queue = f.subscription("amq.s");
        f.consume(&queue, ack, 1);
        let mut got = Vec::new();
        for _ in 0..5 {
            got.extend(f.deliveries());
            f.client.settle(f.channel, Selection::All, Verdict::Ack).unwrap();
        }
        assert_eq!(bodies(&got), ["open.2", "open.4"]);
        assert_eq!((queue.counts().ready, queue.counts().unacknowledged, queue.notes().len()), (0, 0, 0));
    }
}

#[test]
fn connection_ends_only_when_it_loses_what_it_uses() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    put(&f, account("a"));
    let [mut reader, mut writer] = ["r", "w"].map(|id| join(&f, "a", id).unwrap());
    let channel = reader.open_channel();
    reader.consume(channel, &queue, ConsumeOptions::default()).unwrap();
    writer.publish(&draft("amq.topic", "k", ""), None).unwrap();

    put(&f, confined("a", "^other"));
    assert!(!is_closed(&mut reader, NOW) && !is_closed(&mut writer, NOW));
    assert!(writer.publish(&draft("amq.topic", "k", ""), None).is_err());

    let write_only = Permissions { read: String::new(), ..Permissions::all() };
    put(&f, Account { permissions: [("/".into(), write_only)].into(), ..account("a") });
    assert!(is_closed(&mut reader, NOW) && !is_closed(&mut writer, NOW));

    f.broker.delete_account("a", NOW).unwrap();
    put(&f, account("a"));
    assert!(is_closed(&mut writer, NOW), "a new user of the same name is another user");
    assert!(writer.publish(&draft("amq.topic", "k", ""), None).is_err());
}

#[test]
fn nothing_is_forwarded_into_the_brokers_own_exchanges() {
    let mut f = Fixture::new();
    let arguments = table(&[("x-dead-letter-exchange", Value::text(SYSTEM_EXCHANGE))]);
    assert!(f.client.declare_queue("q", QueueOptions { arguments, ..Default::default() }).is_err());
    let (target, options) = (BindTarget::Exchange(SYSTEM_EXCHANGE), BindingOptions::default());
    assert!(f.client.bind("amq.topic", target, b"#", Table::EMPTY, options, Retained::Never).is_err());
}

#[test]
fn limits_count_what_is_alive() {
    for of_user in [true, false] {
        let (f, limits) =
            (Fixture::new(), Quota { max_connections: Some(1), max_queues: Some(1), ..Quota::default() });
        put(&f, Account { limits: if of_user { limits } else { Quota::default() }, ..account("a") });
        f.broker.set_vhost_limits("/", if of_user { Quota::default() } else { limits }, NOW).unwrap();
        for _ in 0..2 {
            let mut client = join(&f, "a", "c").unwrap();
            assert!(matches!(join(&f, "a", "d"), Err(Error::TooMany { .. })));
            let options = || QueueOptions { exclusive: true, ..Default::default() };
            client.declare_queue("q", options()).unwrap();
            client.declare_queue("q", options()).unwrap();
            assert!(matches!(client.declare_queue("r", options()), Err(Error::TooMany { .. })));
        }
    }
}

#[test]
fn publisher_is_held_to_its_rate() {
    let f = Fixture::new();
    put(
        &f,
        Account {
            limits: Quota { max_publish_rate: 100.try_into().ok(), ..Quota::default() },
            ..account("a")
        },
    );
    let (mut client, mut now, mut sent) = (join(&f, "a", "c").unwrap(), Timestamp(5000), 0);
    while now < Timestamp(8000) {
        client.begin_turn(now);
        while !client.must_hold_publishes() {
            client.publish(&draft("amq.topic", "k", ""), None).unwrap();
            sent += 1;
        }
        now = client.end_turn();
    }
    assert_eq!(sent, 400, "three seconds, and a burst of one");
}
