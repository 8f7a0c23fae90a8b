//! An AMQP 0-9-1 client with one channel.

mod set_up;
mod wire;

use anyhow::{Context, Result, bail, ensure};

use self::wire::*;
use super::template::Template;
use super::{Batch, Client, Part, Phase, Role, Status};
use crate::load::{Ack, Detour, Route};
use crate::seen::Seen;
use crate::stamp::Stamp;
use crate::tally::Inbox;

const FRAME_MAX: u32 = 128 * 1024;
const RESERVED: [u8; 2] = [0, 0];
/// The header on which `--route headers` matches.
const ROUTING_HEADER: &str = "load";
/// The consumer of `--detour reject`.
const REJECTER: &str = "r";

pub(super) struct Amqp<'a> {
    part: Part<'a>,
    phase: Phase,
    template: Template,
    replies_due: usize,
    /// A batch with the frames that make transactions of it.
    transactions: Vec<u8>,
    published: u64,
    confirmed: Seen,
    incoming: Incoming,
    unacked_tags: Vec<u64>,
    reject_through: Option<u64>,
}

/// The message that is arriving, whose body may take several frames.
#[derive(Default)]
struct Incoming {
    tag: u64,
    to_reject: bool,
    len: usize,
    received: usize,
    stamp: Option<Stamp>,
}

impl<'a> Amqp<'a> {
    pub(super) fn new(part: Part<'a>) -> Self {
        Self {
            part,
            phase: Phase::Opening,
            template: Template::new(&part),
            replies_due: 0,
            transactions: Vec::new(),
            published: 0,
            confirmed: Seen::default(),
            incoming: Incoming::default(),
            unacked_tags: Vec::new(),
            reject_through: None,
        }
    }

    fn queue(&self) -> String {
        if self.part.load.competing() { self.part.load.name.clone() } else { self.part.client_id() }
    }

