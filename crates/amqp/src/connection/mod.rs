//! An open connection: its channels, and the frames that arrive on them.

mod channel;
mod confirms;
mod consumers;
mod output;
mod publish;

use amq_protocol::protocol::AMQPClass;
use amq_protocol::protocol::channel::AMQPMethod as ChannelMethod;
use crossmq_core::Client;

pub(crate) use self::channel::{Channel, Mode};
use self::channel::{Channels, Slot};
pub(crate) use self::consumers::{Address, Consumers};
use crate::class::{Answer, Call};
use crate::exception::{Exception, Failure, Hard, Result};
use crate::mapping::inbound::Reader;
use crate::mapping::outbound::Writer;
use crate::wire::frame::{self, Frame};
use crate::wire::method::{MethodId, Settle, method, read_control, write_control};

/// What the handshake settled.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Terms {
    pub(crate) frame_max: u32,
    pub(crate) channel_max: u16,
    pub(crate) hears_cancel: bool,
    pub(crate) hears_blocked: bool,
    /// Celery raises its prefetch for each scheduled task that it holds, and stalls unless that takes effect.
    pub(crate) qos_reaches_live_consumers: bool,
}

pub(crate) struct Connection {
    pub(crate) client: Client,
    terms: Terms,
    writer: Writer,
    channels: Channels,
    consumers: Consumers,
    /// Of the messages that are arriving in pieces.
    assembling_bytes: usize,
}

/// Why [`Connection::read`] stopped.
pub(crate) enum Stop {
    /// What is left is not whole.
    Input,
    /// The next frame must wait for a later turn.
    Hold,
    /// The next frame is not for a channel.
    ChannelZero,
}

/// What reading works with.
struct Io<'a, 'i> {
    /// What follows the current frame.
    rest: &'i [u8],
    out: &'a mut Vec<u8>,
    reader: Reader,
}

impl Connection {
    pub(crate) fn new(client: Client, terms: Terms) -> Self {
        let writer = Writer { frame_max: terms.frame_max, binary_correlation: false };
        let (channels, consumers) = Default::default();
        Self { client, terms, writer, channels, consumers, assembling_bytes: 0 }
    }

    /// Takes frames off the input and handles them. A soft exception closes its channel, and reading goes on.
    pub(crate) fn read(&mut self, input: &mut &[u8], out: &mut Vec<u8>) -> Result<Stop, Failure> {
        let mut io = Io { rest: input, out, reader: Reader::new(&self.client.settings().limits) };
        let stop = loop {
            let Some(frame) = Frame::take(&mut io.rest, self.terms.frame_max)? else { break Stop::Input };
            let handled = self.handle(frame, &mut io);
            if let Ok(Some(stop)) = handled {
                break stop;
            }
            *input = io.rest;
            if let Err(exception) = handled {
                self.raise(frame, exception, io.out)?;
            }
        };
        self.writer.binary_correlation |= io.reader.saw_binary_correlation;
        Ok(stop)
    }

