//! What the tests of all modules share: `amq-protocol` as a second opinion.

use amq_protocol::frame::{AMQPFrame, WriteContext, gen_frame, parse_frame};
use amq_protocol::types::{AMQPValue, FieldTable};

pub(crate) fn encode(frame: &AMQPFrame) -> Vec<u8> {
    gen_frame(frame)(WriteContext::from(Vec::new())).unwrap().write
}

pub(crate) fn decode(mut bytes: &[u8]) -> Vec<AMQPFrame> {
    let mut frames = Vec::new();
    while !bytes.is_empty() {
        let frame;
        (bytes, frame) = parse_frame(bytes).unwrap();
        frames.push(frame);
    }
    frames
}

pub(crate) fn table<const N: usize>(entries: [(&str, AMQPValue); N]) -> FieldTable {
    FieldTable::from(std::collections::BTreeMap::from(entries.map(|(name, value)| (name.into(), value))))
}
