//! AMQP's frames, methods, content headers and field tables.
#![no_main]

use crossmq_amqp::fuzzing;

libfuzzer_sys::fuzz_target!(|input: &[u8]| crossmq_fuzz::parse(input, |mut choices| {
    match choices.below(4) {
        0 => fuzzing::frames(choices.number(), choices.rest()),
        1 => fuzzing::method(&[&[0, choices.byte(), 0, choices.byte()], choices.rest()].concat()),
        2 => fuzzing::properties(choices.rest()),
        _ => {
            let entries = choices.rest();
            fuzzing::properties(&[&[0x20, 0], &(entries.len() as u32).to_be_bytes()[..], entries].concat());
        }
    }
}));
