//! Our methods and frames against `amq-protocol`'s.

use amq_protocol::frame::{AMQPFrame, parse_frame};
use amq_protocol::protocol::AMQPClass;
use amq_protocol::protocol::basic::{self, AMQPMethod};
use crossmq_core::{Value, Verdict};
use proptest::prelude::*;

use super::frame::{self, Frame};
use super::method::{self, Envelope, Publish, Settle};
use super::table;
use crate::testing::encode;

fn payload(method: AMQPMethod) -> Vec<u8> {
    let bytes = encode(&AMQPFrame::Method(1, AMQPClass::Basic(method)));
    Frame::take(&mut &bytes[..], 4096).unwrap().unwrap().payload.to_vec()
}

fn written(write: impl FnOnce(&mut Vec<u8>)) -> AMQPFrame {
    let mut out = Vec::new();
    write(&mut out);
    let (rest, frame) = parse_frame(&out[..]).unwrap();
    assert!(rest.is_empty());
    frame
}

proptest! {
    #[test]
    fn publish_is_read_as_the_library_writes_it(
        exchange in "\\PC{0,60}", key in "\\PC{0,60}", mandatory: bool, immediate: bool,
    ) {
        let theirs = basic::Publish { exchange: (*exchange).into(), routing_key: (*key).into(), mandatory, immediate };
        let ours = Publish { exchange: exchange.as_bytes(), routing_key: key.as_bytes(), mandatory, immediate };
        assert_eq!(Publish::read(&payload(AMQPMethod::Publish(theirs))), Ok(ours));
    }

    #[test]
    fn settlements_are_read_as_the_library_writes_them(delivery_tag: u64, multiple: bool, requeue: bool) {
        let refusal = if requeue { Verdict::Requeue } else { Verdict::Reject };
        for (theirs, multiple, verdict) in [
            (AMQPMethod::Ack(basic::Ack { delivery_tag, multiple }), multiple, Verdict::Ack),
            (AMQPMethod::Reject(basic::Reject { delivery_tag, requeue }), false, refusal),
            (AMQPMethod::Nack(basic::Nack { delivery_tag, multiple, requeue }), multiple, refusal),
        ] {
            assert_eq!(Settle::read(&payload(theirs)), Ok(Some(Settle { tag: delivery_tag, multiple, verdict })));
        }
    }

    #[test]
    fn envelopes_are_written_as_the_library_reads_them(
        channel in 1u16.., consumer in "\\PC{0,60}", exchange in "\\PC{0,60}", key in "\\PC{0,60}",
        tag: u64, redelivered: bool, remaining: u32,
    ) {
        let (x, k) = (|| (*exchange).into(), || (*key).into());
        let deliver = basic::Deliver {
            consumer_tag: (*consumer).into(), delivery_tag: tag, redelivered, exchange: x(), routing_key: k(),
        };
        let get_ok = basic::GetOk {
            delivery_tag: tag, redelivered, exchange: x(), routing_key: k(), message_count: remaining,
        };
        let returned = basic::Return { reply_code: 312, reply_text: "NO_ROUTE".into(), exchange: x(), routing_key: k() };
        for (ours, theirs) in [
            (Envelope::Deliver { consumer_tag: consumer.as_bytes(), tag, redelivered }, AMQPMethod::Deliver(deliver)),
            (Envelope::GetOk { tag, redelivered, remaining }, AMQPMethod::GetOk(get_ok)),
            (Envelope::Unroutable, AMQPMethod::Return(returned)),
        ] {
            let frame = written(|out| ours.write(out, channel, exchange.as_bytes(), key.as_bytes()));
            assert_eq!(frame, AMQPFrame::Method(channel, AMQPClass::Basic(theirs)));
        }
    }

    #[test]
    fn confirms_are_written_as_the_library_reads_them(delivery_tag: u64, multiple: bool) {
        for (accepted, theirs) in [
            (true, AMQPMethod::Ack(basic::Ack { delivery_tag, multiple })),
            (false, AMQPMethod::Nack(basic::Nack { delivery_tag, multiple, requeue: false })),
        ] {
            let frame = written(|out| method::write_confirm(out, 7, delivery_tag, multiple, accepted));
            assert_eq!(frame, AMQPFrame::Method(7, AMQPClass::Basic(theirs)));
        }
    }
}

#[test]
fn frame_is_taken_only_when_whole() {
    let bytes = b"\x03\x01\x02\0\0\0\x02hi\xCE!";
    for len in 0..bytes.len() - 1 {
        assert_eq!(Frame::take(&mut &bytes[..len], 4096), Ok(None));
    }
    let mut input = &bytes[..];
    assert_eq!(
        Frame::take(&mut input, 4096),
        Ok(Some(Frame { kind: frame::BODY, channel: 258, payload: b"hi" }))
    );
    assert_eq!(input, b"!");
}

#[test]
fn oversized_frame_is_refused_before_its_payload_arrives() {
    assert_eq!(Frame::take(&mut &b"\x03\0\x01\0\0\x10\0"[..], 4096), Ok(None));
    assert_eq!(Frame::take(&mut &b"\x03\0\x01\0\0\x10\x01"[..], 4096).unwrap_err().code(), 501);
}

#[test]
fn wrong_end_marker_is_a_frame_error() {
    assert_eq!(Frame::take(&mut &b"\x08\0\0\0\0\0\0\0"[..], 4096).unwrap_err().code(), 501);
}

#[test]
fn disputed_tags_are_read_as_the_errata_say_and_written_in_the_common_form() {
    let cases: [(&[u8], Value<'_>, u8); 5] = [
        (b"s\xFF\xFE", Value::I16(-2), b's'),
        (b"U\xFF\xFE", Value::I16(-2), b's'),
        (b"l\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFE", Value::I64(-2), b'l'),
        (b"L\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFE", Value::I64(-2), b'l'),
        (b"x\0\0\0\x01\xFF", Value::Bytes(b"\xFF"), b'x'),
    ];
    for (encoded, expected, tag) in cases {
        let mut out = Vec::new();
        table::read(&[b"\x01k", encoded].concat(), 0, |name, value| {
            assert_eq!(value, expected);
            table::write_entry(&mut out, name, value);
        })
        .unwrap();
        assert_eq!(out, [b"\x01k", &[tag][..], &encoded[1..]].concat());
    }
}

#[test]
fn nesting_past_the_limit_is_refused() {
    let nested = |depth| {
        let wrap = |inner: Vec<u8>, _| [b"A", &(inner.len() as u32).to_be_bytes()[..], &inner].concat();
        [b"\x01k".to_vec(), (0..depth).fold(b"V".to_vec(), wrap)].concat()
    };
    assert_eq!(table::read(&nested(32), 32, |_, _| {}), Ok(()));
    assert_eq!(table::read(&nested(33), 32, |_, _| {}).unwrap_err().code(), 406);
}
