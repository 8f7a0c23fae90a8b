//! Method frames.

use amq_protocol::frame::WriteContext;
use amq_protocol::protocol::{AMQPClass, basic, channel, connection, gen_class, parse_class, tx};
use amq_protocol::types::{ShortString, is_sendable_short_string};
use crossmq_core::Verdict;
use nom::Parser;
use nom::number::complete::{be_u8, be_u16, be_u32, be_u64};

use super::{frame, short_string, write_short_string};
use crate::exception::{Exception, Hard, Result, Soft};

/// `method!(Queue, queue::PurgeOk { message_count })` is that method as the library's `AMQPClass`.
macro_rules! method {
    ($class:ident, $module:ident::$method:ident $fields:tt) => {
        amq_protocol::protocol::AMQPClass::$class(amq_protocol::protocol::$module::AMQPMethod::$method(
            amq_protocol::protocol::$module::$method $fields,
        ))
    };
}
pub(crate) use method;

/// The numbers of a class and of one of its methods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MethodId(pub(crate) u16, pub(crate) u16);

impl MethodId {
    pub(crate) const PUBLISH: Self = Self(basic::CLASS_ID, basic::Publish::METHOD_ID);
    pub(crate) const CHANNEL_OPEN: Self = Self(channel::CLASS_ID, channel::Open::METHOD_ID);
    pub(crate) const CHANNEL_CLOSE: Self = Self(channel::CLASS_ID, channel::Close::METHOD_ID);
    pub(crate) const CHANNEL_CLOSE_OK: Self = Self(channel::CLASS_ID, channel::CloseOk::METHOD_ID);
    pub(crate) const CLOSE: Self = Self(connection::CLASS_ID, connection::Close::METHOD_ID);
    pub(crate) const CLOSE_OK: Self = Self(connection::CLASS_ID, connection::CloseOk::METHOD_ID);
    pub(crate) const COMMIT: Self = Self(tx::CLASS_ID, tx::Commit::METHOD_ID);
    const QOS: Self = Self(basic::CLASS_ID, basic::Qos::METHOD_ID);
    const RETURN: Self = Self(basic::CLASS_ID, basic::Return::METHOD_ID);
    const DELIVER: Self = Self(basic::CLASS_ID, basic::Deliver::METHOD_ID);
    const GET_OK: Self = Self(basic::CLASS_ID, basic::GetOk::METHOD_ID);
    const ACK: Self = Self(basic::CLASS_ID, basic::Ack::METHOD_ID);
    const REJECT: Self = Self(basic::CLASS_ID, basic::Reject::METHOD_ID);
    const NACK: Self = Self(basic::CLASS_ID, basic::Nack::METHOD_ID);

    /// Zeros, which name no method, if the payload is too short.
    #[inline]
    pub(crate) fn of(payload: &[u8]) -> Self {
        let &[c0, c1, m0, m1] = payload.first_chunk().unwrap_or(&[0; 4]);
        Self(u16::from_be_bytes([c0, c1]), u16::from_be_bytes([m0, m1]))
    }

    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(u32::from(self.0) << 16 | u32::from(self.1)).to_be_bytes());
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Publish<'a> {
    pub(crate) exchange: &'a [u8],
    pub(crate) routing_key: &'a [u8],
    pub(crate) mandatory: bool,
    pub(crate) immediate: bool,
}

impl<'a> Publish<'a> {
    #[inline(always)]
    pub(crate) fn read(payload: &'a [u8]) -> Result<Self> {
        let (_ticket, exchange, routing_key, bits) =
            fields(payload, (be_u16, short_string, short_string, be_u8))?;
        Ok(Self { exchange, routing_key, mandatory: bits & 1 != 0, immediate: bits & 2 != 0 })
    }
}

/// `basic.ack`, `basic.reject` or `basic.nack` from a consumer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Settle {
    pub(crate) tag: u64,
    pub(crate) multiple: bool,
    pub(crate) verdict: Verdict,
}

impl Settle {
    /// `None` for any other method.
    #[inline]
    pub(crate) fn read(payload: &[u8]) -> Result<Option<Self>> {
        let id = MethodId::of(payload);
        if !matches!(id, MethodId::ACK | MethodId::REJECT | MethodId::NACK) {
            return Ok(None);
        }
        let (tag, bits) = fields(payload, (be_u64, be_u8))?;
        let refusal = |requeue| if bits & requeue != 0 { Verdict::Requeue } else { Verdict::Reject };
        let (multiple, verdict) = match id {
            MethodId::ACK => (bits & 1 != 0, Verdict::Ack),
            MethodId::REJECT => (false, refusal(1)),
            _ => (bits & 1 != 0, refusal(2)),
        };
        Ok(Some(Self { tag, multiple, verdict }))
    }
}

