//! Finds the frames in a connection's input, however it is cut into pieces.

use std::borrow::Cow;
use std::iter::once_with;

use memchr::{memchr, memchr2_iter, memchr3_iter};
use nom::Parser;
use nom::bytes::complete::{tag, take_till1};
use nom::sequence::terminated;

use super::{Command, Frame, Version};
use crate::error::Error;

#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameLimits {
    /// The command and all headers.
    pub(crate) head_bytes: usize,
    pub(crate) headers: usize,
    pub(crate) body_bytes: usize,
}

/// What the frame at the front of the input still lacks. Until that has come only new bytes are looked
/// at, so the work does not depend on the number of pieces.
#[derive(Clone, Copy, Debug, Default)]
enum Awaited {
    #[default]
    Frame,
    BlankLine {
        scanned: usize,
    },
    Length(usize),
    Nul {
        scanned: usize,
        at_most: usize,
    },
}

#[derive(Debug, Default)]
pub(crate) struct Decoder {
    pub(crate) version: Version,
    awaited: Awaited,
}

impl Decoder {
    pub(crate) fn new(version: Version) -> Self {
        Self { version, awaited: Awaited::Frame }
    }

    /// Takes heart-beats and at most one frame off the front of `input`, and says whether `frame` now
    /// holds one. After an error, `frame` holds the headers that could be read.
    #[inline]
    pub(crate) fn decode<'a>(
        &mut self,
        input: &mut &'a [u8],
        limits: &FrameLimits,
        frame: &mut Frame<'a>,
    ) -> Result<bool, Error> {
        while let [b'\n' | b'\r', rest @ ..] = *input {
            *input = rest;
        }
        frame.headers.clear();
        if input.is_empty() || self.still_waits(input, limits) {
            return Ok(false);
        }
        let Some(body_start) = self.read_head(input, limits, frame)? else {
            self.awaited = Awaited::BlankLine { scanned: input.len() };
            return Ok(false);
        };
        let rest = &input[body_start..];
        let Some(len) = body_len(frame, rest, limits)? else {
            let at_most = body_start.saturating_add(limits.body_bytes);
            self.awaited = Awaited::Nul { scanned: input.len(), at_most };
            return Ok(false);
        };
        match rest.split_at_checked(len) {
            Some((body, [0, rest @ ..])) => {
                (frame.body, *input, self.awaited) = (body, rest, Awaited::Frame);
                Ok(true)
            }
            Some((_, [_, ..])) => Err(Error::Malformed("the body does not end where content-length says")),
            _ => {
                self.awaited = Awaited::Length(body_start.saturating_add(len));
                Ok(false)
            }
        }
    }

    #[inline]
    fn still_waits(&mut self, input: &[u8], limits: &FrameLimits) -> bool {
        let unseen = |scanned: &mut usize| std::mem::replace(scanned, input.len()).min(input.len());
        match &mut self.awaited {
            Awaited::Frame => false,
            Awaited::BlankLine { scanned } => {
                let from = unseen(scanned);
                let ends_head =
                    |at: usize| matches!(input[..=at], [.., 0] | [.., b'\n', _] | [.., b'\n', b'\r', _]);
                input.len() <= limits.head_bytes
                    && !memchr2_iter(b'\n', 0, &input[from..]).any(|at| ends_head(from + at))
            }
            Awaited::Length(len) => input.len() <= *len,
            Awaited::Nul { scanned, at_most } => {
                input.len() <= *at_most && memchr(0, &input[unseen(scanned)..]).is_none()
            }
        }
    }

    /// Gives the place where the body starts, once the blank line is there.
    #[inline]
    fn read_head<'a>(
        &self,
        input: &'a [u8],
        limits: &FrameLimits,
        frame: &mut Frame<'a>,
    ) -> Result<Option<usize>, Error> {
        let head = &input[..input.len().min(limits.head_bytes)];
        let (mut line_start, mut has_backslash) = (0, false);
        for at in memchr3_iter(b'\n', b'\\', 0, head) {
            match head[at] {
                b'\n' => {}
                b'\\' => {
                    has_backslash = true;
                    continue;
                }
                _ => return Err(Error::Malformed("a NUL comes before the blank line that ends the headers")),
            }
            let line = &head[line_start..at];
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            if line_start == 0 {
                frame.command = Command::parse(line)?;
            } else if line.is_empty() {
                return Ok(Some(at + 1));
            } else if frame.headers.len() < limits.headers {
                self.read_header(line, has_backslash, frame)?;
            } else {
                return Err(Error::TooManyHeaders(limits.headers));
            }
            (line_start, has_backslash) = (at + 1, false);
        }
        if input.len() > limits.head_bytes {
            return Err(Error::HeadTooLarge(limits.head_bytes));
        }
        Ok(None)
    }

    #[inline(always)]
    fn read_header<'a>(
        &self,
        line: &'a [u8],
        has_backslash: bool,
        frame: &mut Frame<'a>,
    ) -> Result<(), Error> {
        let (mut value, name) = terminated(take_till1::<_, _, ()>(|byte| byte == b':'), tag(&b":"[..]))
            .parse(line)
            .map_err(|_| Error::BadHeaderLine(line.into()))?;
        match (frame.command, self.version) {
            // The specification both escapes STOMP and equates it with CONNECT, so clients do either.
            (Command::Stomp, _) => {
                frame
                    .headers
                    .push((name.into(), Version::V1_2.unescape(value).map_or(value.into(), Cow::Owned)));
                return Ok(());
            }
            (Command::Connect, _) => {}
            // 1.0's examples pad their values. Correlation data must come back as it went out.
            (_, Version::V1_0) if name != b"correlation-id" => value = value.trim_ascii_start(),
            (_, Version::V1_1 | Version::V1_2) if has_backslash => {
                let unescape =
                    |text| self.version.unescape(text).ok_or_else(|| Error::BadEscape(line.into()));
                frame.headers.push((unescape(name)?.into(), unescape(value)?.into()));
                return Ok(());
            }
            _ => {}
        }
        // Extending builds it in its place, where a push would copy it there.
        frame.headers.extend(once_with(|| (name.into(), value.into())));
        Ok(())
    }
}

/// `None` while a body of no stated length has no end in `rest`.
#[inline]
fn body_len(frame: &Frame<'_>, rest: &[u8], limits: &FrameLimits) -> Result<Option<usize>, Error> {
    // Only SEND has a body. Some clients copy all of a MESSAGE's headers into their ACK.
    let stated = if frame.command == Command::Send { frame.number("content-length")? } else { None };
    let len = stated.or_else(|| memchr(0, rest));
    if len.unwrap_or(rest.len()) > limits.body_bytes {
        return Err(Error::BodyTooLarge(limits.body_bytes));
    }
    Ok(len)
}
