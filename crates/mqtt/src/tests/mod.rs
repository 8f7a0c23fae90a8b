//! Tests of the adapter as a whole, on byte strings and a made-up clock.

mod bridge;
mod connect;
mod crash;
mod durability;
mod fixture;
mod mapping;
mod publish;
mod sessions;
mod shared;
mod subscribe;
mod wills;

/// Hexadecimal bytes, with text between single quotes.
pub(crate) fn hex(notation: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (index, part) in notation.split('\'').enumerate() {
        if index % 2 == 1 {
            bytes.extend_from_slice(part.as_bytes());
            continue;
        }
        let digits = part.replace(' ', "");
        bytes.extend(
            (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()),
        );
    }
    bytes
}

/// Puts the length in front of what the notation spells.
fn sized(notation: &str) -> String {
    let mut length = Vec::new();
    crate::codec::write::varint(&mut length, hex(notation).len());
    length.iter().map(|byte| format!("{byte:02X}")).chain([format!(" {notation} ")]).collect()
}

/// A packet's first byte and the rest; the length goes between them.
fn packet(notation: &str) -> Vec<u8> {
    let (first, rest) = notation.split_at(2);
    hex(&format!("{first} {}", sized(rest)))
}

fn text(text: &str) -> String {
    format!("{:04X} '{text}' ", text.len())
}

fn pair(name: &str, value: &str) -> String {
    format!("26 {} {}", text(name), text(value))
}
