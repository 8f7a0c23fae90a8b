//! The codecs against frames written out from the specifications.

use super::*;
use crate::ledger::Faults;
use crate::tally::Tally;

/// Feeds `wire` in reads of every size to a subscriber that is owed one message, and checks its answer.
fn assert_delivers(url: &str, options: &str, wire: &[u8], answer: &[u8]) {
    let (load, address) = (Load::preset(options, &[]).unwrap(), url.parse().unwrap());
    for step in 1..=wire.len() {
        let mut client = Part { load: &load, address: &address, role: Role::Subscriber(0) }.client();
        let (mut tally, mut input, mut out) = (Tally::new(&load).unwrap(), Vec::new(), Vec::new());
        tally.ledger.record_sent(0, 1);
        for read in wire.chunks(step) {
            input.extend(read);
            let used = client.receive(&input, &mut out, &mut tally.inbox(0)).unwrap();
            input.drain(..used);
        }
        assert_eq!((tally.ledger.faults(), &out[..]), (Faults::default(), answer), "reads of {step}");
    }
}

#[test]
fn mqtt_delivery_is_acknowledged_wherever_reads_end() {
    let wire = [&b"\x32\x18\0\x01t\0\x07\x02\x01\x01"[..], &[0; 16]].concat();
    assert_delivers("mqtt://localhost", "--qos 1 --mqtt-version 5", &wire, b"\x40\x02\0\x07");
}

#[test]
fn amqp_delivery_is_acknowledged_wherever_reads_end() {
    let deliver = b"\x01\0\x01\0\0\0\x11\0\x3c\0\x3c\x01c\0\0\0\0\0\0\0\x07\0\0\0\xce";
    let header = b"\x02\0\x01\0\0\0\x0e\0\x3c\0\0\0\0\0\0\0\0\0\x11\0\0\xce";
    let wire =
        [&deliver[..], header, b"\x03\0\x01\0\0\0\x10", &[0; 16], b"\xce\x03\0\x01\0\0\0\x01x\xce"].concat();
    let ack = b"\x01\0\x01\0\0\0\x0d\0\x3c\0\x50\0\0\0\0\0\0\0\x07\0\xce";
    assert_delivers("amqp://localhost", "--size 17 --ack each", &wire, ack);
}

#[test]
fn stomp_delivery_is_acknowledged_wherever_reads_end() {
    let wire = [&b"\nMESSAGE\r\nack:a\\c1\ncontent-length:16\n\n"[..], &[0; 16], b"\0\n"].concat();
    assert_delivers("stomp://localhost", "--ack each", &wire, b"ACK\nid:a\\c1\n\n\0");
}

#[test]
fn each_mqtt_publish_gets_its_own_topic_packet_id_and_stamp() {
    let load = Load::preset("--name n --qos 1 --topics 2", &[]).unwrap();
    let address = "mqtt://localhost".parse().unwrap();
    let mut client = Part { load: &load, address: &address, role: Role::Publisher(0) }.client();
    client.receive(b"\x20\x02\0\0", &mut Vec::new(), &mut Tally::new(&load).unwrap().inbox(0)).unwrap();
    let out = client.publish(Batch { first: Stamp::new(0, 65_534, 10), count: 3, step_ns: 5 });
    let expected = [(b"0\xff\xff", 65_534, 10), (b"1\0\x01", 65_535, 15), (b"0\0\x02", 65_536, 20)].map(
        |(middle, n, time)| [&b"\x32\x17\0\x03n/"[..], middle, &Stamp::new(0, n, time).to_bytes()].concat(),
    );
    assert_eq!(out, expected.concat());
}

#[test]
fn amqp_delivery_to_the_rejecter_is_rejected_and_not_counted() {
    let message = |consumer: u8, tag: u8| {
        let deliver =
            [&b"\x01\0\x01\0\0\0\x11\0\x3c\0\x3c\x01"[..], &[consumer], &[0; 7], &[tag], b"\0\0\0\xce"];
        let content = b"\x02\0\x01\0\0\0\x0e\0\x3c\0\0\0\0\0\0\0\0\0\x10\0\0\xce\x03\0\x01\0\0\0\x10";
        [&deliver.concat()[..], content, &[0; 16], b"\xce"].concat()
    };
    let nack = b"\x01\0\x01\0\0\0\x0d\0\x3c\0\x78\0\0\0\0\0\0\0\x07\x01\xce";
    assert_delivers(
        "amqp://localhost",
        "--detour reject",
        &[message(b'r', 7), message(b'c', 8)].concat(),
        nack,
    );
}

#[test]
fn bystanders_share_out_the_other_filters() {
    let load = Load::preset("--name n --bystanders 2 --other-bindings 3", &[]).unwrap();
    let address = "mqtt://localhost".parse().unwrap();
    let filters = |role| {
        Part { load: &load, address: &address, role }.other_filters('/', '+').collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        [Role::Subscriber(0), Role::Device(0), Role::Device(1), Role::Device(2)].map(filters),
        ["", "n/other0/+ n/other2/+", "n/other1/+", ""]
    );
}
