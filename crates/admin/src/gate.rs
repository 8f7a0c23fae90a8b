//! What every API request goes through: its route, its login, its user's tags, and the limit on its body.

use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::{ConnectInfo, Query, Request, State};
use axum::http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use crossmq_core::session::Peer;
use crossmq_core::{Credentials, Error, LoginRequest, Protocol, User};
use percent_encoding::percent_decode_str;
use tokio::sync::Semaphore;

use crate::Admin;
use crate::api::{Handler, ROUTES};
use crate::call::{Call, Tag};
use crate::failure::{Failure, Result};
use crate::listener::Caller;

const REQUESTED_WITH: &str = "x-requested-with";
const MAX_DEFINITIONS_BYTES: usize = 256 << 20;

/// Each call has a thread while it runs, and may build a long list.
static RUNNING: Semaphore = Semaphore::const_new(32);

pub(crate) async fn answer(
    State(admin): State<Arc<Admin>>,
    ConnectInfo(caller): ConnectInfo<Caller>,
    request: Request,
) -> Response {
    let wants_challenge = !request.headers().contains_key(REQUESTED_WITH);
    let mut response = run(admin, caller, request).await.into_response();
    let is_refused = response.status() == StatusCode::UNAUTHORIZED;
    let headers = response.headers_mut();
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if is_refused && wants_challenge {
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"CrossMQ Management\""));
    }
    response
}

async fn run(admin: Arc<Admin>, caller: Caller, request: Request) -> Result<Response> {
    let (head, body) = request.into_parts();
    let Route { tag, handler, names } = find_route(&head.method, head.uri.path())?;
    let peer = caller.peer(&head.headers);
    if head.method == Method::POST && could_be_forged(&head.headers) {
        let reason = "a page from another origin must send application/json";
        return Err(Failure::new(StatusCode::FORBIDDEN, "forbidden", reason));
    }
    let user = log_in(&admin, &head.headers, peer.clone()).await?;
    Tag::Management.check(&user)?;
    tag.check(&user)?;
    let Query(query) = Query::try_from_uri(&head.uri).map_err(|error| Failure::bad(error.body_text()))?;
    // A message may come as base64, or as JSON escapes.
    let limit = match tag {
        Tag::Administrator => MAX_DEFINITIONS_BYTES,
        _ => admin.broker.settings().limits.message_bytes.saturating_mul(2).saturating_add(1 << 20),
    };
    let body = to_bytes(body, limit).await.map_err(|error| {
        let reason = format!("cannot read a body of at most {limit} bytes: {error}");
        Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "bad_request", reason)
    })?;
    let call = Call { admin, user, peer, names, query, headers: head.headers, body };
    let permit = RUNNING.acquire().await;
    let answered = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        handler(&call)
    });
    answered.await.map_err(|error| Failure::unavailable(error.to_string()))?
}

struct Route {
    tag: Tag,
    handler: Handler,
    names: Vec<(&'static str, String)>,
}

/// Like RabbitMQ, and unlike axum's router, it takes a slash at the end and an empty name in the middle.
fn find_route(method: &Method, path: &str) -> Result<Route> {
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

/// By Basic authentication, or with a token as `Bearer`.
async fn log_in(admin: &Admin, headers: &HeaderMap, peer: Peer) -> Result<Arc<User>, Error> {
    let credentials = || {
        let (scheme, secret) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        if scheme.eq_ignore_ascii_case("bearer") {
            return Some(Credentials::Password { user: String::new(), password: secret.trim().into() });
        }
        let pair =
            BASE64_STANDARD.decode(secret.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
        let (user, password) = pair.split_at(pair.iter().position(|&byte| byte == b':')?);
        Some(Credentials::Password {
            user: str::from_utf8(user).ok()?.into(),
            password: password[1..].into(),
        })
    };
    let credentials = credentials().ok_or(Error::LoginRefused)?;
    admin.broker.login(LoginRequest { protocol: Protocol::Internal, peer, credentials }).await
}

fn has_other_origin(headers: &HeaderMap) -> bool {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    headers.get(ORIGIN).is_some_and(|origin| {
        let authority = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        authority.is_none_or(|(_, authority)| !authority.eq_ignore_ascii_case(host))
    })
}

/// A browser adds a remembered password to any page's form. For JSON it would ask first, and be refused.
fn could_be_forged(headers: &HeaderMap) -> bool {
    let is_json =
        headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    has_other_origin(headers) && !is_json && !headers.contains_key(REQUESTED_WITH)
}
