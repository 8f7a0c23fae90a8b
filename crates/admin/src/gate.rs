//! What every API request goes through: its route, its login, its user's tags, and the limits on its body.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{ConnectInfo, Query, Request, State};
use axum::http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use crossmq_core::session::Peer;
use crossmq_core::{Credentials, Error, LoginRequest, Protocol, User};
use futures::StreamExt;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use crate::Admin;
use crate::call::Call;
use crate::failure::{Failure, Result};
use crate::listener::Caller;
use crate::route::{Route, find_route};
use crate::tag::Tag;

const REQUESTED_WITH: &str = "x-requested-with";
const MAX_DEFINITIONS_BYTES: usize = 256 << 20;
const LEAST_BYTES_PER_SECOND: f64 = 16.0 * 1024.0;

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
    caller.note_login();
    tag.check(&user)?;
    let Query(query) = Query::try_from_uri(&head.uri).map_err(|error| Failure::bad(error.body_text()))?;
    let limits = &admin.broker.settings().limits;
    // A message may come as base64, or as JSON escapes.
    let limit = match tag {
        Tag::Administrator => MAX_DEFINITIONS_BYTES,
        _ => limits.message_bytes.saturating_mul(2).saturating_add(1 << 20),
    };
    let body = read_body(body, limit, limits.login_timeout).await?;
    let call = Call { admin, user, peer, names, query, headers: head.headers, body };
    let permit = RUNNING.acquire().await;
    let answered = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        handler(&call)
    });
    answered.await.map_err(|error| Failure::unavailable(error.to_string()))?
}

/// After `patience` a body must keep up a least rate, so that a large one has time and a trickle has an end.
async fn read_body(body: Body, limit: usize, patience: Duration) -> Result<Bytes> {
    let (mut chunks, mut read, start) = (body.into_data_stream(), Vec::new(), Instant::now());
    loop {
        let earned = Duration::from_secs_f64(read.len() as f64 / LEAST_BYTES_PER_SECOND);
        let chunk = timeout_at(start + patience + earned, chunks.next()).await.map_err(|_| {
            Failure::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", "the body came too slowly")
        })?;
        let Some(chunk) = chunk else { return Ok(read.into()) };
        let chunk = chunk.map_err(|error| Failure::bad(format!("cannot read the body: {error}")))?;
        if read.len() + chunk.len() > limit {
            let reason = format!("the body has more than {limit} bytes");
            return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "bad_request", reason));
        }
        read.extend_from_slice(&chunk);
    }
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