    fn exchange(&self) -> &'a str {
        match self.part.load.route {
            _ if self.part.load.detour == Some(Detour::Delay) => &self.part.load.name,
            Route::Topic => "amq.topic",
            Route::Queue => "",
            Route::Headers => "amq.headers",
        }
    }

    fn encode_template(&mut self, frame_max: usize) {
        let load = self.part.load;
        let exchange = self.exchange();
        let key =
            if load.route == Route::Queue { self.queue() } else { self.template.topic(&load.name, '.') };
        let bytes = &mut self.template.bytes;
        Frame::method(bytes, PUBLISH).bytes(&RESERVED).short_string(exchange).short_string(&key).bytes(&[0]);
        self.template.mark_topic_end(2);
        put_content_header(&mut self.template.bytes, &self.part);
        self.template.mark_body(FRAME_HEAD_LEN);
        for chunk in vec![b'x'; load.size as usize].chunks(frame_max - FRAME_HEAD_LEN - 1) {
            Frame::new(&mut self.template.bytes, BODY, 1).bytes(chunk);
        }
    }

    #[inline]
    fn on_frame(&mut self, kind: u8, payload: &[u8], out: &mut Vec<u8>, inbox: &mut Inbox) -> Result<()> {
        match kind {
            METHOD => return self.on_method(payload, out),
            HEADER => {
                let len =
                    payload.get(4..).and_then(<[u8]>::first_chunk).context("malformed content header")?;
                (self.incoming.len, self.incoming.received) = (u64::from_be_bytes(*len) as usize, 0);
            }
            BODY => {
                if self.incoming.received == 0 {
                    self.incoming.stamp = Stamp::read(payload);
                }
                self.incoming.received += payload.len();
            }
            _ => return Ok(()),
        }
        if self.incoming.received < self.incoming.len {
            return Ok(());
        }
        if self.incoming.to_reject {
            self.reject_through = Some(self.incoming.tag);
        } else {
            inbox.deliver(self.incoming.stamp, self.incoming.received);
            if self.part.load.ack != Ack::Auto {
                self.unacked_tags.push(self.incoming.tag);
            }
        }
        Ok(())
    }

    #[inline]
    fn on_method(&mut self, payload: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let (&method, arguments) = payload.split_first_chunk().context("malformed method frame")?;
        match method {
            DELIVER => {
                let (consumer, rest) = split_short_string(arguments).unwrap_or_default();
                self.incoming.tag =
                    u64::from_be_bytes(*rest.first_chunk().context("malformed basic.deliver")?);
                self.incoming.to_reject = consumer == REJECTER.as_bytes();
            }
            ACK => {
                let &[tag @ .., multiple] = arguments.first_chunk::<9>().context("malformed basic.ack")?;
                let tag = u64::from_be_bytes(tag);
                ensure!(
                    (1..=self.published).contains(&tag),
                    "the broker confirmed {tag}, which was not sent"
                );
                self.confirmed.insert(if multiple & 1 == 1 { 0..tag } else { tag - 1..tag });
            }
            TX_COMMIT_OK => {
                self.confirmed.insert(0..self.published);
            }
            _ => self.on_session(method, arguments, out)?,
        }
        Ok(())
    }

    #[cold]
    fn on_session(&mut self, method: Method, arguments: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let address = self.part.address;
        match method {
            START => {
                let login =
                    address.login.as_ref().map(|login| (login.user.as_str(), login.password.as_str()));
                let (user, password) = login.unwrap_or(("guest", "guest"));
                Frame::method(out, START_OK)
                    .table([("product", Value::Text(env!("CARGO_PKG_NAME")))])
                    .short_string("PLAIN")
                    .long_string(&format!("\0{user}\0{password}"))
                    .short_string("en_US");
            }
            TUNE => {
                let offer =
                    arguments.get(2..).and_then(<[u8]>::first_chunk).context("malformed connection.tune")?;
                let frame_max = match u32::from_be_bytes(*offer) {
                    0 => FRAME_MAX,
                    offer => offer.clamp(4096, FRAME_MAX),
                };
                // One channel, and no heartbeats.
                Frame::method(out, TUNE_OK).bytes(&[0, 1]).bytes(&frame_max.to_be_bytes()).bytes(&[0, 0]);
                Frame::method(out, OPEN).short_string(&address.vhost).short_string("").bytes(&[0]);
                if let Role::Publisher(_) = self.part.role {
                    self.encode_template(frame_max as usize);
                }
            }
            OPEN_OK => self.set_up(out),
            CLOSE | CHANNEL_CLOSE => {
                let (code, rest) = arguments.split_first_chunk().context("malformed close")?;
                let text = String::from_utf8_lossy(split_short_string(rest).unwrap_or_default().0);
                bail!("the broker closed with {} {text:?}", u16::from_be_bytes(*code));
            }
            NACK => bail!("the broker refused a message with basic.nack"),
            CHANNEL_CLOSE_OK => drop(close_frame(out, CLOSE)),
            CLOSE_OK => self.phase = Phase::Closed,
            _ if self.phase == Phase::Opening && self.replies_due > 0 => {
                self.replies_due -= 1;
                if self.replies_due == 0 {
                    self.phase = Phase::Ready;
                }
            }
            _ if self.phase == Phase::Closing => {}
            [_, class, _, id] => bail!("unexpected AMQP method {class}.{id}"),
        }
        Ok(())
    }

    fn acknowledge(&mut self, out: &mut Vec<u8>) {
        let mut ack = |tag: &u64, multiple: bool| {
            Frame::method(out, ACK).bytes(&tag.to_be_bytes()).bytes(&[multiple.into()]);
        };
        let tags = self.unacked_tags.iter();
        match self.part.load.ack {
            Ack::Auto => {}
            Ack::Cumulative => tags.rev().take(1).for_each(|tag| ack(tag, true)),
            Ack::Each => tags.for_each(|tag| ack(tag, false)),
            Ack::Reversed => tags.rev().for_each(|tag| ack(tag, false)),
        }
        self.unacked_tags.clear();
    }
}

