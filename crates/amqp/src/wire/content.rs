//! A message's frames: a method, a content header with the properties, and the body in pieces.

use amq_protocol::protocol::basic;

use super::frame::{self, Frame};
use super::method::Publish;
use crate::exception::{Exception, Hard, Result};

/// What a content header takes besides the values of its properties.
pub(crate) const HEADER_OVERHEAD_BYTES: usize = frame::OVERHEAD_BYTES + 14;

/// The properties of the basic class, in their order on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    ContentType,
    ContentEncoding,
    Headers,
    DeliveryMode,
    Priority,
    CorrelationId,
    ReplyTo,
    Expiration,
    MessageId,
    Timestamp,
    Type,
    UserId,
    AppId,
    ClusterId,
}

impl Field {
    pub(crate) const ALL: [Self; 14] = [
        Self::ContentType,
        Self::ContentEncoding,
        Self::Headers,
        Self::DeliveryMode,
        Self::Priority,
        Self::CorrelationId,
        Self::ReplyTo,
        Self::Expiration,
        Self::MessageId,
        Self::Timestamp,
        Self::Type,
        Self::UserId,
        Self::AppId,
        Self::ClusterId,
    ];
}

/// The property flags: which fields a content header has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fields(u16);

impl Fields {
    /// The flags that name no field, one of which would announce further flags.
    const UNUSED: u16 = 0b11;

    #[inline]
    pub(crate) fn insert(&mut self, field: Field) {
        self.0 |= 0x8000 >> field as u16;
    }

    #[inline]
    pub(crate) fn remove(&mut self, field: Field) {
        self.0 &= !(0x8000 >> field as u16);
    }

    #[inline]
    pub(crate) fn has(self, field: Field) -> bool {
        self.0 & (0x8000 >> field as u16) != 0
    }

