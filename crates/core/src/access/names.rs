//! Sets of names, given by regular expressions. The usual ones become a comparison, and compile nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::expression::Expression;

/// A set of names or of routing keys.
#[derive(Clone, Debug)]
pub(crate) enum Names {
    All,
    Nothing,
    Prefix(Arc<str>),
    Exactly(Arc<str>),
    Matching(Arc<Expression>),
}

impl Names {
    pub(crate) fn parse(source: &str) -> Result<Self, String> {
        Self::plain(source).map_or_else(|| Expression::shared(source).map(Self::Matching), Ok)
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
        let sources: BTreeSet<_> = sets.iter().map(Self::source).collect();
        Self::parse(&Vec::from_iter(sources).join("|")).unwrap_or(Self::Nothing)
    }

    /// What [`Names::parse`] turns back into the same set.
    pub(crate) fn source(&self) -> String {
        match self {
            Self::All => ".*".into(),
            Self::Nothing => String::new(),
            Self::Prefix(prefix) => format!("^{}", regex::escape(prefix)),
            Self::Exactly(name) => format!("^{}$", regex::escape(name)),
            Self::Matching(expression) => expression.source().into(),
        }
    }

    #[inline]
    pub(crate) fn contains(&self, name: &[u8]) -> bool {
        match self {
            Self::All => true,
            Self::Nothing => false,
            Self::Prefix(prefix) => name.starts_with(prefix.as_bytes()),
            Self::Exactly(only) => name == only.as_bytes(),
            Self::Matching(expression) => expression.matches(name),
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
            Self::Matching(expression) => expression.ignores_what_follows(),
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// A key that the topic pattern matches. Each wildcard takes the next of `words`, as far as it can.
    fn key_for(pattern: &str, words: &[Vec<String>]) -> String {
        let levels = pattern.split('.').zip(words).flat_map(|(level, words)| match level {
            "#" => words[1..].iter().map(String::as_str).collect(),
            "*" => vec![&*words[0]],
            literal => vec![literal],
        });
        Vec::from_iter(levels).join(".")
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(500))]

        #[test]
        fn shortcuts_agree_with_the_expression(
            source in r"\^?(a|b|\\\.|\\\.|\.|\.\*|\(a\|b\)|b\*|\(\?!b\)|\(\?!\.\*a\)){1,4}\$?",
            pattern in r"[ab*#](\.[ab*#]){0,2}",
            choices in prop::collection::vec(prop::collection::vec(prop::collection::vec("[ab]{1,2}", 1..4), 3), 10),
        ) {
            let (expression, names) = (Expression::shared(&source).unwrap(), Names::parse(&source).unwrap());
            let guard = Names::parse(&names.clone().within(pattern.as_bytes()).source()).unwrap();
            for key in choices.iter().map(|words| key_for(&pattern, words).into_bytes()) {
                prop_assert_eq!(names.contains(&key), expression.matches(&key));
                prop_assert_eq!(guard.contains(&key), expression.matches(&key));
            }
        }
    }
}
