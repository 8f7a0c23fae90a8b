//! The topic exchange: a trie of patterns in which `*` is one word and `#` is any number of them.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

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
    One(Box<Edge>),
    Many(Box<Edges>),
}

struct Edge {
    word: Box<[u8]>,
    child: Trie,
}

#[derive(Default)]
struct Edges {
    table: HashTable<Box<Edge>>,
    hasher: RandomState,
}

impl Edges {
    fn insert(&mut self, edge: Box<Edge>) {
        let hash = |edge: &Edge| self.hasher.hash_one(&edge.word);
        self.table.insert_unique(hash(&edge), edge, |other| hash(other));
    }
}

impl Literals {
    #[inline]
    fn get(&self, word: &[u8]) -> Option<&Trie> {
        let edge = match self {
            Self::None => None,
            Self::One(only) => (*only.word == *word).then_some(only),
            Self::Many(edges) => edges.table.find(edges.hasher.hash_one(word), |edge| *edge.word == *word),
        };
        Some(&edge?.child)
    }

    fn take(&mut self, word: &[u8]) -> Option<Box<Edge>> {
        let (rest, edge) = match std::mem::take(self) {
            Self::One(only) if *only.word == *word => (Self::None, Some(only)),
            Self::Many(mut edges) => {
                let found = edges.table.find_entry(edges.hasher.hash_one(word), |edge| *edge.word == *word);
                let edge = found.ok().map(|found| found.remove().0);
                (if edges.table.is_empty() { Self::None } else { Self::Many(edges) }, edge)
            }
            other => (other, None),
        };
        *self = rest;
        edge
    }

    fn put(&mut self, edge: Box<Edge>) {
        *self = match std::mem::take(self) {
            Self::None => Self::One(edge),
            Self::One(sibling) => {
                let mut edges = Box::<Edges>::default();
                edges.insert(sibling);
                edges.insert(edge);
                Self::Many(edges)
            }
            Self::Many(mut edges) => {
                edges.insert(edge);
                Self::Many(edges)
            }
        };
    }
}

impl Trie {
    pub(super) fn add(&mut self, pattern: &[u8], binding: u64, route: Route) {
        self.edit(words(pattern), &mut |routes| _ = routes.push(binding, route.clone()));
    }

    pub(super) fn remove(&mut self, pattern: &[u8], binding: u64) {
        self.edit(words(pattern), &mut |routes| _ = routes.remove(binding));
    }

    /// Makes the nodes that lead to the pattern, and afterwards drops those that lead nowhere.
    fn edit(&mut self, pattern: Words<'_>, change: &mut dyn FnMut(&mut Routes)) {
        let Some((word, rest)) = pattern.map(split_word) else { return change(&mut self.routes) };
        let mut is_needed = |child: &mut Self| {
            child.edit(rest, change);
            !child.routes.is_empty() || child.has_children()
        };
        let wildcard = match word {
            b"*" => &mut self.one_word,
            b"#" => &mut self.any_words,
            _ => {
                let new = || Box::new(Edge { word: word.into(), child: Self::default() });
                let mut edge = self.literals.take(word).unwrap_or_else(new);
                if is_needed(&mut edge.child) {
                    self.literals.put(edge);
                }
                return;
            }
        };
        if !is_needed(wildcard.get_or_insert_default()) {
            *wildcard = None;
        }
    }

    #[inline]
    fn has_children(&self) -> bool {
        !matches!(self.literals, Literals::None) || self.one_word.is_some() || self.any_words.is_some()
    }

    /// Gives the rest of the key that it had no need to read, if any. Every key with the same start matches
    /// the same patterns.
    #[inline]
    pub(super) fn route<'k>(&self, key: &'k [u8], matched: &mut impl FnMut(&Route)) -> Words<'k> {
        self.walk(words(key), &mut None, matched)
    }

    fn walk<'k>(
        &self,
        mut key: Words<'k>,
        expanded: &mut Option<HashSet<usize>>,
        matched: &mut impl FnMut(&Route),
    ) -> Words<'k> {
        let (mut node, mut unread) = (self, key);
        loop {
            if let Some(any_words) = &node.any_words {
                unread = shorter(unread, any_words.walk_from_each_word(key, expanded, matched));
            }
            let Some(rest) = key else {
                node.routes.values().for_each(matched);
                return None;
            };
            if node.one_word.is_none() && matches!(node.literals, Literals::None) {
                return shorter(unread, key);
            }
            let word;
            (word, key) = split_word(rest);
            node = match (node.literals.get(word), node.one_word.as_deref()) {
                (Some(literal), Some(one_word)) => {
                    unread = shorter(unread, literal.walk(key, expanded, matched));
                    one_word
                }
                (Some(child), None) | (None, Some(child)) => child,
                (None, None) => return shorter(unread, key),
            };
        }
    }

    /// A `#` is first reached at its earliest place in the key, and that visit covers all later places. So
    /// each is expanded once, which keeps patterns with many of them from taking exponential time.
    #[inline]
    fn walk_from_each_word<'k>(
        &self,
        mut key: Words<'k>,
        expanded: &mut Option<HashSet<usize>>,
        matched: &mut impl FnMut(&Route),
    ) -> Words<'k> {
        if !self.has_children() {
            self.routes.values().for_each(matched);
            return key;
        }
        expanded.get_or_insert_default().insert(std::ptr::from_ref(self).addr()).then_some(())?;
        loop {
            self.walk(key, expanded, matched);
            key = split_word(key?).1;
        }
    }
}

#[inline]
fn shorter<'k>(one: Words<'k>, other: Words<'k>) -> Words<'k> {
    let (one, other) = one.zip(other)?;
    Some(if one.len() < other.len() { one } else { other })
}
