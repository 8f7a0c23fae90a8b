//! Rules that the codec and the mapping of topics keep for any bytes. Each panics if not.
#![allow(clippy::unwrap_used)]

use crossmq_core::{Message, TOPIC_EXCHANGE, TableBuf, Timestamp};

use crate::codec::write::Dialect;
use crate::codec::{Frame, Hello, Packet, Publish, Version, property};
use crate::filter::{Naming, Source};
use crate::incoming::Parts;
use crate::outgoing::Outgoing;
use crate::{address, topic};

const NOW: Timestamp = Timestamp(0);

/// A packet is not taken early, a PUBLISH comes out as it went in, and a filter's messages have legal topics.
pub fn packet(cut: usize, input: &[u8]) {
    let Ok(Some(frame)) = Frame::read(input, 1 << 20) else { return };
    assert!(Frame::read(&input[..cut % frame.len], 1 << 20).is_ok_and(|frame| frame.is_none()));
    if let Ok(Hello::Connect(connect)) = Hello::read(frame) {
        connect.will.iter().for_each(|will| relay(will, connect.version));
    }
    for version in [Version::V31, Version::V311, Version::V5] {
        match Packet::read(frame, version) {
            Ok(Packet::Publish(publish)) => relay(&publish, version),
            Ok(Packet::Subscribe(subscribe)) => {
                subscribe.filters.for_each(|(filter, _)| name_by(filter, input));
            }
            _ => {}
        }
    }
}

fn relay(sent: &Publish<'_>, version: Version) {
    let mut parts = Parts::default();
    let Ok(draft) = parts.draft(sent, sent.topic, TOPIC_EXCHANGE, "guest") else { return };
    let (message, mut out) = (&Message::new(&draft, NOW), Vec::new());
    let (key, qos, retain, id) = (draft.routing_key, sent.qos, sent.retain, 1);
    let outgoing = Outgoing { message, prefix: b"", key, qos, retain, dup: false, id, subscription_ids: &[] };
    outgoing.write(&mut out, Dialect::new(version), None, NOW);
    let Ok(Packet::Publish(heard)) = Packet::read(Frame::read(&out, out.len()).unwrap().unwrap(), version)
    else {
        panic!("`{}` is no PUBLISH", out.escape_ascii());
    };
    assert_eq!((heard.qos, heard.retain, heard.payload), (qos, retain, sent.payload));
    assert!(heard.topic == sent.topic || sent.topic.starts_with(b"$"));
    // [MQTT-3.3.2-4] and the like. The sort is stable, so user properties must keep their order.
    let [heard, sent] = [heard, *sent].map(|publish| {
        let mut properties = Vec::from_iter(publish.properties.iter());
        properties.retain(|(id, _)| !matches!(*id, property::TOPIC_ALIAS | property::WILL_DELAY));
        properties.sort_by_key(|(id, _)| *id);
        properties
    });
    assert_eq!(heard, sent);
}

fn name_by(filter: &str, key: &[u8]) {
    if let (Ok(_), Some(naming)) =
        (Source::of(filter, &TableBuf::default(), TOPIC_EXCHANGE), Naming::of(filter))
    {
        let (prefix, key) = naming.name(key);
        let mut name = prefix.to_vec();
        topic::push_topic(&mut name, key);
        assert!(!name.is_empty() && topic::check_name(&name).is_ok(), "{}", name.escape_ascii());
    }
}

/// A topic comes back from its key, and any key or reply address has a legal topic.
pub fn names(text: &[u8], other: &[u8]) {
    let (mut key, mut name, mut response) = Default::default();
    assert_eq!(topic::push_key(&mut key, text), topic::check_name(text));
    assert_eq!(key, topic::pattern(text));
    topic::push_topic(&mut name, &key);
    assert_eq!((topic::check_name(&name), name == text), (Ok(()), topic::check_name(text).is_ok()));
    address::push_response_topic(&mut response, text);
    assert_eq!(topic::check_name(&response), Ok(()));
    assert!(text.starts_with(crossmq_core::TOPIC_REPLY_PREFIX) || address::reply_address(&response) == text);

    let subscribe = [&[0x82, (text.len() + 5) as u8, 0, 1, 0, text.len() as u8], text, &[0]];
    if let Ok(Some(frame)) = Frame::read(&subscribe.concat(), 128)
        && let Ok(Packet::Subscribe(subscribe)) = Packet::read(frame, Version::V311)
    {
        subscribe.filters.for_each(|(filter, _)| name_by(filter, other));
    }
}
