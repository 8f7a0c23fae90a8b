//! The regular expressions of permissions. The usual ones become a comparison, and compile nothing.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use regex::bytes::{Regex, RegexBuilder};

use crate::Error;

const VARIABLES: [&str; 3] = ["{username}", "{client_id}", "{vhost}"];
const MAX_PATTERN_BYTES: usize = 64 << 10;
const MATCHES_NOTHING: &str = r"[a&&b]";

/// What `{username}`, `{client_id}` and `{vhost}` stand for.
pub(super) type Values<'a> = [Option<&'a str>; 3];

/// A set of names or of routing keys.
#[derive(Clone, Debug)]
pub(crate) enum Names {
    All,
    Nothing,
    Prefix(Arc<str>),
    Exactly(Arc<str>),
    Matching(Arc<Regex>),
}

impl Names {
    /// Matches bytes, anywhere in the name, as RabbitMQ does.
    pub(crate) fn parse(source: &str) -> Result<Self, regex::Error> {
        /// Users and bindings by the thousand have the same few expressions.
        static COMPILED: Mutex<BTreeMap<String, Weak<Regex>>> = Mutex::new(BTreeMap::new());
        if let Some(plain) = Self::plain(source) {
            return Ok(plain);
        }
        if let Some(regex) = COMPILED.lock().get(source).and_then(Weak::upgrade) {
            return Ok(Self::Matching(regex));
        }
        let mut builder = RegexBuilder::new(source);
        let regex = Arc::new(builder.unicode(false).dot_matches_new_line(true).size_limit(1 << 20).build()?);
        let mut compiled = COMPILED.lock();
        if compiled.len().is_multiple_of(1024) {
            compiled.retain(|_, regex| regex.strong_count() > 0);
        }
        compiled.insert(source.to_owned(), Arc::downgrade(&regex));
        Ok(Self::Matching(regex))
    }

    fn plain(source: &str) -> Option<Self> {
        let mut rest = match source {
            "" => return Some(Self::Nothing),
            ".*" => return Some(Self::All),
            _ => source.strip_prefix('^')?.chars(),
        };
        let mut literal = String::new();
        loop {
            match rest.as_str() {
                "" | ".*" | ".*$" if literal.is_empty() => return Some(Self::All),
                "" | ".*" | ".*$" => return Some(Self::Prefix(literal.into())),
                "$" => return Some(Self::Exactly(literal.into())),
                _ => {}
            }
            literal.push(match rest.next()? {
                '\\' => rest.next().filter(|escaped| r"\.+*?()|[]{}^$#&-~/".contains(*escaped))?,
                special if r".+*?()|[]{}^$".contains(special) => return None,
                ordinary => ordinary,
            });
        }
    }

    pub(super) fn union(sets: impl Iterator<Item = Self>) -> Self {
        let mut sets: Vec<_> = sets.filter(|set| !matches!(set, Self::Nothing)).collect();
        if sets.iter().any(Self::is_all) {
            return Self::All;
        } else if sets.len() <= 1 {
            return sets.pop().unwrap_or(Self::Nothing);
        }
        let sources: std::collections::BTreeSet<_> = sets.iter().map(Self::source).collect();
        Self::parse(&Vec::from_iter(sources).join("|")).unwrap_or(Self::Nothing)
    }

    /// What [`Names::parse`] turns back into the same set.
    pub(crate) fn source(&self) -> String {
        match self {
            Self::All => ".*".into(),
            Self::Nothing => String::new(),
            Self::Prefix(prefix) => format!("^{}", regex::escape(prefix)),
            Self::Exactly(name) => format!("^{}$", regex::escape(name)),
            Self::Matching(regex) => regex.as_str().into(),
        }
    }

    #[inline]
    pub(crate) fn contains(&self, name: &[u8]) -> bool {
        match self {
            Self::All => true,
            Self::Nothing => false,
            Self::Prefix(prefix) => name.starts_with(prefix.as_bytes()),
            Self::Exactly(only) => name == only.as_bytes(),
            Self::Matching(regex) => regex.is_match(name),
        }
    }

    #[inline]
    pub(crate) fn is_all(&self) -> bool {
        matches!(self, Self::All)
    }

    /// The simplest set that agrees with this one on every key that a topic pattern matches.
    pub(super) fn within(self, pattern: &[u8]) -> Self {
        let words = pattern.split_inclusive(|&byte| byte == b'.');
        let literal = words.take_while(|word| !matches!(*word, b"*" | b"*." | b"#" | b"#."));
        let (head, wild) = pattern.split_at(literal.map(<[u8]>::len).sum());
        let goes_on = match &self {
            _ if wild.is_empty() => return if self.contains(head) { Self::All } else { Self::Nothing },
            Self::Exactly(_) => false,
            // Without an assertion about what follows, a match stays one however the key goes on.
            Self::Matching(regex) => {
                ["$", r"\z", r"\b", r"\B", r"\<", r"\>"].iter().all(|mark| !regex.as_str().contains(mark))
            }
            _ => true,
        };
        let Some(head) = str::from_utf8(head).ok().filter(|_| goes_on && self.contains(head)) else {
            return self;
        };
        // `a.#` also matches `a`.
        match head.strip_suffix('.') {
            Some(parent) if wild[0] == b'#' && !self.contains(parent.as_bytes()) => Self::Prefix(head.into()),
            _ => Self::All,
        }
    }
}

