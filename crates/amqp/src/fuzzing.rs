//! Rules that the codec keeps for any bytes, with `amq-protocol` as a second opinion. Each panics if not.
#![allow(clippy::unwrap_used)]

use amq_protocol::frame::{AMQPFrame, parse_frame};
use amq_protocol::protocol::basic::AMQPMethod as Basic;
use amq_protocol::protocol::queue::AMQPMethod as Queue;
use amq_protocol::protocol::{AMQPClass, BasicProperties};
use crossmq_core::{Draft, Limits, Message, Protocol, Timestamp, Verdict};

use crate::mapping::inbound::Reader;
use crate::mapping::outbound::Writer;
use crate::wire::content::{Assembly, Content, Header};
use crate::wire::frame::{self, Frame, LEAST_FRAME_MAX};
use crate::wire::method::{Envelope, MethodId, Publish, Settle, read_control};
use crate::wire::table;

/// A frame is written as it was read and not taken early. A message is the same in place and assembled.
pub fn frames(cut: usize, mut input: &[u8]) {
    loop {
        let before = input;
        let Ok(Some(frame)) = Frame::take(&mut input, LEAST_FRAME_MAX) else { return };
        let mut written = Vec::new();
        frame::write(&mut written, frame.kind, frame.channel, |out| out.extend(frame.payload));
        assert_eq!(written, before[..before.len() - input.len()]);
        assert_eq!(Frame::take(&mut &written[..cut % written.len()], LEAST_FRAME_MAX), Ok(None));
        let (mut rest, mut pieces) = (input, input);
        _ = Content::following(frame, &mut rest, LEAST_FRAME_MAX, |content| {
            let mut assembly = Assembly::new(frame.payload);
            while assembly.content().unwrap().is_none() {
                assembly.push(Frame::take(&mut pieces, LEAST_FRAME_MAX).unwrap().unwrap()).unwrap();
            }
            assert_eq!(assembly.content().unwrap(), Some(*content));
            Ok(())
        });
        assert_eq!(pieces, rest);
    }
}

/// The methods that are read in place say what the library says.
pub fn method(payload: &[u8]) {
    let settle = Settle::read(payload).map(|settle| settle.map(|it| (it.tag, it.multiple, it.verdict)));
    let publish = (MethodId::of(payload) == MethodId::PUBLISH).then(|| Publish::read(payload));
    let refusal = |requeue| if requeue { Verdict::Requeue } else { Verdict::Reject };
    let Ok(method) = read_control(payload) else { return assert!(!matches!(settle, Ok(Some(_)))) };
    let expected = match &method {
        AMQPClass::Basic(Basic::Ack(it)) => Some((it.delivery_tag, it.multiple, Verdict::Ack)),
        AMQPClass::Basic(Basic::Reject(it)) => Some((it.delivery_tag, false, refusal(it.requeue))),
        AMQPClass::Basic(Basic::Nack(it)) => Some((it.delivery_tag, it.multiple, refusal(it.requeue))),
        AMQPClass::Basic(Basic::Publish(it)) => {
            let (exchange, routing_key) =
                (it.exchange.as_str().as_bytes(), it.routing_key.as_str().as_bytes());
            let expected =
                Publish { exchange, routing_key, mandatory: it.mandatory, immediate: it.immediate };
            return assert_eq!(publish, Some(Ok(expected)));
        }
        AMQPClass::Queue(Queue::Declare(it)) => {
            let arguments = table::from_arguments(&it.arguments, Limits::default().header_depth);
            let count = arguments.map(|arguments| arguments.as_table().iter().count());
            return assert!(count.ok().is_none_or(|count| count == it.arguments.inner().len()));
        }
        _ => None,
    };
    assert_eq!(settle, Ok(expected));
}

/// Property flags and values reach an AMQP consumer unchanged, and fit its frames whatever their origin.
pub fn properties(encoded: &[u8]) {
    let sent = [&[0, 60], &[0; 10][..], encoded].concat();
    let Some(message) = read(&sent) else { return };
    let delivered = deliver(&message.draft(), u32::MAX);
    assert_eq!(read(&delivered).as_ref(), Some(&message));
    if let Some(sent) = library_reads(&sent) {
        // The number in `expiration` is written anew. As text, NaN equals itself.
        let shown = |properties: BasicProperties| format!("{:?}", properties.with_expiration("".into()));
        assert_eq!(library_reads(&delivered).map(shown), Some(shown(sent)));
    }
    deliver(&message.draft(), LEAST_FRAME_MAX);
    let bridged = deliver(&Draft { origin: Protocol::Stomp, ..message.draft() }, LEAST_FRAME_MAX);
    Header::read(&bridged).unwrap();
}

fn read(header: &[u8]) -> Option<Message> {
    let publish = Publish { exchange: b"", routing_key: b"k", mandatory: false, immediate: false };
    let content = Content { publish, header: Header::read(header).ok()?, body: b"" };
    Some(Message::new(&Reader::new(&Limits::default()).read(&content, None).ok()?, Timestamp(0)))
}

/// The payload of the content header.
fn deliver(message: &Draft<'_>, frame_max: u32) -> Vec<u8> {
    let mut out = Vec::new();
    Writer { frame_max, binary_correlation: true }.write(&mut out, 1, Envelope::Unroutable, message);
    let (input, payload_max) = (&mut &out[..], frame_max - frame::OVERHEAD_BYTES as u32);
    std::iter::from_fn(|| Frame::take(input, payload_max).unwrap()).last().unwrap().payload.to_vec()
}

fn library_reads(header: &[u8]) -> Option<BasicProperties> {
    let mut bytes = Vec::new();
    frame::write(&mut bytes, frame::HEADER, 1, |out| out.extend(header));
    match parse_frame(&bytes[..]) {
        Ok((_, AMQPFrame::Header(_, header))) => Some(header.properties),
        _ => None,
    }
}
