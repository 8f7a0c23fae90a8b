//! Headers with which other brokers' clients ask for behaviour that we lack. Ignoring one would mislead.

use crate::codec::Frame;
use crate::destination::Destination;
use crate::error::Error;

const DELAYS: &str = "send to an x-delayed-message exchange with an x-delay header";
const GROUPS: &str = "use an x-consistent-hash exchange, or a queue with x-single-active-consumer";
const PREFETCH: &str = "use prefetch-count";
const LEAVE_OUT: &str = "leave the header out";

#[inline]
pub(crate) fn check_send_header(name: &[u8], value: &[u8]) -> Result<(), Error> {
    let advice = match name {
        b"AMQ_SCHEDULED_DELAY"
        | b"AMQ_SCHEDULED_TIME"
        | b"AMQ_SCHEDULED_PERIOD"
        | b"AMQ_SCHEDULED_REPEAT"
        | b"AMQ_SCHEDULED_CRON"
        | b"_AMQ_SCHED_DELIVERY"
            if value != b"0" =>
        {
            DELAYS
        }
        b"JMSXGroupID" | b"_AMQ_GROUP_ID" => GROUPS,
        b"_AMQ_LVQ_NAME" => "use retain:true",
        b"_AMQ_DUPL_ID" => LEAVE_OUT,
        _ => return Ok(()),
    };
    refuse(name, value, advice)
}

pub(crate) fn check_subscribe(frame: &Frame<'_>) -> Result<(), Error> {
    frame.headers().try_for_each(|(name, value)| {
        let advice = match name {
            b"selector" => "subscribe to a headers exchange, or to a narrower topic",
            b"browser" | b"activemq.exclusive" | b"no-local" | b"activemq.noLocal"
                if value.eq_ignore_ascii_case(b"false") =>
            {
                return Ok(());
            }
            b"activemq.exclusive" => "declare the queue with x-single-active-consumer:true",
            b"activemq.maximumPendingMessageLimit" => "use x-max-length",
            b"consumer-window-size" if value != b"-1" => PREFETCH,
            b"browser" | b"no-local" | b"activemq.noLocal" | b"transformation" | b"x-max-age" => LEAVE_OUT,
            _ if name.starts_with(b"x-stream-") => "there are no streams; use a queue",
            _ => return Ok(()),
        };
        refuse(name, value, advice)
    })
}

/// Artemis's clients may say what kind of thing a destination is. Here its prefix decides.
#[inline]
pub(crate) fn check_routing_type(
    frame: &Frame<'_>,
    name: &str,
    destination: &Destination<'_>,
) -> Result<(), Error> {
    let actual = match destination {
        Destination::Topic(_) | Destination::Exchange { .. } => &b"MULTICAST"[..],
        _ => b"ANYCAST",
    };
    match frame.get(name) {
        Some(value) if !value.eq_ignore_ascii_case(actual) => {
            refuse(name.as_bytes(), value, "start the destination with /topic/ or /queue/")
        }
        _ => Ok(()),
    }
}

/// An empty value asks for nothing.
#[cold]
fn refuse(name: &[u8], value: &[u8], advice: &'static str) -> Result<(), Error> {
    if value.trim_ascii().is_empty() { Ok(()) } else { Err(Error::Unsupported { name: name.into(), advice }) }
}
