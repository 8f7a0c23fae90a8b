//! Moves bytes between one stream and its session: read once, one turn, write once.

use std::mem;
use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Instant;

use crossmq_core::Timestamp;
use crossmq_core::session::{Flow, Session, Status, Turn};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::buffer;
use crate::gather::Gather;
use crate::input::{Arrival, Input, ReadSize};
use crate::output::Output;

/// A consumer gets several batches per wake-up, so that it keeps up with several publishers.
const TURNS_PER_WAKE_UP: usize = 8;

pub(crate) struct Wire<S> {
    stream: S,
    input: Input,
    output: Output,
    read_size: ReadSize,
    gather: Gather,
    /// The session's last word was [`Flow::Hold`].
    held: bool,
    /// The peer has shown a sign of life since the last turn.
    heard: bool,
    /// Our side of the stream is closed.
    finished: bool,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Wire<S> {
    pub(crate) fn new(stream: S) -> Self {
        let (input, output, read_size, gather) = Default::default();
        Self { stream, input, output, read_size, gather, held: false, heard: false, finished: false }
    }

    pub(crate) fn borrow_buffers(&mut self) {
        buffer::borrow(&mut self.input.bytes);
        buffer::borrow(&mut self.output.bytes);
    }

    pub(crate) fn give_back_buffers(&mut self) {
        buffer::give_back(&mut self.output.bytes);
        buffer::give_back(&mut self.input.bytes);
    }

    pub(crate) fn output(&mut self) -> &mut Vec<u8> {
        &mut self.output.bytes
    }

    /// Does one wake-up's work. Gives the session's deadline, or breaks when the session is over.
    pub(crate) fn serve(
        &mut self,
        session: &mut impl Session,
        now: Timestamp,
        cx: &mut Context<'_>,
    ) -> ControlFlow<(), Timestamp> {
        let mut deadline = Timestamp::NEVER;
        // Whatever woke the task, the session may have something to do.
        let mut turn_is_due = true;
        for _ in 0..TURNS_PER_WAKE_UP {
            let was_reading = self.is_reading();
            let arrival = if was_reading {
                self.input.read(self.read_size, &mut self.stream, cx)
            } else {
                Arrival::Nothing
            };
            match arrival {
                Arrival::Nothing if !turn_is_due => return Continue(deadline),
                Arrival::End if self.input.bytes.is_empty() => return Break(()),
                Arrival::Some | Arrival::Plenty => self.heard = true,
                Arrival::Nothing | Arrival::End => {}
            }

            let began = (arrival == Arrival::Plenty).then(Instant::now);
            let status = self.turn(session, now);
            if let Some(began) = began {
                self.read_size = ReadSize::after(status.consumed, began.elapsed());
            }
            let only_a_torn_frame_is_left = arrival == Arrival::End && status.consumed == 0 && !self.held;
            if status.flow == Flow::Close || only_a_torn_frame_is_left {
                return Break(());
            }
            deadline = status.deadline;

            if self.gather.puts_off(self.output.unsent(), status.consumed) {
                cx.waker().wake_by_ref();
                return Continue(deadline);
            }
            let was_full = self.output.is_full();
            self.write(cx);
            turn_is_due = was_full && !self.output.is_full();
            let waits_for_input = arrival == Arrival::Nothing && (was_reading || !self.is_reading());
            if waits_for_input && !turn_is_due {
                return Continue(deadline);
            }
            if arrival == Arrival::Plenty {
                break;
            }
        }
        yield_to_others(cx);
        Continue(deadline)
    }

    fn is_reading(&self) -> bool {
        !self.held && !self.output.is_piled_up()
    }

    fn turn(&mut self, session: &mut impl Session, now: Timestamp) -> Status {
        let earlier_len = self.output.bytes.len();
        let heard = mem::take(&mut self.heard);
        let turn = Turn { input: &self.input.bytes, heard, output: &mut self.output.bytes, now };
        // Catching a panic lets the session still end, and so give back what it holds in the broker.
        let status = catch_unwind(AssertUnwindSafe(|| session.advance(turn))).unwrap_or_else(|_| {
            tracing::error!("closing a connection after an internal error");
            self.output.bytes.truncate(earlier_len);
            Status { consumed: 0, flow: Flow::Close, deadline: Timestamp::NEVER }
        });
        self.input.consume(status.consumed);
        self.output.grown_from(earlier_len);
        self.held = status.flow == Flow::Hold;
        status
    }

    fn write(&mut self, cx: &mut Context<'_>) {
        let (was_piled_up, unsent) = (self.output.is_piled_up(), self.output.unsent());
        self.output.write(&mut self.stream, cx);
        // We cannot hear the heartbeats of a peer that we do not read, but one that takes bytes is alive.
        self.heard |= was_piled_up && self.output.unsent() < unsent;
    }

    /// Sends the rest of the output, and waits for the peer to close too. Input is read and thrown away
    /// meanwhile: closing a socket with unread input resets it, which can wipe out our last words.
    pub(crate) fn poll_close(&mut self, may_hang_up: bool, cx: &mut Context<'_>) -> Poll<()> {
        let arrival = self.input.read(self.read_size, &mut self.stream, cx);
        self.input.bytes.clear();
        if !self.finished {
            self.output.write(&mut self.stream, cx);
            let hangs_up = self.output.unsent() == 0 && (may_hang_up || arrival == Arrival::End);
            self.finished = self.output.is_broken()
                || hangs_up && Pin::new(&mut self.stream).poll_shutdown(cx).is_ready();
        }
        match arrival {
            Arrival::End if self.finished => return Poll::Ready(()),
            Arrival::End | Arrival::Nothing => {}
            Arrival::Some | Arrival::Plenty => yield_to_others(cx),
        }
        Poll::Pending
    }
}

/// Has the task run again after the runtime has looked for I/O, which a plain wake would not wait for.
pub(crate) fn yield_to_others(cx: &mut Context<'_>) {
    let _ = pin!(tokio::task::yield_now()).poll(cx);
}