/// All of a method's fields, which follow its id.
#[inline(always)]
fn fields<'a, T>(payload: &'a [u8], parser: impl Parser<&'a [u8], Output = T, Error = ()>) -> Result<T> {
    match (be_u32, parser).parse_complete(payload) {
        Ok(([], (_id, fields))) => Ok(fields),
        _ => Err(malformed(payload)),
    }
}

/// Any method that does not travel with every message.
pub(crate) fn read_control(payload: &[u8]) -> Result<AMQPClass> {
    // The library skips this field, and a limit must not be accepted and ignored.
    if MethodId::of(payload) == MethodId::QOS
        && let (size @ 1.., _, _) = fields(payload, (be_u32, be_u16, be_u8))?
    {
        return Err(Exception::hard(Hard::NOTIMPLEMENTED, format_args!("prefetch_size!=0 ({size})")));
    }
    match parse_class(payload) {
        Ok(([], method)) => Ok(method),
        _ => Err(malformed(payload)),
    }
}

#[cold]
fn malformed(payload: &[u8]) -> Exception {
    let MethodId(class, method) = MethodId::of(payload);
    let detail =
        format_args!("method {class}.{method} is unknown, malformed, or has a name that is not UTF-8");
    Exception::hard(Hard::FRAMEERROR, detail)
}

/// The library refuses a NUL in a short string, so text from a client must pass [`echo`] first.
pub(crate) fn write_control(out: &mut Vec<u8>, channel: u16, method: &AMQPClass) {
    frame::write(out, frame::METHOD, channel, |out| {
        let written = gen_class(method)(WriteContext::from(Vec::new()));
        out.append(&mut written.expect("our own methods are valid, and a vector has room").write);
    });
}

/// A name that a reply will repeat.
pub(crate) fn echo(name: ShortString) -> Result<ShortString> {
    match is_sendable_short_string(name.as_str()) {
        true => Ok(name),
        false => {
            Err(Exception::precondition(format_args!("the name {:?} holds a NUL character", name.as_str())))
        }
    }
}

/// A publisher confirm: `basic.ack` if the messages were accepted, or else `basic.nack`.
#[inline]
pub(crate) fn write_confirm(out: &mut Vec<u8>, channel: u16, tag: u64, multiple: bool, accepted: bool) {
    frame::write(out, frame::METHOD, channel, |out| {
        if accepted { MethodId::ACK } else { MethodId::NACK }.write(out);
        out.extend_from_slice(&tag.to_be_bytes());
        out.push(multiple.into());
    });
}

/// The method in front of a message that goes to a client.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Envelope<'a> {
    Deliver { consumer_tag: &'a [u8], tag: u64, redelivered: bool },
    GetOk { tag: u64, redelivered: bool, remaining: u32 },
    Unroutable,
}

impl Envelope<'_> {
    #[inline(always)]
    pub(crate) fn write(self, out: &mut Vec<u8>, channel: u16, exchange: &[u8], routing_key: &[u8]) {
        let write_tag = |out: &mut Vec<u8>, tag: u64, redelivered: bool| {
            out.extend_from_slice(&tag.to_be_bytes());
            out.push(redelivered.into());
        };
        frame::write(out, frame::METHOD, channel, |out| {
            match self {
                Self::Deliver { consumer_tag, tag, redelivered } => {
                    MethodId::DELIVER.write(out);
                    write_short_string(out, consumer_tag);
                    write_tag(out, tag, redelivered);
                }
                Self::GetOk { tag, redelivered, .. } => {
                    MethodId::GET_OK.write(out);
                    write_tag(out, tag, redelivered);
                }
                Self::Unroutable => {
                    MethodId::RETURN.write(out);
                    out.extend_from_slice(&Soft::NOROUTE.get_id().to_be_bytes());
                    write_short_string(out, b"NO_ROUTE");
                }
            }
            write_short_string(out, exchange);
            write_short_string(out, routing_key);
            if let Self::GetOk { remaining, .. } = self {
                out.extend_from_slice(&remaining.to_be_bytes());
            }
        });
    }
}
