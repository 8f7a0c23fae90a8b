//! Published messages: straight from the input where their frames lie together, or else assembled.

use crossmq_core::{Client, Error};

use super::{Channel, Connection, Io, Mode, Stop};
use crate::exception::{Exception, Hard, Result};
use crate::mapping::inbound::Reader;
use crate::wire::content::{Assembly, Content, Following};
use crate::wire::frame::Frame;

/// A connection may be in the middle of this many messages of the largest size, or of more smaller ones.
const LARGEST_ASSEMBLING: usize = 16;

impl Connection {
    #[inline(always)]
    pub(super) fn begin_publish<'i>(
        &mut self,
        method: Frame<'i>,
        io: &mut Io<'_, 'i>,
    ) -> Result<Option<Stop>> {
        if self.client.must_hold_publishes() {
            return Ok(Some(Stop::Hold));
        }
        let Some(channel) = self.channels.open(method.channel) else { return Ok(None) };
        match Content::following(
            method,
            &mut io.rest,
            self.terms.frame_max,
            #[inline(always)]
            |content| publish(&mut self.client, channel, content, &mut io.reader),
        )? {
            Following::Whole => {}
            Following::Nothing => return Ok(Some(Stop::Input)),
            Following::Pieces => {
                channel.assembly = Some(Box::new(Assembly::new(method.payload)));
                self.assembling_bytes += method.payload.len();
            }
        }
        Ok(None)
    }

    /// Takes the next frame of a channel that is in the middle of a message.
    #[inline(never)]
    pub(super) fn assemble(&mut self, frame: Frame<'_>, reader: &mut Reader) -> Result {
        let Some(channel) = self.channels.open(frame.channel) else { return Ok(()) };
        let Some(mut assembly) = channel.assembly.take() else { return Ok(()) };
        self.assembling_bytes -= assembly.size();
        assembly.push(frame)?;
        if let Some(content) = assembly.content()? {
            return publish(&mut self.client, channel, &content, reader);
        }
        let limit = self.client.settings().limits.message_bytes;
        let size = assembly.body_size().try_into().unwrap_or(usize::MAX);
        if size > limit {
            return Err(Error::TooLarge { what: "message size", size, limit }.into());
        }
        let room = limit.max(self.terms.frame_max as usize).saturating_mul(LARGEST_ASSEMBLING);
        if self.assembling_bytes + assembly.size() > room {
            let detail =
                format_args!("the unfinished messages of this connection take more than {room} bytes");
            return Err(Exception::hard(Hard::RESOURCEERROR, detail));
        }
        self.assembling_bytes += assembly.size();
        channel.assembly = Some(assembly);
        Ok(())
    }
}

#[inline(always)]
fn publish(client: &mut Client, channel: &mut Channel, content: &Content<'_>, reader: &mut Reader) -> Result {
    if content.publish.immediate {
        return Err(Exception::hard(Hard::NOTIMPLEMENTED, "immediate=true"));
    }
    let draft = reader.read(content, channel.direct_reply.as_ref().map(|(_, queue)| &**queue))?;
    let mandatory = content.publish.mandatory;
    let wants_answer = mandatory || !matches!(channel.mode, Mode::Plain);
    let token = wants_answer.then(|| channel.tickets.for_message(channel.number, mandatory));
    match &mut channel.mode {
        Mode::Transaction(open) => {
            client.publish_in(&mut open.work, &draft, token)?;
            open.messages += 1;
        }
        _ => client.publish(&draft, token)?,
    }
    Ok(())
}
