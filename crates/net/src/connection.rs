//! The life of one connection, as a future: accept, serve, end the session, close.
//!
//! It is written out by hand because it is all that an idle connection holds; an `async fn` would keep
//! its arguments twice.

use std::mem;
use std::ops::ControlFlow::Continue;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use crossmq_core::session::{Adapter, Peer, Session};
use crossmq_core::{Timestamp, Wakes};
use pin_project_lite::pin_project;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::roster::Seat;
use crate::timer::Timer;
use crate::wire::{Wire, yield_to_others};

/// How long a peer has to take the last output and close its side.
const CLOSING_TIME: Duration = Duration::from_secs(5);
/// The same when the daemon stops, which waits for its slowest peer.
const STOPPING_TIME: Duration = Duration::from_secs(2);
/// How long the stream stays open behind a goodbye. A client that finds it closed before it could answer,
/// such as lapin, reports a broken connection instead of the reason.
const ANSWERING_TIME: Duration = Duration::from_millis(500);

pin_project! {
    pub(crate) struct Connection<A: Adapter, S> {
        stage: Stage<A>,
        wire: Wire<S>,
        #[pin]
        timer: Timer,
        seat: Seat,
        wakes: Wakes,
    }
}

enum Stage<A: Adapter> {
    /// The session is made by the task itself, since it needs the task's waker.
    Accepted(Arc<A>, Peer),
    Open(A::Session),
    Closing {
        hang_up_at: Timestamp,
        deadline: Timestamp,
    },
}

impl<A: Adapter, S: AsyncRead + AsyncWrite + Unpin> Connection<A, S> {
    pub(crate) fn new(stream: S, peer: Peer, adapter: Arc<A>, seat: Seat) -> Self {
        let (timer, wakes) = Default::default();
        Self { stage: Stage::Accepted(adapter, peer), wire: Wire::new(stream), timer, seat, wakes }
    }

    fn advance(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        let now = Timestamp::now();
        let deadline = loop {
            match this.stage {
                Stage::Accepted(adapter, peer) => {
                    this.seat.wake_on_stop(cx.waker());
                    *this.stage = Stage::Open(adapter.accept(peer.clone(), cx.waker().clone(), now));
                }
                Stage::Open(session) => {
                    // A stop comes after a last turn, so that acknowledgements which have arrived count.
                    let mut hang_up_at = now;
                    if let Continue(deadline) = this.wire.serve(session, now, cx) {
                        if !this.seat.is_stopping() {
                            break deadline;
                        }
                        session.shut_down(this.wire.output(), now);
                        if !this.wire.output().is_empty() {
                            hang_up_at = now + ANSWERING_TIME;
                        }
                    }
                    let time = if this.seat.is_stopping() { STOPPING_TIME } else { CLOSING_TIME };
                    let closing = Stage::Closing { hang_up_at, deadline: now + time };
                    if let Stage::Open(session) = mem::replace(this.stage, closing) {
                        session.end(now);
                    }
                }
                &mut Stage::Closing { hang_up_at, deadline } => {
                    let may_hang_up = now >= hang_up_at;
                    if this.wire.poll_close(may_hang_up, cx).is_ready() || now >= deadline {
                        return Poll::Ready(());
                    }
                    break if may_hang_up { deadline } else { hang_up_at };
                }
            }
        };
        this.timer.wake_by(deadline, now, cx);
        Poll::Pending
    }
}

impl<A: Adapter, S: AsyncRead + AsyncWrite + Unpin> Future for Connection<A, S> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        // A publisher has its next turn after all the consumers of its last one.
        if self.wakes.are_owed() {
            self.project().wakes.wake_group();
            yield_to_others(cx);
            return Poll::Pending;
        }
        self.as_mut().project().wire.borrow_buffers();
        let (poll, wakes) = Wakes::collect(|| self.as_mut().advance(cx));
        let this = self.project();
        this.wire.give_back_buffers();
        if wakes.are_owed() {
            *this.wakes = wakes;
            yield_to_others(cx);
        }
        poll
    }
}
