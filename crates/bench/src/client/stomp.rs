//! A STOMP 1.2 client.

use anyhow::{Context, Result, bail, ensure};
use memchr::{memchr, memchr_iter};

use super::template::{Template, write_decimal};
use super::{Batch, Client, Part, Phase, Role, Status};
use crate::load::{Ack, Route};
use crate::seen::Seen;
use crate::stamp::Stamp;
use crate::tally::Inbox;

/// A SEND's receipt is its sequence number, at a fixed width.
const RECEIPT_DIGITS: usize = 12;

type Headers = Vec<(String, String)>;

pub(super) struct Stomp<'a> {
    part: Part<'a>,
    phase: Phase,
    template: Template,
    receipt_at: usize,
    /// A batch with the frames that make transactions of it.
    transactions: Vec<u8>,
    published: u64,
    confirmed: Seen,
}

impl<'a> Stomp<'a> {
    pub(super) fn new(part: Part<'a>) -> Self {
        let template = Template::new(&part);
        Self {
            part,
            phase: Phase::Opening,
            template,
            receipt_at: 0,
            transactions: Vec::new(),
            published: 0,
            confirmed: Seen::default(),
        }
    }

    fn destination(&self, key: &str) -> String {
        match self.part.load.route {
            Route::Queue => format!("/queue/{}", self.part.load.name),
            _ => format!("/topic/{key}"),
        }
    }

    fn encode_template(&mut self) {
        let load = self.part.load;
        let destination = self.destination(&self.template.topic(&load.name, '.'));
        let mut headers: Headers = load.header_pairs().collect();
        headers.push(header("content-length", load.size));
        headers.extend(load.persistent.then(|| header("persistent", true)));
        headers.extend(self.part.priority().map(|priority| header("priority", priority)));
        headers.extend(load.expiry.map(|seconds| header("expiration", u64::from(seconds) * 1000)));
        headers.extend(load.transaction.map(|_| header("transaction", "t")));
        if load.route == Route::Queue {
            // A SEND declares the queue too, and must agree with the subscriber about its arguments.
            headers.extend(load.queue_args.iter().cloned());
        }
        let template = &mut self.template;
        template.bytes.extend(format!("SEND\ndestination:{destination}\n").bytes());
        template.mark_topic_end(1);
        if load.confirm {
            template.bytes.extend(b"receipt:");
            self.receipt_at = template.bytes.len();
            template.bytes.extend([b'0'; RECEIPT_DIGITS].iter().chain(b"\n"));
        }
        put_headers(&mut template.bytes, &headers);
        template.mark_body(0);
        template.bytes.resize(template.bytes.len() + load.size as usize, b'x');
        template.bytes.push(0);
    }

    fn durable_subscription(&self) -> bool {
        let Part { load, role, .. } = self.part;
        load.durable && load.route == Route::Topic && !matches!(role, Role::Publisher(_))
    }

    /// The headers that name the subscription, for RabbitMQ and for ActiveMQ.
    fn subscription(&self) -> Headers {
        let id = self.part.client_id();
        let mut headers = vec![header("id", &id), header("destination", self.subscribed_destination())];
        if self.durable_subscription() {
            headers.extend([header("durable", true), header("auto-delete", false)]);
            headers.push(header("activemq.subscriptionName", id));
        }
        headers
    }

    fn subscribed_destination(&self) -> String {
        self.destination(&self.part.filter('.', &self.part.load.stomp_wildcard))
    }

    fn subscribe(&self, out: &mut Vec<u8>) {
        let load = self.part.load;
        for (id, filter) in self.part.other_filters('.', '*').enumerate() {
            put_frame(
                out,
                "SUBSCRIBE",
                &[header("id", id), header("destination", self.destination(&filter))],
            );
        }
        let ack = match load.ack {
            Ack::Auto => "auto",
            Ack::Cumulative => "client",
            Ack::Each | Ack::Reversed => "client-individual",
        };
        let mut headers = self.subscription();
        headers.extend([header("ack", ack), header("receipt", "ready")]);
        if load.prefetch > 0 {
            headers
                .extend(["prefetch-count", "activemq.prefetchSize"].map(|name| header(name, load.prefetch)));
        }
        headers.extend(load.queue_args.iter().cloned());
        put_frame(out, "SUBSCRIBE", &headers);
    }

    /// A number answers one SEND; `c` and a number answers the COMMIT after that many messages.
    fn on_receipt(&mut self, id: &[u8]) -> Option<()> {
        let sequences = match id {
            b"ready" | b"closed" => {
                self.phase = if id == b"ready" { Phase::Ready } else { Phase::Closed };
                return Some(());
            }
            [b'c', count @ ..] => 0..decimal(count)?,
            sequence => decimal(sequence).map(|sequence| sequence..sequence.saturating_add(1))?,
        };
        (sequences.end <= self.published).then(|| _ = self.confirmed.insert(sequences))
    }

    #[cold]
    fn on_session(&mut self, frame: &Frame, out: &mut Vec<u8>) -> Result<()> {
        let text = String::from_utf8_lossy;
        match (frame.command, self.part.role) {
            (b"CONNECTED", Role::Subscriber(_) | Role::Device(_)) => self.subscribe(out),
            (b"CONNECTED", Role::Publisher(_)) => {
                self.encode_template();
                self.phase = Phase::Ready;
            }
            (b"ERROR", _) => bail!("the broker sent ERROR {:?} {:?}", text(frame.message), text(frame.body)),
            (command, _) => bail!("unexpected STOMP frame {:?}", text(command)),
        }
        Ok(())
    }
}

