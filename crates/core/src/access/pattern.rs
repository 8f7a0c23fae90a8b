//! The patterns of permissions, and the variables in them.

use super::Names;
use super::expression::Expression;
use crate::Error;

const VARIABLES: [&str; 3] = ["{username}", "{client_id}", "{vhost}"];
const MAX_PATTERN_BYTES: usize = 64 << 10;
const MATCHES_NOTHING: &str = r"[a&&b]";

/// What `{username}`, `{client_id}` and `{vhost}` stand for.
pub(super) type Values<'a> = [Option<&'a str>; 3];

/// A permission's expression, which may have variables.
#[derive(Debug)]
pub(super) enum Pattern {
    Fixed(Names),
    Template(Box<str>),
}

impl Pattern {
    pub(super) fn new(source: &str) -> Result<Self, Error> {
        Error::check_size("length of the pattern", source.len(), MAX_PATTERN_BYTES)?;
        let example = expand(source, [Some("x"); 3]).0;
        let names = Names::parse(&example).map_err(|cause| {
            Error::Precondition(format!("invalid permission pattern {source:?}: {cause}"))
        })?;
        Ok(if example == source { Self::Fixed(names) } else { Self::Template(source.into()) })
    }

    pub(super) fn names(&self, values: Values<'_>) -> Names {
        let (source, is_whole) = match self {
            Self::Fixed(names) => return names.clone(),
            Self::Template(source) => expand(source, values),
        };
        match Names::parse(&source) {
            // Within `(?!…)`, what matches nothing would let everything pass.
            Ok(Names::Matching(expression))
                if !is_whole && matches!(*expression, Expression::Backtracking(_)) =>
            {
                Names::Nothing
            }
            // Only an enormous value can make it fail.
            names => names.unwrap_or(Names::Nothing),
        }
    }
}

/// In one pass, so that a value which looks like a variable stays text. Tells whether each variable had a value.
fn expand(mut source: &str, values: Values<'_>) -> (String, bool) {
    let (mut expanded, mut is_whole) = (String::new(), true);
    while let Some(first) = source.chars().next() {
        let used = match VARIABLES.iter().position(|variable| source.starts_with(variable)) {
            Some(index) => {
                let value = values[index].and_then(level);
                is_whole &= value.is_some();
                expanded.push_str(value.as_deref().unwrap_or(MATCHES_NOTHING));
                VARIABLES[index].len()
            }
            None => {
                expanded.push(first);
                first.len_utf8()
            }
        };
        source = &source[used..];
    }
    (expanded, is_whole)
}

/// A value as one level of an MQTT topic looks in a routing key. What cannot be one level stands for nothing,
/// since `a/b` would lie within the subtree of `a`.
fn level(value: &str) -> Option<String> {
    let is_level = (1..=1024).contains(&value.len()) && !value.contains(['/', '+']);
    is_level.then(|| regex::escape(&value.replace('.', "/").replace('*', "+")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_device(id: &str) -> Names {
        Pattern::new(r"^devices\.{client_id}\..*").unwrap().names([None, Some(id), None])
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

    #[test]
    fn missing_value_opens_no_look_around() {
        let others = Pattern::new(r"^votes\.(?!{client_id}$)").unwrap();
        let may_vote = |id, key: &str| others.names([None, id, None]).contains(key.as_bytes());
        assert!(may_vote(Some("a-#&~"), "votes.b") && !may_vote(Some("a-#&~"), "votes.a-#&~"));
        assert!(!may_vote(None, "votes.b") && !may_vote(Some("a/b"), "votes.b"));
    }
}