    #[inline]
    pub(crate) fn iter(mut self) -> impl Iterator<Item = Field> {
        std::iter::from_fn(move || {
            let field = *Field::ALL.get(self.0.leading_zeros() as usize)?;
            self.remove(field);
            Some(field)
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header<'a> {
    pub(crate) body_size: u64,
    pub(crate) fields: Fields,
    /// The values of `fields`, still encoded.
    pub(crate) values: &'a [u8],
}

impl<'a> Header<'a> {
    #[inline(always)]
    pub(crate) fn read(payload: &'a [u8]) -> Result<Self> {
        let (&[c0, c1, _weight, _, size @ .., f0, f1], values) =
            payload.split_first_chunk::<14>().ok_or_else(malformed_header)?;
        match (u16::from_be_bytes([c0, c1]), u16::from_be_bytes([f0, f1])) {
            (basic::CLASS_ID, flags) if flags & Fields::UNUSED == 0 => {
                Ok(Self { body_size: u64::from_be_bytes(size), fields: Fields(flags), values })
            }
            (basic::CLASS_ID, _) => Err(malformed_header()),
            (class, _) => Err(unexpected(format_args!(
                "expected content header for class 60, got one for class {class} instead"
            ))),
        }
    }
}

#[cold]
pub(crate) fn malformed_header() -> Exception {
    Exception::hard(Hard::FRAMEERROR, "a content header does not hold the properties that its flags announce")
}

#[cold]
pub(crate) fn unexpected(detail: impl std::fmt::Display) -> Exception {
    Exception::hard(Hard::UNEXPECTEDFRAME, detail)
}

/// A whole published message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Content<'a> {
    pub(crate) publish: Publish<'a>,
    pub(crate) header: Header<'a>,
    pub(crate) body: &'a [u8],
}

/// What follows a `basic.publish` in the input.
pub(crate) enum Following {
    /// The rest of the message.
    Whole,
    /// Too few bytes to tell.
    Nothing,
    /// Other frames, or a body in several: the message needs an [`Assembly`].
    Pieces,
}

impl<'a> Content<'a> {
    /// Finds the rest of the message that `method` begins, where it can be used without a copy. If it is
    /// whole, takes it off the input and gives it to `take`; as a result it would have to pass through memory.
    #[inline(always)]
    pub(crate) fn following(
        method: Frame<'a>,
        rest: &mut &'a [u8],
        frame_max: u32,
        take: impl FnOnce(&Self) -> Result,
    ) -> Result<Following> {
        let mut input = *rest;
        let publish = Publish::read(method.payload)?;
        let is_next = |frame: Frame<'_>, kind| frame.kind == kind && frame.channel == method.channel;
        let header = match Frame::take(&mut input, frame_max)? {
            Some(frame) if is_next(frame, frame::HEADER) => Header::read(frame.payload)?,
            Some(_) => return Ok(Following::Pieces),
            None => return Ok(Following::Nothing),
        };
        let body = match header.body_size {
            0 => &[],
            size if size > frame_max.into() => return Ok(Following::Pieces),
            size => match Frame::take(&mut input, frame_max)? {
                Some(frame) if is_next(frame, frame::BODY) && frame.payload.len() as u64 == size => {
                    frame.payload
                }
                Some(_) => return Ok(Following::Pieces),
                None => return Ok(Following::Nothing),
            },
        };
        *rest = input;
        take(&Self { publish, header, body }).map(|()| Following::Whole)
    }
}

/// Few and large steps keep a large body from being copied again and again.
const GROWTH: usize = 16;

/// The frames of one message, copied as they arrive. Its room is in proportion to them, whatever size
/// they claim.
#[derive(Debug)]
pub(crate) struct Assembly {
    /// The payloads of the method, the header and the body, end to end.
    bytes: Vec<u8>,
    method_len: usize,
    /// Where the body starts and how long it will be, once the header has come.
    body: Option<(usize, u64)>,
}

impl Assembly {
    pub(crate) fn new(method: &[u8]) -> Self {
        Self { bytes: method.to_vec(), method_len: method.len(), body: None }
    }

    /// How many bytes it holds.
    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The size that the header claims for the body; zero until it has come.
    pub(crate) fn body_size(&self) -> u64 {
        self.body.map_or(0, |(_, size)| size)
    }

    /// Adds the channel's next frame.
    pub(crate) fn push(&mut self, frame: Frame<'_>) -> Result {
        let end = self.bytes.len() + frame.payload.len();
        match (self.body, frame.kind) {
            (None, frame::HEADER) => self.body = Some((end, Header::read(frame.payload)?.body_size)),
            (None, _) => {
                return Err(unexpected(
                    "expected content header for class 60, got non content header frame instead",
                ));
            }
            (Some((start, size)), frame::BODY) if (end - start) as u64 <= size => {
                if end > self.bytes.capacity() {
                    let missing = size - (self.bytes.len() - start) as u64;
                    self.bytes.reserve_exact(missing.min((GROWTH * end) as u64) as usize);
                }
            }
            (Some((_, size)), frame::BODY) => {
                let detail = format_args!("the body is longer than the {size} bytes that its header states");
                return Err(Exception::hard(Hard::FRAMEERROR, detail));
            }
            (Some(_), _) => {
                return Err(unexpected("expected content body, got non content body frame instead"));
            }
        }
        self.bytes.extend_from_slice(frame.payload);
        Ok(())
    }

    /// The message, once it is whole.
    pub(crate) fn content(&self) -> Result<Option<Content<'_>>> {
        let Some((start, _)) = self.body.filter(|&(start, size)| (self.bytes.len() - start) as u64 == size)
        else {
            return Ok(None);
        };
        let (head, body) = self.bytes.split_at(start);
        let (method, header) = head.split_at(self.method_len);
        Ok(Some(Content { publish: Publish::read(method)?, header: Header::read(header)?, body }))
    }
}

/// `values` writes the values of `fields`.
#[inline(always)]
pub(crate) fn write_header(
    out: &mut Vec<u8>,
    channel: u16,
    body_size: usize,
    fields: Fields,
    values: impl FnOnce(&mut Vec<u8>),
) {
    frame::write(out, frame::HEADER, channel, |out| {
        // The class, and a weight of zero.
        out.extend_from_slice(&(u32::from(basic::CLASS_ID) << 16).to_be_bytes());
        out.extend_from_slice(&(body_size as u64).to_be_bytes());
        out.extend_from_slice(&fields.0.to_be_bytes());
        values(out);
    });
}

#[inline(always)]
pub(crate) fn write_body(out: &mut Vec<u8>, channel: u16, body: &[u8], frame_max: u32) {
    let piece_bytes = frame_max as usize - frame::OVERHEAD_BYTES;
    if body.len() > piece_bytes {
        out.reserve(body.len() + body.len().div_ceil(piece_bytes) * frame::OVERHEAD_BYTES);
    }
    for piece in body.chunks(piece_bytes) {
        frame::write(out, frame::BODY, channel, |out| out.extend_from_slice(piece));
    }
}
