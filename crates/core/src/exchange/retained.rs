//! The last retained message of each routing key of one exchange.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::topic::split_word;
use crate::{Message, Timestamp};

#[derive(Default)]
pub(crate) struct RetainedMessages {
    all: BTreeSet<ByKey>,
    /// Those that expire, by when.
    expiring: BTreeSet<(Timestamp, ByKey)>,
}

impl RetainedMessages {
    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn get(&self, key: &[u8]) -> Option<&Message> {
        self.all.get(key).map(|found| &found.0)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Message> {
        self.all.iter().map(|found| &found.0)
    }

    pub(crate) fn set(&mut self, message: Message) {
        let new = expiry(&message);
        let old = self.all.replace(ByKey(message));
        self.forget_expiry(old);
        self.expiring.extend(new);
    }

    pub(crate) fn clear(&mut self, key: &[u8]) {
        let old = self.all.take(key);
        self.forget_expiry(old);
    }

    fn forget_expiry(&mut self, old: Option<ByKey>) {
        if let Some(old) = old.and_then(|old| expiry(&old.0)) {
            self.expiring.remove(&old);
        }
    }

    pub(crate) fn next_expiry(&self) -> Timestamp {
        self.expiring.first().map_or(Timestamp::NEVER, |(at, _)| *at)
    }

    pub(crate) fn pop_expired(&mut self, now: Timestamp) -> Option<Message> {
        let (_, expired) = (self.next_expiry() <= now).then(|| self.expiring.pop_first())??;
        self.all.remove(&expired);
        Some(expired.0)
    }

    /// Visits every message that `pattern` matches and few others, by seeking past keys that cannot match.
    pub(super) fn candidates(&self, pattern: &[u8], visit: &mut dyn FnMut(&Message)) {
        self.below(&mut Vec::new(), pattern, visit);
    }

    /// `prefix` is empty or ends in a dot, and `pattern` is for the words behind it.
    fn below(&self, prefix: &mut Vec<u8>, pattern: &[u8], visit: &mut dyn FnMut(&Message)) {
        let depth = prefix.len();
        match split_word(pattern) {
            (b"#", _) => {
                // `/` is the byte after `.`, so this is past every key below the prefix.
                let end = prefix.strip_suffix(b".").map(|words| [words, b"/"].concat());
                let under = (Included(&prefix[..]), end.as_deref().map_or(Unbounded, Excluded));
                self.all.range::<[u8], _>(under).for_each(|found| visit(&found.0));
            }
            (b"*", rest) => {
                let mut cursor = self.all.range::<[u8], _>((Included(&prefix[..]), Unbounded));
                while let Some(found) = cursor.next().filter(|found| found.key().starts_with(prefix)) {
                    let (word, Some(_)) = split_word(&found.key()[depth..]) else {
                        visit(&found.0);
                        continue;
                    };
                    prefix.extend_from_slice(word);
                    self.descend(prefix, rest, visit);
                    prefix.push(b'/');
                    cursor = self.all.range::<[u8], _>((Included(&prefix[..]), Unbounded));
                    prefix.truncate(depth);
                }
            }
            (word, rest) => {
                prefix.extend_from_slice(word);
                self.get(prefix).into_iter().for_each(&mut *visit);
                self.descend(prefix, rest, visit);
                prefix.truncate(depth);
            }
        }
    }

    fn descend(&self, prefix: &mut Vec<u8>, pattern: Option<&[u8]>, visit: &mut dyn FnMut(&Message)) {
        if let Some(pattern) = pattern {
            prefix.push(b'.');
            self.below(prefix, pattern, visit);
            prefix.pop();
        }
    }
}

impl FromIterator<Message> for RetainedMessages {
    fn from_iter<I: IntoIterator<Item = Message>>(messages: I) -> Self {
        let all: BTreeSet<_> = messages.into_iter().map(ByKey).collect();
        Self { expiring: all.iter().filter_map(|found| expiry(&found.0)).collect(), all }
    }
}

fn expiry(message: &Message) -> Option<(Timestamp, ByKey)> {
    (message.expires_at() < Timestamp::NEVER).then(|| (message.expires_at(), ByKey(message.clone())))
}

struct ByKey(Message);

impl ByKey {
    fn key(&self) -> &[u8] {
        self.0.routing_key()
    }
}

impl Borrow<[u8]> for ByKey {
    fn borrow(&self) -> &[u8] {
        self.key()
    }
}

impl Ord for ByKey {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(other.key())
    }
}

impl PartialOrd for ByKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for ByKey {}
