//! Runs the daemon for a test, and connects clients to it.

pub(crate) mod amqp;
pub(crate) mod bare_mqtt;
mod daemon;
pub(crate) mod mqtt;
pub(crate) mod stomp;
pub(crate) mod users;

use std::time::Duration;

pub(crate) use daemon::Daemon;

/// Long enough for a busy machine. Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Awaits `future`, and fails the test rather than hang.
#[track_caller]
pub(crate) fn soon<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    let caller = std::panic::Location::caller();
    async move { tokio::time::timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("timed out at {caller}")) }
}

/// Asks again and again until the answer is yes.
#[track_caller]
pub(crate) fn until(mut holds: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    soon(async move {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
}
