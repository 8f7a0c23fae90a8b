//! The three protocol versions, and what a header may hold in each.

use memchr::{memchr, memchr2, memchr3};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Version {
    /// Has no escapes, which is also how CONNECT and CONNECTED are written in every version.
    #[default]
    V1_0,
    V1_1,
    V1_2,
}

impl Version {
    pub(crate) const SUPPORTED: &str = "1.0,1.1,1.2";

    /// The newest version that an `accept-version` header lists.
    pub(crate) fn negotiate(accepted: &[u8]) -> Option<Self> {
        let offered = |version: &Self| {
            accepted.split(|&byte| byte == b',').any(|name| name.trim_ascii() == version.name().as_bytes())
        };
        [Self::V1_2, Self::V1_1, Self::V1_0].into_iter().find(offered)
    }

    pub(crate) fn name(self) -> &'static str {
        self.title().trim_start_matches("STOMP ")
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::V1_0 => "STOMP 1.0",
            Self::V1_1 => "STOMP 1.1",
            Self::V1_2 => "STOMP 1.2",
        }
    }

    /// Whether every client reads this text back as one header value. Before 1.2 a carriage return has no
    /// escape, and some clients take it for the end of the line.
    pub(crate) fn holds(self, text: &[u8]) -> bool {
        let breaker = match self {
            Self::V1_0 => memchr3(0, b'\r', b'\n', text),
            Self::V1_1 => memchr2(0, b'\r', text),
            Self::V1_2 => memchr(0, text),
        };
        breaker.is_none() && str::from_utf8(text).is_ok()
    }

    /// Like [`Version::holds`], but lets pass what a STOMP client of this version could itself have sent.
    pub(crate) fn relays(self, bytes: &[u8]) -> bool {
        !bytes.contains(&0)
            && (self >= Self::V1_1 || !bytes.contains(&b'\n'))
            && (self >= Self::V1_2 || !bytes.ends_with(b"\r"))
    }

    /// A header's value as it is written.
    pub(crate) fn to_wire(self, value: &[u8]) -> Vec<u8> {
        let mut wire = Vec::new();
        super::Writer::new(&mut wire, self).value(value);
        wire
    }

    /// The letter that stands for `byte` behind a backslash.
    pub(super) fn escape(self, byte: u8) -> Option<u8> {
        match byte {
            _ if self == Self::V1_0 => None,
            b'\\' => Some(b'\\'),
            b':' => Some(b'c'),
            b'\n' => Some(b'n'),
            b'\r' if self == Self::V1_2 => Some(b'r'),
            _ => None,
        }
    }

    /// `None` if the text has an escape that this version does not define.
    pub(super) fn unescape(self, mut text: &[u8]) -> Option<Vec<u8>> {
        let mut plain = Vec::with_capacity(text.len());
        while let Some(at) = memchr(b'\\', text) {
            let letter = *text.get(at + 1)?;
            plain.extend_from_slice(&text[..at]);
            plain.push(*b":\\\n\r".iter().find(|&&byte| self.escape(byte) == Some(letter))?);
            text = &text[at + 2..];
        }
        plain.extend_from_slice(text);
        Some(plain)
    }
}
