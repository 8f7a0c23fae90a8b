//! What a destination's text means.

use std::borrow::Cow;

use memchr::{memchr, memmem};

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
            Self::Topic(restore_slashes(key))
        } else if let Some(name) = named("/queue/") {
            Self::Queue(restore_slashes(name))
        } else if let Some(path) = named("/exchange/").filter(|path| !path.starts_with(b"/")) {
            let (name, key) =
                memchr(b'/', path).map_or((path, None), |at| (&path[..at], Some(&path[at + 1..])));
            Self::Exchange { name: restore_slashes(name), key: key.map(restore_slashes) }
        } else if let Some(name) = named("/amq/queue/") {
            Self::ExistingQueue(restore_slashes(name))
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

/// RabbitMQ's clients write a slash inside a name this way.
pub(crate) const ESCAPED_SLASH: &[u8] = b"%2F";

#[inline]
pub(crate) fn has_escaped_slash(text: &[u8]) -> bool {
    text.contains(&b'%') && memmem::find(text, ESCAPED_SLASH).is_some()
}

#[inline]
fn restore_slashes(text: &[u8]) -> Cow<'_, [u8]> {
    if !has_escaped_slash(text) {
        return text.into();
    }
    let (mut plain, mut from) = (Vec::with_capacity(text.len()), 0);
    for at in memmem::find_iter(text, ESCAPED_SLASH) {
        plain.extend(text[from..at].iter().chain(b"/"));
        from = at + ESCAPED_SLASH.len();
    }
    plain.extend_from_slice(&text[from..]);
    plain.into()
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
