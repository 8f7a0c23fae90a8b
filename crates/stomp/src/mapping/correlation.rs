//! Correlation data, which must reach its sender again byte for byte.
//!
//! The core keeps it armoured. A client sees the data itself where a header can hold it and the armour
//! where it cannot, and each function here undoes the other.

use std::borrow::Cow;

use crossmq_core::text::{armour, unarmour};

use crate::codec::Version;

pub(super) fn to_core(value: &[u8], version: Version) -> Cow<'_, [u8]> {
    // Bytes that are not UTF-8 stay bare, or other STOMP clients would get them armoured.
    if str::from_utf8(value).is_err() || stays_armoured(value, version) {
        value.into()
    } else {
        armour(value)
    }
}

pub(super) fn from_core(text: &[u8], version: Version) -> Cow<'_, [u8]> {
    if stays_armoured(text, version) { text.into() } else { unarmour(text) }
}

fn stays_armoured(text: &[u8], version: Version) -> bool {
    match unarmour(text) {
        Cow::Owned(data) => !version.holds(&data) || stays_armoured(&data, version),
        Cow::Borrowed(_) => false,
    }
}
