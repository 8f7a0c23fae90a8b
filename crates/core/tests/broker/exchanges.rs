//! Which queues get a message.

use crossmq_core::*;
use proptest::prelude::*;

use crate::fixture::*;

/// Declares each queue with its keys on one exchange.
fn bound(kind: &str, queues: &[(&str, &[&str])]) -> Fixture {
    let mut f = Fixture::new();
    f.exchange("x", kind, &[]);
    for (name, keys) in queues {
        let queue = f.queue(name, &[]);
        keys.iter().for_each(|key| f.bind("x", &queue, key, &[]));
    }
    f
}

fn bound_by_headers(queues: &[(&str, Pairs<'_>)]) -> Fixture {
    let mut f = bound("headers", &[]);
    for (name, arguments) in queues {
        let queue = f.queue(name, &[]);
        f.bind("x", &queue, "", arguments);
    }
    f
}

#[test]
fn default_exchange_routes_by_queue_name_and_reports_an_unknown_one() {
    let mut f = bound("direct", &[("test-queue", &[]), ("local::mq04:queue:q01", &[])]);
    f.send_keys("", &["test-queue", "local::mq04:queue:q01"]);
    f.client.publish(&draft("", "nobody", "lost"), Some(1)).unwrap();
    assert!(
        matches!(&f.events()[..], [Event::Accepted { outcome: Outcome::Unroutable(m), .. }] if m.body() == b"lost")
    );
    assert_eq!(f.drain("test-queue"), ["test-queue"]);
    assert_eq!(f.drain("local::mq04:queue:q01").len(), 1);
}

#[test]
fn default_exchange_passes_a_topic_reply_address_on() {
    let mut f = Fixture::new();
    let queue = f.queue("q", &[]);
    f.bind("amq.topic", &queue, "a.*", &[]);
    f.send_keys("", &["amq.topic/a.b"]);
    assert_eq!(f.get("q", AckMode::Never).unwrap().message.routing_key(), b"a.b");
}

#[test]
fn direct_exchange_has_no_wildcards() {
    let mut f = bound("direct", &[("q", &["A.*", "*.D", "C"])]);
    f.send_keys("x", &["A.D", "B.D", "C", "D", "A.*"]);
    assert_eq!(f.drain("q"), ["C", "A.*"]);
}

#[test]
fn direct_exchange_serves_every_queue_of_a_key() {
    let mut f = bound("direct", &[("a", &["key1"]), ("b", &["key1", "key2", "key3"])]);
    f.send_keys("x", &["key1", "key2", "key3"]);
    assert_eq!((f.drain("a").len(), f.drain("b").len()), (1, 3));
}

#[test]
fn fanout_exchange_gives_each_queue_one_copy_whatever_the_key() {
    let mut f = bound("fanout", &[("a", &["one", "two"]), ("b", &[""])]);
    f.send_keys("x", &["any", ""]);
    assert_eq!(f.drain("a"), ["any", ""]);
    assert_eq!(f.drain("b"), ["any", ""]);
}

#[test]
fn queue_matched_by_two_bindings_gets_one_copy() {
    let mut f = bound("topic", &[("a", &["*.orange.*"]), ("b", &["*.*.rabbit", "lazy.#"])]);
    f.send_keys("x", &["lazy.orange.rabbit"; 3]);
    assert_eq!((f.drain("a").len(), f.drain("b").len()), (3, 3));
}

#[test]
fn star_is_one_word_and_hash_is_any_number() {
    let mut f = bound("topic", &[("a", &["*.orange.*"]), ("b", &["*.*.rabbit", "lazy.#"])]);
    f.send_keys("x", &["like.orange.color", "lazy.a.b.c", "lazy"]);
    assert_eq!(f.drain("a"), ["like.orange.color"]);
    assert_eq!(f.drain("b"), ["lazy.a.b.c", "lazy"]);
}

#[test]
fn hash_may_stand_anywhere() {
    let mut f = bound("topic", &[("a", &["#.log.#"]), ("b", &["log.*"])]);
    f.send_keys("x", &["MQ.log.error", "log.warn", "log.warn.timeout"]);
    assert_eq!(f.drain("a").len(), 3);
    assert_eq!(f.drain("b"), ["log.warn"]);
}

/// A matcher that backtracks would never finish this.
#[test]
fn pattern_of_many_hashes_is_matched_without_backtracking() {
    let mut f = bound("topic", &[("q", &[&format!("{}b", "#.a.".repeat(40))])]);
    f.send_keys("x", &[&["a"; 120].join("."), &format!("{}b", "a.".repeat(120))]);
    assert_eq!(f.drain("q").len(), 1);
}

#[test]
fn key_with_too_many_levels_is_refused() {
    let refusal = Fixture::new().client.publish(&draft("amq.topic", &".".repeat(256), ""), None);
    assert!(matches!(refusal, Err(Error::TooLarge { size: 257, limit: 256, .. })));
}

#[test]
fn headers_exchange_matches_all_or_any() {
    let (t, m) = (("t", Value::text("s")), ("m", Value::text("k")));
    let (all, any) = (("x-match", Value::text("all")), ("x-match", Value::text("any")));
    let mut f = bound_by_headers(&[("a", &[all, t, m]), ("b", &[any, t, m]), ("c", &[any, m])]);
    f.send_with(draft("x", "", "both"), &[t, m]);
    f.send_with(draft("x", "", "t"), &[t]);
    f.send_with(draft("x", "", "m"), &[m]);
    assert_eq!(f.drain("a"), ["both"]);
    assert_eq!(f.drain("b"), ["both", "t", "m"]);
    assert_eq!(f.drain("c"), ["both", "m"]);
}

#[test]
fn headers_exchange_matches_all_by_default() {
    let kind = |text| ("type", Value::text(text));
    let mut f = bound_by_headers(&[
        ("a", &[kind("m"), ("status", Value::I32(1))]),
        ("b", &[kind("s"), ("status", Value::I32(0))]),
    ]);
    f.send_with(draft("x", "", "narrow"), &[kind("s"), ("status", Value::I8(0))]);
    f.send_with(draft("x", "", "untyped"), &[kind("s"), ("status", Value::Untyped(b"0"))]);
    f.send_with(draft("x", "", "string"), &[kind("s"), ("status", Value::text("0"))]);
    f.send_with(draft("x", "", "half"), &[kind("s")]);
    assert!(f.drain("a").is_empty());
    assert_eq!(f.drain("b"), ["narrow", "untyped"]);
}

#[test]
fn x_headers_count_only_when_asked() {
    let wanted = ("x-a", Value::Bool(true));
    let mut f = bound_by_headers(&[
        ("plain", &[wanted]),
        ("with-x", &[("x-match", Value::text("all-with-x")), wanted]),
    ]);
    f.send_with(draft("x", "", "has"), &[wanted]);
    f.send(draft("x", "", "lacks"));
    assert_eq!(f.drain("plain"), ["has", "lacks"]);
    assert_eq!(f.drain("with-x"), ["has"]);
}

#[test]
fn cycle_of_exchanges_delivers_once() {
    let mut f = bound("fanout", &[("q", &[""])]);
    f.exchange("y", "topic", &[]);
    f.link("x", "y", "");
    f.link("y", "x", "#");
    f.link("y", "y", "#");
    f.send_keys("y", &["k"]);
    assert_eq!(f.drain("q"), ["k"]);
}

#[test]
fn alternate_exchange_takes_only_what_matched_nothing() {
    let mut f = bound("fanout", &[("rest", &[""])]);
    f.exchange("main", "direct", &[("alternate-exchange", Value::text("x"))]);
    let queue = f.queue("q", &[]);
    f.bind("main", &queue, "known", &[]);
    f.send_keys("main", &["known", "other"]);
    assert_eq!(f.drain("rest"), ["other"]);
}

#[test]
fn copies_are_routed_and_blind_ones_hidden() {
    let mut f = bound("direct", &[("a", &["a"]), ("b", &["b"]), ("c", &["c"])]);
    let (cc, bcc) = (ArrayBuf::from_iter([Value::text("b")]), ArrayBuf::from_iter([Value::text("c")]));
    f.send(draft("x", "a", "plain"));
    f.send_with(
        draft("x", "a", "copied"),
        &[("CC", Value::Array(cc.as_array())), ("BCC", Value::Array(bcc.as_array()))],
    );
    assert_eq!(f.drain("b"), ["copied"]);
    let blind = f.get("c", AckMode::Never).unwrap().message;
    assert!(blind.properties().header("CC").is_some() && blind.properties().header("BCC").is_none());
}

#[test]
fn consistent_hash_follows_weights_and_moves_keys_only_to_a_new_queue() {
    let mut f = bound("x-consistent-hash", &[("a", &["1"]), ("b", &["3"])]);
    let keys: Vec<_> = (0..2000).map(|n| n.to_string()).collect();
    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
    f.send_keys("x", &keys);
    let (a, b) = (f.drain("a"), f.drain("b"));
    assert!(a.len() + b.len() == 2000 && (400..600).contains(&a.len()), "{}", a.len());
    let queue = f.queue("c", &[]);
    f.bind("x", &queue, "4", &[]);
    f.send_keys("x", &keys);
    assert!(f.drain("a").iter().all(|key| a.contains(key)));
    assert!((900..1100).contains(&f.drain("c").len()));
}

#[test]
fn auto_delete_exchange_goes_with_its_last_binding() {
    let mut f = Fixture::new();
    let options = ExchangeOptions { kind: "fanout".into(), auto_delete: true, ..Default::default() };
    f.client.declare_exchange("x", options).unwrap();
    let queue = f.queue("q", &[]);
    f.bind("x", &queue, "", &[]);
    f.send_keys("x", &["before"]);
    f.client.delete_queue(&queue, false, false).unwrap();
    assert!(matches!(f.client.publish(&draft("x", "", ""), None), Err(Error::NotFound(_))));
}

fn naive_match(pattern: &[&str], key: &[&str]) -> bool {
    match (pattern, key) {
        (["#", rest @ ..], _) => (0..=key.len()).any(|skip| naive_match(rest, &key[skip..])),
        ([word, pattern @ ..], [first, key @ ..]) => {
            (*word == "*" || word == first) && naive_match(pattern, key)
        }
        _ => pattern.is_empty() && key.is_empty(),
    }
}

fn matches(pattern: &str, key: &str) -> bool {
    fn words(text: &str) -> Vec<&str> {
        if text.is_empty() { Vec::new() } else { text.split('.').collect() }
    }
    naive_match(&words(pattern), &words(key))
}

fn dotted(words: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(words), 0..5).prop_map(|words| words.join("."))
}

const PATTERN_WORDS: &[&str] = &["a", "b", "a-", "", "*", "*", "#", "#"];
const KEY_WORDS: &[&str] = &["a", "a", "b", "a-", "a/", "", "*"];

proptest! {
    #[test]
    fn trie_agrees_with_a_naive_matcher(
        patterns in prop::collection::vec((dotted(PATTERN_WORDS), any::<bool>()), 1..12),
        keys in prop::collection::vec(dotted(KEY_WORDS), 1..24),
    ) {
        let mut f = Fixture::new();
        let queues: Vec<_> = (0..patterns.len()).map(|n| f.queue(&n.to_string(), &[])).collect();
        queues.iter().zip(&patterns).for_each(|(queue, (pattern, _))| f.bind("amq.topic", queue, pattern, &[]));
        for (queue, (pattern, _)) in queues.iter().zip(&patterns).filter(|(_, (_, stays))| !stays) {
            prop_assert!(f.client.unbind("amq.topic", BindTarget::Queue(queue), pattern.as_bytes(), Table::EMPTY).unwrap());
        }
        keys.iter().for_each(|key| f.send_keys("amq.topic", &[key]));
        for (queue, (pattern, stays)) in queues.iter().zip(&patterns) {
            let expected: Vec<_> = keys.iter().filter(|key| *stays && matches(pattern, key)).cloned().collect();
            prop_assert_eq!(f.drain(queue.name()), expected, "{}", pattern);
        }
    }

    /// Sorted keys share their starts with their neighbours, which are then routed together.
    #[test]
    fn batch_goes_where_its_messages_would_go_alone(
        patterns in prop::collection::vec(dotted(PATTERN_WORDS), 1..3),
        link in dotted(PATTERN_WORDS),
        mut keys in prop::collection::vec(dotted(KEY_WORDS), 40..80),
    ) {
        let mut f = bound("topic", &[("q", &patterns.iter().map(String::as_str).collect::<Vec<_>>())]);
        f.link("amq.topic", "x", &link);
        keys.sort();
        keys.iter().for_each(|key| f.send_keys("amq.topic", &[key]));
        keys.retain(|key| matches(&link, key) && patterns.iter().any(|pattern| matches(pattern, key)));
        prop_assert_eq!(f.drain("q"), keys);
    }

    #[test]
    fn retained_search_agrees_with_a_naive_matcher(
        pattern in dotted(PATTERN_WORDS),
        keys in prop::collection::btree_set(dotted(KEY_WORDS), 1..60),
    ) {
        let mut f = Fixture::new();
        keys.iter().for_each(|key| f.send(Draft { retain: true, ..draft("amq.topic", key, &format!("={key}")) }));
        let queue = f.queue("q", &[]);
        f.bind("amq.topic", &queue, &pattern, &[("x-retained", Value::Bool(true))]);
        let expected: Vec<_> = keys.iter().filter(|key| matches(&pattern, key)).map(|key| format!("={key}")).collect();
        prop_assert_eq!(f.drain("q"), expected);
    }
}
