//! MQTT's packets, properties, topics and filters.
#![no_main]

use crossmq_mqtt::fuzzing;

libfuzzer_sys::fuzz_target!(|input: &[u8]| crossmq_fuzz::parse(input, |mut choices| {
    match choices.below(4) {
        0 => fuzzing::packet(choices.number(), choices.rest()),
        1 | 2 => {
            // With the right length, in the padded form that fits any.
            let (first, fields) = (choices.byte(), choices.rest());
            let length =
                [fields.len() as u8 | 0x80, (fields.len() >> 7) as u8 | 0x80, (fields.len() >> 14) as u8];
            fuzzing::packet(fields.len(), &[&[first], &length[..], fields].concat());
        }
        _ => {
            let prefix = choices.pick(&["", "$share/g/", "$exchange/", "$queue/", "$SYS/", "amq.topic/"]);
            fuzzing::names(&[prefix.as_bytes(), choices.bytes()].concat(), choices.rest());
        }
    }
}));
