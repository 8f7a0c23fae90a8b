//! What a destination's text means.

use std::borrow::Cow;

use memchr::memchr;

use crate::error::Error;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Destination<'a> {
    /// `/topic/KEY`.
    Topic(Cow<'a, [u8]>),
    /// `/exchange/NAME` or `/exchange/NAME/KEY`.
    Exchange { name: Cow<'a, [u8]>, key: Option<Cow<'a, [u8]>> },
    /// `/queue/NAME` or a bare name: declared if it is missing.
    Queue(Cow<'a, [u8]>),
    /// `/amq/queue/NAME` or `/reply-queue/NAME`: never declared.
    ExistingQueue(Cow<'a, [u8]>),
    /// `/temp-queue/X`: this connection's own name for a private queue.
    TempQueue,
}

impl<'a> Destination<'a> {
    #[inline]
    pub(crate) fn parse(text: &'a [u8]) -> Result<Self, Error> {
        let named = |prefix: &str| text.strip_prefix(prefix.as_bytes()).filter(|name| !name.is_empty());
        Ok(if let Some(key) = named("/topic/") {
            Self::Topic(unescape(key))
        } else if let Some(name) = named("/queue/") {
            Self::Queue(unescape(name))
        } else if let Some(path) = named("/exchange/").filter(|path| !path.starts_with(b"/")) {
            let (name, key) =
                memchr(b'/', path).map_or((path, None), |at| (&path[..at], Some(&path[at + 1..])));
            Self::Exchange { name: unescape(name), key: key.map(unescape) }
        } else if let Some(name) = named("/amq/queue/") {
            Self::ExistingQueue(unescape(name))
        } else if let Some(name) = named("/reply-queue/") {
            Self::ExistingQueue(name.into())
        } else if named("/temp-queue/").is_some() {
            Self::TempQueue
        } else if text.first().is_some_and(|&first| first != b'/') {
            Self::Queue(text.into())
        } else {
            return Err(Error::BadDestination(text.into()));
        })
    }

    /// The exchange and routing key of a message that is sent here.
    #[inline]
    pub(crate) fn route<'b>(&'b self, topic_exchange: &'b str) -> Option<(&'b [u8], &'b [u8])> {
        match self {
            Self::Topic(key) => Some((topic_exchange.as_bytes(), key)),
            Self::Exchange { name, key } => Some((name, key.as_deref().unwrap_or_default())),
            Self::Queue(name) | Self::ExistingQueue(name) => Some((b"", name)),
            Self::TempQueue => None,
        }
    }
}

/// The binding key of a topic subscription, in which a last word `>` is ActiveMQ's `#`.
pub(crate) fn topic_pattern(key: &[u8]) -> Cow<'_, [u8]> {
    match key.strip_suffix(b">") {
        Some(stem @ ([] | [.., b'.'])) => [stem, b"#"].concat().into(),
        _ => key.into(),
    }
}

/// RabbitMQ's clients write a slash inside a name as `%2F`. So that a key which holds that text comes back
/// unchanged, it is written `%252F`, and so on. No other percent sign is special.
fn starts_with_escape(text: &[u8]) -> bool {
    text.strip_prefix(b"%").is_some_and(|digits| digits.chunks(2).find(|pair| pair != b"25") == Some(b"2F"))
}

#[inline]
pub(crate) fn has_escape(text: &[u8]) -> bool {
    text.contains(&b'%') && (0..text.len()).any(|at| starts_with_escape(&text[at..]))
}

#[inline]
fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    if !has_escape(text) {
        return text.into();
    }
    let mut plain = Vec::with_capacity(text.len());
    while let Some(&first) = text.first() {
        let (byte, len) = match starts_with_escape(text) {
            true => (if text.starts_with(b"%2F") { b'/' } else { b'%' }, 3),
            false => (first, 1),
        };
        plain.push(byte);
        text = &text[len..];
    }
    plain.into()
}

/// A routing key as a destination spells it. Its slashes need no escape, but a client may expect one.
#[inline]
pub(crate) fn escape(key: &[u8], slashes_too: bool) -> Cow<'_, [u8]> {
    if !slashes_too && !has_escape(key) {
        return key.into();
    }
    let spelling = |at: usize| match key[at] {
        b'/' if slashes_too => b"%2F",
        _ if starts_with_escape(&key[at..]) => b"%25",
        _ => &key[at..=at],
    };
    (0..key.len()).flat_map(spelling).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(text: &str) -> (String, String) {
        let destination = Destination::parse(text.as_bytes()).unwrap();
        let (exchange, key) = destination.route("amq.topic").unwrap();
        (String::from_utf8_lossy(exchange).into(), String::from_utf8_lossy(key).into())
    }

    #[test]
    fn each_form_names_an_exchange_and_a_key() {
        for (text, exchange, key) in [
            ("/topic/a.b", "amq.topic", "a.b"),
            ("/topic/a/b", "amq.topic", "a/b"),
            ("/topic/a%2Fb%20", "amq.topic", "a/b%20"),
            ("/queue/q", "", "q"),
            ("local::mq04:queue:q01", "", "local::mq04:queue:q01"),
            ("/amq/queue/a%2Fb", "", "a/b"),
            ("/reply-queue/a%2Fb/c", "", "a%2Fb/c"),
            ("/exchange/x", "x", ""),
            ("/exchange/x/", "x", ""),
            ("/exchange/x%2Fy/a/b", "x/y", "a/b"),
        ] {
            assert_eq!(route(text), (exchange.into(), key.into()), "{text}");
        }
    }

    #[test]
    fn any_key_comes_back_from_its_spelling() {
        for key in ["a/b", "%2F", "%252F/", "%%2F", "%/", "%25/", "%25", "100%", "%2f"] {
            for slashes_too in [false, true] {
                assert_eq!(unescape(&escape(key.as_bytes(), slashes_too)), key.as_bytes());
            }
        }
        assert_eq!(escape(b"a/%2F%25", false), &b"a/%252F%25"[..]);
    }

    #[test]
    fn unknown_prefix_or_missing_name_is_refused() {
        for text in ["", "/", "/topics/a", "/queue/", "/topic/", "/exchange/", "/exchange//k", "/temp-queue/"]
        {
            assert!(Destination::parse(text.as_bytes()).is_err(), "{text}");
        }
    }

    #[test]
    fn only_a_whole_last_word_is_activemqs_wildcard() {
        for (key, pattern) in [(">", "#"), ("a.>", "a.#"), ("a>", "a>"), ("a.>.b", "a.>.b")] {
            assert_eq!(topic_pattern(key.as_bytes()), pattern.as_bytes());
        }
    }
}
