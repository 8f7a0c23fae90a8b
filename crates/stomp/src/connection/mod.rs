//! A logged-in client. A turn handles its frames, then writes receipts, messages and a heart-beat.

mod acknowledge;
mod arguments;
mod deliver;
mod durable;
mod feed;
mod receipts;
mod send;
mod subscribe;
mod subscription;
mod transaction;
mod unsubscribe;

use std::sync::Arc;
use std::time::Duration;

use crossmq_core::session::Flow;
use crossmq_core::{Client, Departure, Event, Heartbeat, Outcome, Scope, Timestamp};

use self::receipts::Receipts;
use self::send::Sending;
use self::subscription::Subscriptions;
use self::transaction::Transactions;
use crate::Shared;
use crate::codec::{Command, Decoder, Frame, FrameLimits, Version, Writer};
use crate::error::Error;

/// How long an ERROR waits behind the receipts of earlier frames.
const ERROR_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Connection {
    shared: Arc<Shared>,
    client: Client,
    decoder: Decoder,
    heartbeat: Heartbeat,
    subscriptions: Subscriptions,
    transactions: Transactions,
    receipts: Receipts,
    phase: Phase,
}

enum Phase {
    Open,
    /// No further frame is handled. Once the receipts that are owed are out, or at the deadline,
    /// the last words follow.
    Closing {
        last_words: Vec<u8>,
        deadline: Timestamp,
    },
}

impl Connection {
    pub(crate) fn new(shared: Arc<Shared>, client: Client, version: Version, heartbeat: Heartbeat) -> Self {
        Self {
            shared,
            client,
            decoder: Decoder::new(version),
            heartbeat,
            subscriptions: Subscriptions::default(),
            transactions: Transactions::default(),
            receipts: Receipts::default(),
            phase: Phase::Open,
        }
    }

    pub(crate) fn advance(
        &mut self,
        input: &mut &[u8],
        heard: bool,
        output: &mut Vec<u8>,
        now: Timestamp,
    ) -> (Flow, Timestamp) {
        self.client.begin_turn(now);
        let flow = self.handle_frames(input, now);
        self.handle_events(output, now);
        self.deliver(output);
        // Only in looking for deliveries does the core find that a queue is gone.
        self.handle_events(output, now);
        self.heartbeat.listen(heard, flow == Flow::Hold, now);
        self.keep_alive(output, now);
        self.receipts.compact();
        let mut deadline = self.client.end_turn().min(self.heartbeat.deadline());
        if flow == Flow::Hold && self.is_open() && !self.must_hold() {
            // This very turn made room for the frame that waits.
            self.client.waker().wake_by_ref();
        }
        let flow = match &mut self.phase {
            Phase::Open => flow,
            Phase::Closing { last_words, deadline } if self.receipts.is_empty() || *deadline <= now => {
                output.append(last_words);
                Flow::Close
            }
            Phase::Closing { deadline: closing, .. } => {
                deadline = deadline.min(*closing);
                Flow::Hold
            }
        };
        (flow, deadline)
    }

    pub(crate) fn shut_down(&mut self, output: &mut Vec<u8>, now: Timestamp) {
        self.client.begin_turn(now);
        self.handle_events(output, now);
        self.client.depart(Departure::Shutdown);
        Error::ShuttingDown.write(None, &mut Writer::new(output, self.version()));
    }

    /// Dropping the client requeues what was not acknowledged, and forgets the open transactions.
    pub(crate) fn end(mut self, now: Timestamp) {
        self.client.begin_turn(now);
    }

    fn version(&self) -> Version {
        self.decoder.version
    }

    fn is_open(&self) -> bool {
        matches!(self.phase, Phase::Open)
    }

    #[inline]
    fn must_hold(&mut self) -> bool {
        self.receipts.is_full() || self.client.must_hold_publishes()
    }

    fn handle_frames(&mut self, input: &mut &[u8], now: Timestamp) -> Flow {
        let limits = &self.client.settings().limits;
        let limits = FrameLimits {
            head_bytes: limits.header_bytes,
            headers: self.shared.settings.max_headers,
            body_bytes: limits.message_bytes,
        };
        let (mut frame, mut sending) = (Frame::default(), Sending::default());
        while self.is_open() {
            let before = *input;
            let handled = match self.decoder.decode(input, &limits, &mut frame) {
                Ok(false) => return Flow::Read,
                Ok(true) if self.must_wait(frame.command) => {
                    *input = before;
                    return Flow::Hold;
                }
                Ok(true) => self.handle(&frame, &mut sending, now),
                Err(error) => Err(error),
            };
            if let Err(error) = handled {
                let receipt = frame.get("receipt").map(|receipt| self.version().to_wire(receipt));
                self.fail(&error, receipt.as_deref(), now);
            }
        }
        *input = &[];
        Flow::Hold
    }

