//! The topic exchange: a trie of patterns in which `*` is one word and `#` is any number of them.

use foldhash::{HashMap, HashSet};

use super::{Route, Routes};
use crate::Error;

/// The words of a key that are still to be read. An empty key has none, but `a.` ends in an empty word.
type Words<'a> = Option<&'a [u8]>;

#[inline]
fn words(key: &[u8]) -> Words<'_> {
    (!key.is_empty()).then_some(key)
}

#[inline]
pub(super) fn split_word(key: &[u8]) -> (&[u8], Words<'_>) {
    match key.iter().position(|&byte| byte == b'.') {
        Some(dot) => (&key[..dot], Some(&key[dot + 1..])),
        None => (key, None),
    }
}

/// The limit bounds the depth of the trie, and with it the recursion.
#[inline]
pub(crate) fn check_levels(key: &[u8], limit: usize) -> Result<(), Error> {
    if key.len() < limit {
        return Ok(());
    }
    Error::check_size("number of topic levels", key.split(|&byte| byte == b'.').count(), limit)
}

#[derive(Default)]
pub(super) struct Trie {
    routes: Routes,
    literals: Literals,
    one_word: Option<Box<Trie>>,
    any_words: Option<Box<Trie>>,
}

/// Most nodes have one child, which is found without hashing and costs no table.
#[derive(Default)]
enum Literals {
    #[default]
    None,
    One(Box<[u8]>, Box<Trie>),
    Many(HashMap<Box<[u8]>, Box<Trie>>),
}

impl Literals {
    #[inline]
    fn get(&self, word: &[u8]) -> Option<&Trie> {
        match self {
            Self::None => None,
            Self::One(only, child) => (**only == *word).then_some(child),
            Self::Many(children) => children.get(word).map(Box::as_ref),
        }
    }

    fn take(&mut self, word: &[u8]) -> Option<Box<Trie>> {
        let (rest, child) = match std::mem::take(self) {
            Self::One(only, child) if *only == *word => (Self::None, Some(child)),
            Self::Many(mut children) => {
                let child = children.remove(word);
                (if children.is_empty() { Self::None } else { Self::Many(children) }, child)
            }
            other => (other, None),
        };
        *self = rest;
        child
    }

    fn put(&mut self, word: &[u8], child: Box<Trie>) {
        *self = match std::mem::take(self) {
            Self::None => Self::One(word.into(), child),
            Self::One(other, sibling) => {
                Self::Many([(other, sibling), (word.into(), child)].into_iter().collect())
            }
            Self::Many(mut children) => {
                children.insert(word.into(), child);
                Self::Many(children)
            }
        };
    }
}

impl Trie {
    pub(super) fn add(&mut self, pattern: &[u8], binding: u64, route: Route) {
        self.edit(words(pattern), &mut |routes| routes.push(binding, route.clone()));
    }

    pub(super) fn remove(&mut self, pattern: &[u8], binding: u64) {
        self.edit(words(pattern), &mut |routes| _ = routes.remove(binding));
    }

    /// Makes the nodes that lead to the pattern, and afterwards drops those that lead nowhere.
    fn edit(&mut self, pattern: Words<'_>, change: &mut dyn FnMut(&mut Routes)) {
        let Some((word, rest)) = pattern.map(split_word) else { return change(&mut self.routes) };
        let mut edited = |child: Option<Box<Self>>| {
            let mut child = child.unwrap_or_default();
            child.edit(rest, change);
            (!child.routes.is_empty() || child.has_children()).then_some(child)
        };
        match word {
            b"*" => self.one_word = edited(self.one_word.take()),
            b"#" => self.any_words = edited(self.any_words.take()),
            _ => {
                if let Some(child) = edited(self.literals.take(word)) {
                    self.literals.put(word, child);
                }
            }
        }
    }

    #[inline]
    fn has_children(&self) -> bool {
        !matches!(self.literals, Literals::None) || self.one_word.is_some() || self.any_words.is_some()
    }

    #[inline]
    pub(super) fn route(&self, key: &[u8], matched: &mut impl FnMut(&Route)) {
        self.walk(words(key), &mut None, matched);
    }

    fn walk(
        &self,
        mut key: Words<'_>,
        expanded: &mut Option<HashSet<usize>>,
        matched: &mut impl FnMut(&Route),
    ) {
        let mut node = self;
        loop {
            if let Some(any_words) = &node.any_words {
                any_words.walk_from_each_word(key, expanded, matched);
            }
            let Some(rest) = key else { return node.routes.values().for_each(matched) };
            if node.one_word.is_none() && matches!(node.literals, Literals::None) {
                return;
            }
            let word;
            (word, key) = split_word(rest);
            node = match (node.literals.get(word), node.one_word.as_deref()) {
                (Some(literal), Some(one_word)) => {
                    literal.walk(key, expanded, matched);
                    one_word
                }
                (Some(child), None) | (None, Some(child)) => child,
                (None, None) => return,
            };
        }
    }

    /// A `#` is first reached at its earliest place in the key, and that visit covers all later places. So
    /// each is expanded once, which keeps patterns with many of them from taking exponential time.
    #[inline]
    fn walk_from_each_word(
        &self,
        mut key: Words<'_>,
        expanded: &mut Option<HashSet<usize>>,
        matched: &mut impl FnMut(&Route),
    ) {
        if !self.has_children() {
            return self.routes.values().for_each(matched);
        }
        if !expanded.get_or_insert_default().insert(std::ptr::from_ref(self).addr()) {
            return;
        }
        loop {
            self.walk(key, expanded, matched);
            let Some(rest) = key else { return };
            key = split_word(rest).1;
        }
    }
}