    /// With a [`Stop`], the frame stays in the input.
    #[inline(always)]
    fn handle<'i>(&mut self, frame: Frame<'i>, io: &mut Io<'_, 'i>) -> Result<Option<Stop>> {
        let Some(channel) = self.channels.open(frame.channel) else {
            return self.handle_unopened(frame, io.out);
        };
        if channel.is_waiting() {
            return self.handle_after_wait(frame, io);
        }
        if channel.assembly.is_some() {
            return self.assemble(frame, &mut io.reader).map(|()| None);
        }
        if frame.kind != frame::METHOD {
            return Err(frame.out_of_place());
        }
        if MethodId::of(frame.payload) == MethodId::PUBLISH {
            return self.begin_publish(frame, io);
        }
        match Settle::read(frame.payload)? {
            Some(settle) => channel.settle(&mut self.client, settle).map(|()| None),
            None => self.call(frame, io.out),
        }
    }

    /// A channel's frames are answered in order, so none is handled while a reply waits for a sync.
    #[cold]
    fn handle_after_wait<'i>(&mut self, frame: Frame<'i>, io: &mut Io<'_, 'i>) -> Result<Option<Stop>> {
        self.answer(io.out)?;
        match self.channels.open(frame.channel) {
            Some(channel) if channel.is_waiting() => Ok(Some(Stop::Hold)),
            _ => self.handle(frame, io),
        }
    }

    #[inline(never)]
    fn handle_unopened(&mut self, frame: Frame<'_>, out: &mut Vec<u8>) -> Result<Option<Stop>> {
        let number = frame.channel;
        if number == 0 {
            return Ok(Some(Stop::ChannelZero));
        }
        if number > self.terms.channel_max {
            let most = self.terms.channel_max;
            let detail = format_args!("channel {number} is above the negotiated channel_max ({most})");
            return Err(Exception::hard(Hard::NOTALLOWED, detail));
        }
        match (self.channels.slot(number), frame.method_id()) {
            (slot, MethodId::CHANNEL_CLOSE_OK) => *slot = Slot::Free,
            // Both sides have closed at once, and each answers the other.
            (Slot::Closing, MethodId::CHANNEL_CLOSE) => {
                write_control(out, number, &method!(Channel, channel::CloseOk {}))
            }
            (Slot::Closing, _) => {}
            (_, MethodId::CHANNEL_OPEN) => {
                let id = self.client.open_channel();
                self.client.describe_channel(id, |details| details.number = number);
                self.channels.insert(number, id);
                write_control(out, number, &method!(Channel, channel::OpenOk {}));
            }
            _ if frame.kind == frame::METHOD => {
                return Err(Exception::hard(Hard::CHANNELERROR, "expected 'channel.open'"));
            }
            _ => return Err(frame.out_of_place()),
        }
        Ok(None)
    }

    /// A method that does not travel with every message. What came before it is answered first.
    #[inline(never)]
    fn call(&mut self, frame: Frame<'_>, out: &mut Vec<u8>) -> Result<Option<Stop>> {
        let (number, method) = (frame.channel, read_control(frame.payload)?);
        self.answer(out)?;
        let Some(channel) = self.channels.open(number) else { return self.handle_unopened(frame, out) };
        if let AMQPClass::Channel(ChannelMethod::Close(_)) = method {
            self.close_channel(number, Slot::Free);
            write_control(out, number, &method!(Channel, channel::CloseOk {}));
            return Ok(None);
        }
        let Self { client, consumers, terms, writer, .. } = self;
        match (Call { client, channel, consumers, terms, writer: *writer, out }).run(method)? {
            Answer::Nothing => {}
            Answer::Now(reply) => write_control(out, number, &reply),
            Answer::Synced(scope, reply) => channel.reply_when_synced(client, scope, &reply),
            Answer::Later => return Ok(Some(Stop::Hold)),
        }
        Ok(None)
    }

    #[cold]
    fn raise(&mut self, frame: Frame<'_>, exception: Exception, out: &mut Vec<u8>) -> Result<(), Failure> {
        let is_content = matches!(frame.kind, frame::HEADER | frame::BODY);
        let cause = if is_content { MethodId::PUBLISH } else { frame.method_id() };
        if !exception.is_soft() {
            return Err(exception.during(cause));
        }
        self.answer(out)?;
        self.fail_channel(frame.channel, &exception, cause, out);
        Ok(())
    }

    fn fail_channel(&mut self, number: u16, exception: &Exception, cause: MethodId, out: &mut Vec<u8>) {
        if self.channels.open(number).is_some() {
            tracing::debug!(channel = number, reason = exception.to_string(), "closing an AMQP channel");
            self.close_channel(number, Slot::Closing);
            exception.write(out, number, cause);
        }
    }

    fn close_channel(&mut self, number: u16, leaving: Slot) {
        let Some(mut channel) = self.channels.remove(number, leaving) else { return };
        self.assembling_bytes -= channel.assembly.as_ref().map_or(0, |assembly| assembly.size());
        if let Mode::Transaction(transaction) = &mut channel.mode {
            self.client.rollback(&mut transaction.work);
        }
        channel.consumers.values().for_each(|consumer| _ = self.consumers.remove(*consumer));
        self.client.close_channel(channel.id);
    }
}
