//! Waits for the broker on a thread that may block, as those of handlers and imports may.

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::thread::{self, Thread};

use crossmq_core::{Broker, Client, Timestamp};

use crate::failure::Result;

/// Does a job as the broker, for what takes a tag and no permission. Returns when its effects are on disk.
pub(crate) fn act_as_broker<T>(
    broker: &Broker,
    vhost: &str,
    job: impl FnOnce(&mut Client) -> Result<T>,
) -> Result<T> {
    let mut client = broker.connect_internally(vhost)?;
    client.begin_turn(Timestamp::now());
    let result = job(&mut client)?;
    drop(client);
    wait(broker.synced())?;
    Ok(result)
}

/// Ends the wait of this thread's [`poll_until`].
pub(crate) fn waker() -> Waker {
    Waker::from(Arc::new(Unpark(thread::current())))
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Asks whenever this thread's [`waker`] has been woken.
pub(crate) fn poll_until<T>(mut poll: impl FnMut() -> Poll<T>) -> T {
    loop {
        match poll() {
            Poll::Ready(result) => return result,
            Poll::Pending => thread::park(),
        }
    }
}

pub(crate) fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Handle::current().block_on(future)
}
