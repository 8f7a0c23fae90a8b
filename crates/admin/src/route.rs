//! Finds the call that a method and a path name.

use axum::http::{Method, StatusCode};
use percent_encoding::percent_decode_str;

use crate::api::{Handler, ROUTES};
use crate::failure::{Failure, Result};
use crate::tag::Tag;

pub(crate) struct Route {
    pub(crate) tag: Tag,
    pub(crate) handler: Handler,
    pub(crate) names: Vec<(&'static str, String)>,
}

/// Like RabbitMQ, and unlike axum's router, it takes a slash at the end and an empty name in the middle.
pub(crate) fn find_route(method: &Method, path: &str) -> Result<Route> {
    let path = path.strip_prefix("/api/").unwrap_or(path);
    let segments = path.strip_suffix('/').unwrap_or(path).split('/');
    let segments = segments.map(|segment| percent_decode_str(segment).decode_utf8());
    let segments: Vec<_> =
        segments.collect::<Result<_, _>>().map_err(|_| Failure::bad("a name in the path is not UTF-8"))?;
    let method = if method == Method::HEAD { "GET" } else { method.as_str() };
    let mut failure = Failure::not_found();
    for &(wanted, pattern, tag, handler) in ROUTES {
        let pairs = || pattern.split('/').zip(&segments);
        if pattern.split('/').count() != segments.len()
            || pairs().any(|(word, segment)| !word.starts_with(':') && word != segment)
        {
            continue;
        }
        if wanted == method {
            let names =
                pairs().filter_map(|(word, segment)| Some((word.strip_prefix(':')?, segment.to_string())));
            return Ok(Route { tag, handler, names: names.collect() });
        }
        let reason = format!("this path does not take {method}");
        failure = Failure::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", reason);
    }
    Err(failure)
}