impl PartialEq for Names {
    fn eq(&self, other: &Self) -> bool {
        (self.is_all() && other.is_all()) || self.source() == other.source()
    }
}

/// A permission's expression, which may have variables.
#[derive(Debug)]
pub(super) enum Pattern {
    Fixed(Names),
    Template(Box<str>),
}

impl Pattern {
    pub(super) fn new(source: &str) -> Result<Self, Error> {
        Error::check_size("length of the pattern", source.len(), MAX_PATTERN_BYTES)?;
        let example = expand(source, [Some("x"); 3]);
        let names = Names::parse(&example).map_err(|error| {
            let message = error.to_string();
            let cause = message.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::Precondition(format!("invalid permission pattern {source:?}: {cause}"))
        })?;
        Ok(if example == source { Self::Fixed(names) } else { Self::Template(source.into()) })
    }

    pub(super) fn names(&self, values: Values<'_>) -> Names {
        match self {
            Self::Fixed(names) => names.clone(),
            // Only an enormous value can make it fail.
            Self::Template(source) => Names::parse(&expand(source, values)).unwrap_or(Names::Nothing),
        }
    }
}

/// In one pass, so that a value which looks like a variable stays text.
fn expand(mut source: &str, values: Values<'_>) -> String {
    let mut expanded = String::new();
    while let Some(first) = source.chars().next() {
        let used = match VARIABLES.iter().position(|variable| source.starts_with(variable)) {
            Some(index) => {
                expanded.push_str(values[index].and_then(level).as_deref().unwrap_or(MATCHES_NOTHING));
                VARIABLES[index].len()
            }
            None => {
                expanded.push(first);
                first.len_utf8()
            }
        };
        source = &source[used..];
    }
    expanded
}

/// A value as one level of an MQTT topic looks in a routing key. What cannot be one level stands for nothing,
/// since `a/b` would lie within the subtree of `a`.
fn level(value: &str) -> Option<String> {
    let is_level = (1..=1024).contains(&value.len()) && !value.contains(['/', '+']);
    is_level.then(|| regex::escape(&value.replace('.', "/").replace('*', "+")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn of_device(id: &str) -> Names {
        Pattern::new(r"^devices\.{client_id}\..*").unwrap().names([None, Some(id), None])
    }

    fn topic_matches(pattern: &[&str], key: &[&str]) -> bool {
        match (pattern, key) {
            (["#", rest @ ..], _) => (0..=key.len()).any(|skip| topic_matches(rest, &key[skip..])),
            ([wanted, rest @ ..], [word, more @ ..]) => {
                (*wanted == "*" || wanted == word) && topic_matches(rest, more)
            }
            _ => pattern.is_empty() && key.is_empty(),
        }
    }

    #[test]
    fn usual_rule_compiles_nothing() {
        assert!(matches!(of_device("a-1.é"), Names::Prefix(prefix) if &*prefix == "devices.a-1/é."));
    }

    #[test]
    fn no_client_id_reaches_the_subtree_of_another() {
        for id in ["#", "*", "+", ".*", "a|", "a.b", "a/b", "[a]", "(?:a)", r"\w", "{username}", ""] {
            for key in ["devices.a.x", "devices.a.b.x", "devices..x"] {
                assert!(!of_device(id).contains(key.as_bytes()), "{id} reaches {key}");
            }
        }
        assert!(!of_device("a/b").contains(b"devices.a/b.x"), "that is the subtree of `a.b`");
    }

    #[test]
    fn missing_value_leaves_the_other_alternatives() {
        let names = Pattern::new(r"^({client_id}|public)\.").unwrap().names([None; 3]);
        assert!(names.contains(b"public.x") && !names.contains(b".x"));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 500, ..Config::default() })]

        #[test]
        fn shortcuts_agree_with_the_expression(
            source in r"\^?(a|b|\\\.|\\\.|\.|\.\*|\(a\|b\)|b\*){1,4}\$?",
            pattern in r"[ab*#](\.[ab*#]){0,2}",
            keys in prop::collection::vec(r"[ab]{1,2}(\.[ab]){0,3}", 20),
        ) {
            let (regex, names) = (RegexBuilder::new(&source).unicode(false).build().unwrap(), Names::parse(&source).unwrap());
            let guard = Names::parse(&names.clone().within(pattern.as_bytes()).source()).unwrap();
            for key in keys {
                prop_assert_eq!(names.contains(key.as_bytes()), regex.is_match(key.as_bytes()));
                if topic_matches(&pattern.split('.').collect::<Vec<_>>(), &key.split('.').collect::<Vec<_>>()) {
                    prop_assert_eq!(guard.contains(key.as_bytes()), regex.is_match(key.as_bytes()));
                }
            }
        }
    }
}