impl Client for Stomp<'_> {
    fn open(&mut self, out: &mut Vec<u8>) {
        // CONNECT's headers are not escaped.
        let address = self.part.address;
        out.extend(format!("CONNECT\naccept-version:1.2\nheart-beat:0,0\nhost:{}\n", address.vhost).bytes());
        if let Some(login) = &address.login {
            out.extend(format!("login:{}\npasscode:{}\n", login.user, login.password).bytes());
        }
        if self.durable_subscription() {
            out.extend(format!("client-id:{}\n", self.part.client_id()).bytes());
        }
        out.extend(b"\n\0");
    }

    fn receive(&mut self, input: &[u8], out: &mut Vec<u8>, inbox: &mut Inbox) -> Result<usize> {
        let ack = if self.phase == Phase::Closing { Ack::Auto } else { self.part.load.ack };
        let mut rest = input;
        let mut newest = None;
        while let Some(frame) = take_frame(&mut rest)? {
            match frame.command {
                b"MESSAGE" => {
                    inbox.deliver(Stamp::read(frame.body), frame.body.len());
                    match ack {
                        Ack::Auto => {}
                        Ack::Cumulative => newest = Some(frame.ack),
                        Ack::Each | Ack::Reversed => put_ack(out, frame.ack),
                    }
                }
                b"RECEIPT" => {
                    self.on_receipt(frame.receipt_id).context("a RECEIPT that was not asked for")?
                }
                _ => self.on_session(&frame, out)?,
            }
        }
        if let Some(id) = newest {
            put_ack(out, id);
        }
        Ok(input.len() - rest.len())
    }

    fn publish(&mut self, batch: Batch) -> &[u8] {
        let load = self.part.load;
        self.published += batch.count;
        let Some(size) = load.transaction else {
            let receipt = self.receipt_at..self.receipt_at + if load.confirm { RECEIPT_DIGITS } else { 0 };
            return self
                .template
                .fill_in(batch, |frame, sequence| write_decimal(&mut frame[receipt.clone()], sequence));
        };
        let out = &mut self.transactions;
        out.clear();
        for chunk in batch.chunks(size) {
            let mut count = [0; RECEIPT_DIGITS];
            write_decimal(&mut count, chunk.first.sequence() + chunk.count);
            out.extend(b"BEGIN\ntransaction:t\n\n\0");
            out.extend(self.template.fill_in(chunk, |_, _| ()));
            out.extend(b"COMMIT\ntransaction:t\nreceipt:c".iter().chain(&count).chain(b"\n\n\0"));
        }
        out
    }

    fn close(&mut self, out: &mut Vec<u8>) {
        if self.durable_subscription() && !self.part.load.keep {
            put_frame(out, "UNSUBSCRIBE", &self.subscription());
        }
        put_frame(out, "DISCONNECT", &[header("receipt", "closed")]);
        self.phase = Phase::Closing;
    }

    fn status(&self) -> Status {
        let confirms = self.part.load.confirm || self.part.load.transaction.is_some();
        Status { phase: self.phase, confirmed: confirms.then(|| self.confirmed.len()), ..Status::default() }
    }
}

fn header(name: &str, value: impl ToString) -> (String, String) {
    (name.to_owned(), value.to_string())
}

fn put_headers(out: &mut Vec<u8>, headers: &[(String, String)]) {
    let escape =
        |text: &str| text.replace('\\', r"\\").replace(':', r"\c").replace('\n', r"\n").replace('\r', r"\r");
    for (name, value) in headers {
        out.extend(format!("{}:{}\n", escape(name), escape(value)).bytes());
    }
    out.push(b'\n');
}

fn put_frame(out: &mut Vec<u8>, command: &str, headers: &[(String, String)]) {
    out.extend(command.bytes().chain([b'\n']));
    put_headers(out, headers);
    out.push(0);
}

/// `id` goes back as it came, still escaped.
fn put_ack(out: &mut Vec<u8>, id: &[u8]) {
    out.extend_from_slice(b"ACK\nid:");
    out.extend_from_slice(id);
    out.extend_from_slice(b"\n\n\0");
}

/// A broker's frame, with the few headers that matter here.
#[derive(Default)]
struct Frame<'a> {
    command: &'a [u8],
    ack: &'a [u8],
    receipt_id: &'a [u8],
    message: &'a [u8],
    body: &'a [u8],
}

/// Takes one whole frame off `input`, and any blank lines before it.
#[inline]
fn take_frame<'a>(input: &mut &'a [u8]) -> Result<Option<Frame<'a>>> {
    *input = input.trim_ascii_start();
    let bytes = *input;
    let mut frame = Frame::default();
    let mut content_length = None;
    let mut line_start = 0;
    for line_end in memchr_iter(b'\n', bytes) {
        let line = &bytes[line_start..line_end];
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if line_start == 0 {
            frame.command = line;
        } else if let Some(digits) = line.strip_prefix(b"content-length:") {
            content_length = Some(decimal(digits).context("malformed content-length")? as usize);
        } else if let Some(id) = line.strip_prefix(b"ack:") {
            frame.ack = id;
        } else if let Some(id) = line.strip_prefix(b"receipt-id:") {
            frame.receipt_id = id;
        } else if let Some(text) = line.strip_prefix(b"message:") {
            frame.message = text;
        } else if line.is_empty() {
            let rest = &bytes[line_end + 1..];
            let len = content_length.or_else(|| memchr(0, rest));
            let Some((body, [end, rest @ ..])) = len.and_then(|len| rest.split_at_checked(len)) else {
                break;
            };
            ensure!(*end == 0, "a STOMP frame is longer than its content-length");
            *input = rest;
            return Ok(Some(Frame { body, ..frame }));
        }
        line_start = line_end + 1;
    }
    Ok(None)
}

#[inline]
fn decimal(digits: &[u8]) -> Option<u64> {
    let plain = (1..20).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    plain.then(|| digits.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0')))
}
