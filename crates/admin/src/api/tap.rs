//! Streams the messages that pass an exchange, and consumes none.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use crossmq_core::{Client, Event, Tap, Timestamp};
use serde_json::json;

use super::exchanges;
use crate::call::{Answer, Call};
use crate::failure::{Failure, Result};
use crate::message::full_json;
use crate::tag::Tag;

const DEFAULT_TRUNCATE: usize = 4096;
const TAP_PERIOD: Duration = Duration::from_millis(50);
const PERIODS_PER_KEEP_ALIVE: u32 = 100;

pub(super) fn exchange(call: &Call) -> &str {
    call.parameter("exchange").map_or(&call.broker().settings().topic_exchange, exchanges::real_name)
}

pub(super) fn pattern(call: &Call) -> &[u8] {
    call.parameter("pattern").unwrap_or("#").as_bytes()
}

pub(super) fn truncate(call: &Call) -> Result<usize> {
    let truncate = call.parameter("truncate").map_or(Ok(DEFAULT_TRUNCATE), str::parse);
    truncate.map_err(|_| Failure::bad("truncate must be a number of bytes"))
}

struct Viewer {
    client: Client,
    tap: Tap,
    truncate: usize,
}

impl Viewer {
    /// A blank line if nothing has come for a while. `None` once the user may no longer watch.
    async fn next_lines(&mut self) -> Option<String> {
        for _ in 0..PERIODS_PER_KEEP_ALIVE {
            tokio::time::sleep(TAP_PERIOD).await;
            self.client.begin_turn(Timestamp::now());
            let has_tag = self.client.user().is_some_and(|user| Tag::Management.check(user).is_ok());
            if !has_tag || matches!(self.client.next_event(), Some(Event::Closed(_))) {
                return None;
            }
            let (messages, skipped) = self.client.read_tap(&self.tap).ok()?;
            let lines = messages.iter().map(|message| full_json(message, self.truncate));
            let lines = lines.chain((skipped > 0).then(|| json!({"skipped": skipped})));
            let lines: String = lines.map(|line| format!("{line}\n")).collect();
            if !lines.is_empty() {
                return Some(lines);
            }
        }
        Some("\n".into())
    }
}

/// It is watching by the time that the answer's head arrives.
pub(super) fn open(call: &Call) -> Answer {
    let mut client = call.client()?;
    let viewer =
        Viewer { tap: client.tap(exchange(call), pattern(call))?, client, truncate: truncate(call)? };
    let lines = futures::stream::unfold((viewer, true), async |(mut viewer, is_first)| {
        let lines = if is_first { "\n".into() } else { viewer.next_lines().await? };
        Some((Ok::<_, Infallible>(lines), (viewer, false)))
    });
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}