impl Client for Amqp<'_> {
    fn open(&mut self, out: &mut Vec<u8>) {
        out.extend(b"AMQP\0\0\x09\x01");
    }

    fn receive(&mut self, input: &[u8], out: &mut Vec<u8>, inbox: &mut Inbox) -> Result<usize> {
        let mut rest = input;
        while let Some((kind, payload)) = take_frame(&mut rest)? {
            self.on_frame(kind, payload, out, inbox)?;
        }
        if let Some(tag) = self.reject_through.take() {
            const MULTIPLE: u8 = 1;
            Frame::method(out, NACK).bytes(&tag.to_be_bytes()).bytes(&[MULTIPLE]);
        }
        if self.phase != Phase::Closing && self.unacked_tags.len() as u64 >= self.part.load.ack_after {
            self.acknowledge(out);
        }
        Ok(input.len() - rest.len())
    }

    fn publish(&mut self, batch: Batch) -> &[u8] {
        let messages = self.template.fill_in(batch, |_, _| ());
        self.published += batch.count;
        if self.part.load.transaction.is_none() {
            return messages;
        }
        messages.clone_into(&mut self.transactions);
        Frame::method(&mut self.transactions, TX_COMMIT);
        &self.transactions
    }

    fn close(&mut self, out: &mut Vec<u8>) {
        let load = self.part.load;
        self.acknowledge(out);
        let owns_queue = match self.part.role {
            Role::Publisher(_) => false,
            Role::Subscriber(index) | Role::Device(index) => index == 0 || !load.competing(),
        };
        if owns_queue && load.durable && !load.keep {
            Frame::method(out, QUEUE_DELETE).bytes(&RESERVED).short_string(&self.queue()).bytes(&[0]);
        }
        // Closing the channel first makes the broker finish all that was sent on it.
        close_frame(out, CHANNEL_CLOSE);
        self.phase = Phase::Closing;
    }

    fn status(&self) -> Status {
        let confirms = self.part.load.confirm || self.part.load.transaction.is_some();
        Status {
            phase: self.phase,
            confirmed: confirms.then(|| self.confirmed.len()),
            // tx.commit is synchronous, so only one transaction may be under way.
            unconfirmed_limit: self.part.load.transaction,
            ..Status::default()
        }
    }
}

fn close_frame(out: &mut Vec<u8>, method: Method) -> Frame<'_> {
    Frame::method(out, method).bytes(&200_u16.to_be_bytes()).short_string("").bytes(&[0; 4])
}

fn put_content_header(out: &mut Vec<u8>, part: &Part) {
    let load = part.load;
    let (generated, filter) = (load.header_pairs().collect::<Vec<_>>(), part.filter('.', "#"));
    let mut headers: Vec<_> =
        generated.iter().map(|(name, value)| (name.as_str(), Value::Text(value))).collect();
    headers.extend((load.route == Route::Headers).then_some((ROUTING_HEADER, Value::Text(&filter))));
    headers.extend(
        (load.detour == Some(Detour::Delay)).then_some(("x-delay", Value::Integer(load.detour_ms.into()))),
    );
    let flags = u16::from(!headers.is_empty()) << 13
        | u16::from(load.persistent) << 12
        | u16::from(load.priority.is_some()) << 11
        | u16::from(load.expiry.is_some()) << 8;
    let mut frame = Frame::new(out, HEADER, 1)
        .bytes(&[0, 60, 0, 0])
        .bytes(&u64::from(load.size).to_be_bytes())
        .bytes(&flags.to_be_bytes());
    if !headers.is_empty() {
        frame = frame.table(headers);
    }
    frame = frame.bytes(load.persistent.then_some(2).as_slice()).bytes(part.priority().as_slice());
    if let Some(seconds) = load.expiry {
        frame.short_string(&(u64::from(seconds) * 1000).to_string());
    }
}
