//! What must hold for the scopes of any token.

use crossmq_core::Right;
use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::TokenSettings;

/// A token is refused, or allows just what a plain reading of its wildcards does.
pub fn scopes(scopes: &str, vhost: &str, name: &str) {
    let claims = json!({"sub": "u", "exp": 1e12, "scope": scopes});
    let Ok(user) = TokenSettings::default().user(&claims) else { return };
    let has_variables = decode(scopes).contains('{');
    let known_as = if name.is_empty() { "amq.default" } else { name };
    for right in [Right::Configure, Right::Write, Right::Read] {
        let start = format!("crossmq.{right}:");
        let mut places = scopes.split_whitespace().filter_map(|scope| scope.strip_prefix(&start));
        let expected = places.any(|place| place.split('/').zip([vhost, known_as]).all(fits));
        let may = user.may(right, vhost, name);
        assert!(may == expected || has_variables, "{scopes:?}: {right} on {name:?} in {vhost:?} is {may}");
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

fn fits((wildcard, text): (&str, &str)) -> bool {
    let Some((first, rest)) = wildcard.split_once('*') else { return decode(wildcard) == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text.strip_prefix(&decode(first)).and_then(|text| text.strip_suffix(&decode(last)));
    inner.is_some_and(|inner| {
        middle.split('*').try_fold(inner, |left, part| Some(left.split_once(&decode(part))?.1)).is_some()
    })
}
