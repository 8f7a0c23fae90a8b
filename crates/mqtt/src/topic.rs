//! Topics to routing keys and back: `/` and `.` swap places, and so do `+` and `*`.

use crossmq_core::text::{is_legal, is_legal_char};
use percent_encoding::percent_encode_byte;

use crate::codec::Fault;

/// Appends the routing key of a topic name, if that is what it is.
#[inline]
pub(crate) fn push_key(out: &mut Vec<u8>, topic: &[u8]) -> Result<(), Fault> {
    if push_swapped(out, topic, b'+') { Ok(()) } else { check_name(topic) }
}

pub(crate) fn check_name(topic: &[u8]) -> Result<(), Fault> {
    Fault::malformed("the topic holds a control character or is not UTF-8").unless(is_legal(topic))?;
    Fault::malformed("the topic holds a wildcard")
        .unless(!topic.iter().any(|byte| matches!(byte, b'+' | b'#')))
}

/// The binding key of a filter.
pub(crate) fn pattern(filter: &[u8]) -> Vec<u8> {
    filter.iter().copied().map(swap).collect()
}

/// Appends the topic of any routing key.
#[inline]
pub(crate) fn push_topic(out: &mut Vec<u8>, key: &[u8]) {
    let start = out.len();
    if !push_swapped(out, key, b'*') {
        out.truncate(start);
        push_escaped(out, key, &['*', '#'], swap);
    }
}

/// Appends the name of a queue or an exchange as one level.
pub(crate) fn push_level(out: &mut Vec<u8>, name: &[u8]) {
    push_escaped(out, name, &['/', '+', '#', '%'], |byte| byte);
}

/// Leaves `*` of just the four bytes that swap. Each pair differs in its lowest bit only.
const SWAP_MASK: u8 = 0b1111_1010;

#[inline(always)]
fn swap(byte: u8) -> u8 {
    byte ^ u8::from(byte & SWAP_MASK == b'*')
}

/// Tells whether the text was all printable ASCII, without `#` and without `wildcard`.
///
/// It works on eight bytes at a time. The last word overlaps the one before.
#[inline(always)]
fn push_swapped(out: &mut Vec<u8>, text: &[u8], wildcard: u8) -> bool {
    let end = out.len() + text.len();
    let mut unusual = 0;
    let mut push = |out: &mut Vec<u8>, word: u64| {
        let is = |byte| zero_bytes(word ^ each(byte));
        unusual |= word | zero_bytes(word & each(0xE0)) | is(0x7F) | is(b'#') | is(wildcard);
        let swapped = word ^ (zero_bytes((word & each(SWAP_MASK)) ^ each(b'*')) >> 7);
        out.extend_from_slice(&swapped.to_le_bytes());
    };
    let (words, rest) = text.as_chunks();
    words.iter().for_each(|word| push(out, u64::from_le_bytes(*word)));
    match text.last_chunk() {
        _ if rest.is_empty() => {}
        Some(last) => {
            out.truncate(end - 8);
            push(out, u64::from_le_bytes(*last));
        }
        None => {
            push(out, rest.iter().rfold(each(b' '), |word, &byte| word << 8 | u64::from(byte)));
            out.truncate(end);
        }
    }
    unusual & each(0x80) == 0
}

#[inline(always)]
const fn each(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// Sets the top bit of exactly those bytes that are zero.
#[inline(always)]
fn zero_bytes(word: u64) -> u64 {
    !(((word & each(0x7F)) + each(0x7F)) | word) & each(0x80)
}

fn push_escaped(out: &mut Vec<u8>, bytes: &[u8], reserved: &[char], map: impl Fn(u8) -> u8) {
    let escape = |out: &mut Vec<u8>, bytes: &[u8]| {
        out.extend(bytes.iter().flat_map(|&byte| percent_encode_byte(byte).bytes()));
    };
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            let mut buffer = [0; 4];
            let encoded = c.encode_utf8(&mut buffer).as_bytes();
            if is_legal_char(c) && !reserved.contains(&c) {
                out.extend(encoded.iter().copied().map(&map));
            } else {
                escape(out, encoded);
            }
        }
        escape(out, chunk.invalid());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn key(topic: &str) -> Result<Vec<u8>, Fault> {
        let mut key = Vec::new();
        push_key(&mut key, topic.as_bytes()).map(|()| key)
    }

    fn topic(key: &[u8]) -> String {
        let mut topic = b"kept".to_vec();
        push_topic(&mut topic, key);
        String::from_utf8(topic).unwrap().strip_prefix("kept").unwrap().to_owned()
    }

    #[test]
    fn separators_and_wildcards_swap() {
        for (topic, expected) in
            [("spBv1.0/g/NDATA", "spBv1/0.g.NDATA"), ("a/*", "a.+"), ("/a", ".a"), ("a//b", "a..b")]
        {
            assert_eq!(key(topic).unwrap(), expected.as_bytes());
        }
        assert_eq!(pattern(b"sensors/+/temp/#"), b"sensors.*.temp.#");
    }

    #[test]
    fn bytes_that_no_topic_may_hold_are_escaped() {
        assert_eq!(topic(b"a.*"), "a/%2A");
        assert_eq!(topic(b"#.\0\n\x7F.\xFF.\xC3\xA9+\xEF\xBF\xBF"), "%23/%00%0A%7F/%FF/\u{e9}*%EF%BF%BF");
    }

    #[test]
    fn illegal_character_is_found_at_every_place() {
        for len in 1..50 {
            for at in 0..len {
                for bad in ["+", "#", "\0", "\x1F", "\x7F", "\u{9F}", "\u{FFFF}"] {
                    let topic = format!("{}{bad}{}", "a".repeat(at), "b".repeat(len - at - 1));
                    assert!(key(&topic).is_err(), "{topic:?}");
                }
            }
        }
    }

    proptest! {
        #[test]
        fn topics_come_back_unchanged(name in "[a-c./*%$ é𪛔]{1,70}|[ -\"$-*,-~]{1,70}") {
            let key = key(&name).unwrap();
            prop_assert_eq!(key.split(|&byte| byte == b'.').count(), name.split('/').count());
            prop_assert_eq!(topic(&key), name);
        }

        #[test]
        fn every_key_has_a_legal_topic(key in prop::collection::vec(any::<u8>(), 0..40)) {
            prop_assert_eq!(check_name(topic(&key).as_bytes()), Ok(()));
        }
    }
}