    /// Acknowledgements go on while publishes wait, since they may be what makes room.
    #[inline]
    fn must_wait(&mut self, command: Command) -> bool {
        if matches!(command, Command::Send | Command::Commit) {
            self.must_hold()
        } else {
            self.receipts.is_full()
        }
    }

    #[inline]
    fn handle(&mut self, frame: &Frame<'_>, sending: &mut Sending, now: Timestamp) -> Result<(), Error> {
        match frame.command {
            Command::Send => return self.send(frame, sending, now),
            Command::Ack | Command::Nack => self.acknowledge(frame)?,
            Command::Subscribe => self.subscribe(frame)?,
            Command::Unsubscribe => {
                sending.forget_queue();
                self.unsubscribe(frame)?;
            }
            Command::Begin => self.begin(frame)?,
            Command::Commit | Command::Abort => self.finish(frame)?,
            Command::Disconnect => {
                self.client.depart(Departure::Clean);
                self.close(Vec::new(), Timestamp::NEVER);
            }
            Command::Connect | Command::Stomp => return Err(Error::AlreadyConnected),
        }
        if let Some(receipt) = frame.get("receipt") {
            let scope = if frame.command == Command::Subscribe && !self.receipts.has_uncovered {
                Scope::Definitions
            } else {
                Scope::Everything
            };
            self.promise(receipt, scope);
        } else {
            self.receipts.has_uncovered |= frame.command == Command::Commit;
        }
        Ok(())
    }

    fn promise(&mut self, receipt: &[u8], scope: Scope) {
        self.receipts.has_uncovered = false;
        self.client.barrier(self.receipts.push(receipt, self.decoder.version), scope);
    }

    fn handle_events(&mut self, output: &mut Vec<u8>, now: Timestamp) {
        while let Some(event) = self.client.next_event() {
            let error = match event {
                Event::Accepted { token, outcome: Outcome::Routed | Outcome::Unroutable(_) } => {
                    self.receipts.release(token, output);
                    continue;
                }
                Event::Accepted { outcome: Outcome::Failed(error), .. } => {
                    self.fail_receipt(&Error::Core(error), now);
                    continue;
                }
                Event::Accepted { outcome: Outcome::Refused, .. } => {
                    self.fail_receipt(&Error::Refused, now);
                    continue;
                }
                Event::Blocked(_) | Event::Unblocked => continue,
                Event::Cancelled(consumer) => Error::Cancelled(self.subscriptions.id_of(consumer).into()),
                Event::TimedOut { after, .. } => Error::AckTimeout(after.as_millis()),
                Event::Closed(error) => error.into(),
            };
            if self.is_open() {
                self.fail(&error, None, now);
            }
        }
    }

    fn keep_alive(&mut self, output: &mut Vec<u8>, now: Timestamp) {
        if self.is_open()
            && let Some(silence) = self.heartbeat.silence(now)
        {
            self.fail(&Error::Silent(silence.as_millis()), None, now);
        }
        self.heartbeat.send(b"\n", output, now);
    }

    /// A receipt vouches for all that came before it, so none may follow one that failed.
    #[cold]
    fn fail_receipt(&mut self, error: &Error, now: Timestamp) {
        if !self.receipts.is_abandoned() {
            let receipt = self.receipts.abandon();
            self.fail(error, receipt.as_deref(), now);
        }
    }

    #[cold]
    fn fail(&mut self, error: &Error, receipt: Option<&[u8]>, now: Timestamp) {
        let peer = self.client.info().peer.map(tracing::field::display);
        tracing::info!(peer, reason = ?error.to_string(), "closing a STOMP connection");
        self.client.depart(match error {
            Error::Silent(_) => Departure::Silent,
            Error::Cancelled(_) => Departure::Administrator,
            Error::Core(error) => (&**error).into(),
            _ => Departure::ProtocolError,
        });
        let mut last_words = Vec::new();
        error.write(receipt, &mut Writer::new(&mut last_words, self.version()));
        self.close(last_words, now + ERROR_PATIENCE);
    }

    /// What the client held is free for others by the time it hears of the end.
    fn close(&mut self, last_words: Vec<u8>, deadline: Timestamp) {
        self.transactions.abort_all(&mut self.client);
        self.subscriptions.close_all(&mut self.client);
        self.phase = Phase::Closing { last_words, deadline };
    }
}
