//! What must hold for any permission pattern.

use super::Names;
use super::expression::Expression;
use super::pattern::Pattern;

/// Each shortcut agrees with the expression, on a key that `topic` matches when its wildcards stand for `word`.
pub fn shortcuts(source: &str, topic: &str, word: &str) {
    // The empty pattern allows nothing, unlike the empty expression.
    let Some(names) = Names::parse(source).ok().filter(|_| !source.is_empty()) else { return };
    let expression = Expression::shared(source).expect("a shortcut takes what is no expression");
    let guard = names.clone().within(topic.as_bytes());
    let stored = [&names, &guard].map(|names| Names::parse(&names.source()).expect("its source is refused"));
    let word = word.replace('.', "");
    for repeats in 0..3 {
        let levels = topic.split('.').flat_map(|level| match level {
            "#" => vec![&*word; repeats],
            "*" => vec![&*word],
            literal => vec![literal],
        });
        let key = Vec::from_iter(levels).join(".");
        let expected = expression.matches(key.as_bytes());
        for set in [&names, &guard].into_iter().chain(&stored) {
            assert_eq!(set.contains(key.as_bytes()), expected, "{source:?} as {set:?}, on {key:?}");
        }
    }
}

/// Any value can be put into any pattern, and a client's id reaches no subtree but its own.
pub fn variables(source: &str, id: &str, key: &str) {
    let allows = |pattern: Pattern| pattern.names([None, Some(id), Some("/")]).contains(key.as_bytes());
    _ = Pattern::new(source).map(allows);
    if allows(Pattern::new(r"^{client_id}\.").expect("it is well formed")) {
        let level = key.split('.').next().unwrap_or_default();
        assert_eq!(level.replace('/', ".").replace('+', "*"), id, "it reaches {key:?}");
    }
}
