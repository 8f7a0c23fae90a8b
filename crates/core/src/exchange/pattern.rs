//! One topic pattern, to pick messages by their keys on an exchange of any type.

use super::{Exchange, Route, Target, Trie, check_levels};
use crate::{BindingOptions, Error, Message, Timestamp};

pub struct Pattern {
    text: Box<[u8]>,
    trie: Trie,
}

impl Pattern {
    pub fn new(text: &[u8], most_levels: usize) -> Result<Self, Error> {
        check_levels(text, most_levels)?;
        let route = Route {
            guard: None,
            target: Target::Queue(0),
            options: BindingOptions::default(),
            starts_with_wildcard: false,
        };
        let mut trie = Trie::default();
        trie.add(text, 0, route);
        Ok(Self { text: text.into(), trie })
    }

    pub fn matches(&self, key: &[u8]) -> bool {
        let mut matches = false;
        self.trie.route(key, &mut |_| matches = true);
        matches
    }
}

impl Exchange {
    pub(crate) fn retained_matching(&self, pattern: &Pattern, now: Timestamp) -> Vec<Message> {
        self.retained_where(&pattern.text, now, |message| pattern.matches(message.routing_key()))
    }
}
