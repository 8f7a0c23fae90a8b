//! Watches messages go by.

use std::io::{self, Write};
use std::num::NonZeroU64;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::Result;
use clap::Args;
use serde_json::Value as Json;

use super::api::{Api, in_path};
use super::failure::Exit;
use super::output::cell;

#[derive(Args)]
pub(super) struct Tap {
    /// For the routing key: `*` is one word, and `#` any number.
    #[arg(default_value = "#")]
    pattern: String,
    /// [default: the topic exchange]
    #[arg(short, long)]
    exchange: Option<String>,
    /// Stop after this many messages. Fails if --timeout comes first.
    #[arg(short = 'n', long)]
    count: Option<NonZeroU64>,
    /// Show at most this many bytes of a body.
    #[arg(long, value_name = "BYTES", default_value_t = 4096)]
    truncate: usize,
}

impl Tap {
    pub(super) fn run(self, api: &Api) -> Result<()> {
        let truncate = self.truncate.to_string();
        let mut query = vec![("pattern", &*self.pattern), ("truncate", &truncate)];
        query.extend(self.exchange.as_deref().map(|exchange| ("exchange", in_path(exchange))));
        let (started, mut seen) = (Instant::now(), 0);
        let lines = api.stream(&["tap", api.vhost()], &query)?;
        _ = writeln!(io::stderr(), "watching {:?}; Ctrl-C stops", self.pattern);
        for line in lines {
            if api.chosen_timeout().is_some_and(|timeout| started.elapsed() >= timeout) {
                let Some(count) = self.count else { return Ok(()) };
                return Err(Exit::Failed.because(format!("only {seen} of {count} messages came in time")));
            }
            let line = line?;
            api.show(&line, summary)?;
            seen += u64::from(line.get("skipped").is_none());
            if self.count.is_some_and(|count| seen == count.get()) {
                return Ok(());
            }
        }
        Err(Exit::Failed
            .because("the broker ended the tap: the exchange or the permission to read it has gone"))
    }
}

fn summary(message: &Json) -> String {
    if let Some(skipped) = message.get("skipped") {
        return format!("({} messages went by too fast to show)", cell(skipped));
    }
    let time = UNIX_EPOCH + Duration::from_millis(message["published_at"].as_u64().unwrap_or_default());
    let [protocol, key, bytes, body] =
        ["protocol", "routing_key", "payload_bytes", "payload"].map(|name| cell(&message[name]));
    let headers = Some(cell(&message["properties"]["headers"])).filter(|headers| !headers.is_empty());
    let headers = headers.map(|headers| format!("[{headers}]  ")).unwrap_or_default();
    let encoding = if message["payload_encoding"] == "base64" { "base64:" } else { "" };
    format!(
        "{}  {protocol}  {key}  {bytes} B  {headers}{encoding}{body}",
        humantime::format_rfc3339_millis(time)
    )
}
