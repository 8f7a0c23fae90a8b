//! A compiled regular expression. As in RabbitMQ it matches bytes, anywhere in a name.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use fancy_regex::BytesMode;
use parking_lot::Mutex;

const MAX_COMPILED_BYTES: usize = 1 << 20;
/// Keys are matched while a message is routed, so backtracking is kept short.
const MAX_BACKTRACKS: usize = 10_000;

#[derive(Debug)]
pub(crate) enum Expression {
    Linear(regex::bytes::Regex),
    /// For look-around and back-references. A name that takes too long does not match.
    Backtracking(fancy_regex::Regex),
}

impl Expression {
    /// Users and bindings by the thousand have the same few. The error says what is wrong with it.
    pub(super) fn shared(source: &str) -> Result<Arc<Self>, String> {
        static COMPILED: Mutex<BTreeMap<String, Weak<Expression>>> = Mutex::new(BTreeMap::new());
        if let Some(expression) = COMPILED.lock().get(source).and_then(Weak::upgrade) {
            return Ok(expression);
        }
        let expression = Arc::new(Self::compile(source)?);
        let mut compiled = COMPILED.lock();
        if compiled.len().is_multiple_of(1024) {
            compiled.retain(|_, expression| expression.strong_count() > 0);
        }
        compiled.insert(source.to_owned(), Arc::downgrade(&expression));
        Ok(expression)
    }

    fn compile(source: &str) -> Result<Self, String> {
        let mut linear = regex::bytes::RegexBuilder::new(source);
        let cause =
            match linear.unicode(false).dot_matches_new_line(true).size_limit(MAX_COMPILED_BYTES).build() {
                Ok(regex) => return Ok(Self::Linear(regex)),
                Err(error) => error.to_string(),
            };
        // The lines before the last draw the expression.
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        if !cause.starts_with("look-around") && !cause.starts_with("backreferences") {
            return Err(cause.into());
        }
        fancy_regex::RegexBuilder::new(source)
            .bytes_mode(BytesMode::Ascii)
            .dot_matches_new_line(true)
            .delegate_size_limit(MAX_COMPILED_BYTES)
            .backtrack_limit(MAX_BACKTRACKS)
            .build()
            .map(Self::Backtracking)
            .map_err(|error| error.to_string())
    }

    pub(super) fn source(&self) -> &str {
        match self {
            Self::Linear(regex) => regex.as_str(),
            Self::Backtracking(regex) => regex.as_str(),
        }
    }

    #[inline]
    pub(super) fn matches(&self, name: &[u8]) -> bool {
        match self {
            Self::Linear(regex) => regex.is_match(name),
            Self::Backtracking(regex) => regex.is_match(name).unwrap_or(false),
        }
    }

    /// Whether a match stays one however the name goes on.
    pub(super) fn ignores_what_follows(&self) -> bool {
        const ASSERTIONS: [&str; 6] = ["$", r"\z", r"\b", r"\B", r"\<", r"\>"];
        matches!(self, Self::Linear(regex) if !ASSERTIONS.iter().any(|mark| regex.as_str().contains(mark)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(source: &str, name: impl AsRef<[u8]>) -> bool {
        Expression::shared(source).unwrap().matches(name.as_ref())
    }

    #[test]
    fn look_around_and_back_references_match_as_in_rabbitmq() {
        for (source, inside, outside) in [
            (r"^(?!amq\.).*", "orders", "amq.topic"),
            (r"^(?!.*secret)", "a\npublic", "a\nsecret"),
            (r"^(?!é\-).*", "è-", "é-"),
            (r"(?<!\.dead)$", "a.alive", "a.dead"),
            (r"^(\w+)\.\1$", "a.a", "a.b"),
        ] {
            assert_eq!((matches(source, inside), matches(source, outside)), (true, false), "{source}");
        }
        assert!(matches(r"^(?!.*secret)", b"\xFF") && !matches(r"^(?!.*secret)", b"\xFFsecret"));
    }

    #[test]
    fn name_that_takes_too_much_backtracking_is_refused() {
        let source = r"^(?!((a|aa)(?=.))+b)";
        assert!(matches(source, "a".repeat(5)) && !matches(source, "a".repeat(60)));
    }

    #[test]
    fn only_an_expression_that_needs_to_backtracks() {
        assert!(matches!(*Expression::shared("^(a|b)+$").unwrap(), Expression::Linear(_)));
        assert_eq!(Expression::shared("(").unwrap_err(), "unclosed group");
    }
}
