//! A client's frame, and the values of its headers.

use std::borrow::Cow;

use nom::Parser;
use nom::combinator::all_consuming;

use crate::error::Error;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Command {
    #[default]
    Connect,
    /// CONNECT's other name, whose headers are escaped.
    Stomp,
    Send,
    Subscribe,
    Unsubscribe,
    Ack,
    Nack,
    Begin,
    Commit,
    Abort,
    Disconnect,
}

impl Command {
    #[inline]
    pub(super) fn parse(line: &[u8]) -> Result<Self, Error> {
        Ok(match line {
            b"SEND" => Self::Send,
            b"ACK" => Self::Ack,
            b"NACK" => Self::Nack,
            b"SUBSCRIBE" => Self::Subscribe,
            b"UNSUBSCRIBE" => Self::Unsubscribe,
            b"BEGIN" => Self::Begin,
            b"COMMIT" => Self::Commit,
            b"ABORT" => Self::Abort,
            b"CONNECT" => Self::Connect,
            b"STOMP" => Self::Stomp,
            b"DISCONNECT" => Self::Disconnect,
            _ => return Err(Error::UnknownCommand(line.into())),
        })
    }
}

/// A name and a value, which own their bytes only if they held an escape.
type Header<'a> = (Cow<'a, [u8]>, Cow<'a, [u8]>);

/// One value serves every frame of a turn.
#[derive(Debug, Default)]
pub(crate) struct Frame<'a> {
    pub(crate) command: Command,
    pub(super) headers: Vec<Header<'a>>,
    pub(crate) body: &'a [u8],
}

impl Frame<'_> {
    #[inline]
    pub(crate) fn headers(&self) -> impl Iterator<Item = (&[u8], &[u8])> + Clone {
        self.headers.iter().map(|(name, value)| (&**name, &**value))
    }

    /// The first of a repeated header counts.
    #[inline]
    pub(crate) fn get(&self, name: &str) -> Option<&[u8]> {
        self.headers().find_map(|(key, value)| (key == name.as_bytes()).then_some(value))
    }

    #[inline]
    pub(crate) fn require(&self, name: &'static str) -> Result<&[u8], Error> {
        self.get(name).ok_or(Error::MissingHeader(name))
    }

    pub(crate) fn text(&self, name: &'static str) -> Result<Option<&str>, Error> {
        let text = |value| str::from_utf8(value).map_err(|_| Error::bad_header(name, value, "UTF-8 text"));
        self.get(name).map(text).transpose()
    }

    pub(crate) fn flag(&self, name: &'static str) -> Result<Option<bool>, Error> {
        self.get(name).map(|value| parse_bool(name, value)).transpose()
    }

    #[inline]
    pub(crate) fn number<N: TryFrom<u64>>(&self, name: &'static str) -> Result<Option<N>, Error> {
        self.get(name).map(|value| parse_number(name, value)).transpose()
    }
}

#[inline]
pub(crate) fn parse_bool(name: &'static str, value: &[u8]) -> Result<bool, Error> {
    let flag = crossmq_core::Value::Untyped(value).as_bool();
    flag.ok_or_else(|| Error::bad_header(name, value, "true or false"))
}

#[inline]
pub(crate) fn parse_number<N: TryFrom<u64>>(name: &'static str, value: &[u8]) -> Result<N, Error> {
    let number = all_consuming(nom::character::complete::u64::<_, ()>).parse(value.trim_ascii()).ok();
    number.and_then(|(_, number)| N::try_from(number).ok()).ok_or_else(|| {
        let most = u64::MAX >> (64 - 8 * size_of::<N>().min(8));
        Error::bad_header(name, value, format!("a whole number from 0 to {most}"))
    })
}
