//! Matches the core's answers to what a channel asked, and turns them into as few confirms as it can.

use std::collections::BTreeSet;

use crate::wire::method::write_confirm;

/// A token for the core: a channel number, two flags and the low bits of a serial number.
#[derive(Clone, Copy)]
pub(super) struct Ticket(pub(super) u64);

impl Ticket {
    const SERIAL: u64 = (1 << 46) - 1;
    const MANDATORY: u64 = 1 << 46;
    const BARRIER: u64 = 1 << 47;

    #[inline]
    fn new(channel: u16, flags: u64, serial: u64) -> Self {
        Self(u64::from(channel) << 48 | flags | (serial & Self::SERIAL))
    }

    #[inline]
    pub(super) fn channel(self) -> u16 {
        (self.0 >> 48) as u16
    }

    #[inline]
    pub(super) fn is_mandatory(self) -> bool {
        self.0 & Self::MANDATORY != 0
    }
}

/// What a ticket was issued for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    /// Counting from 1.
    Message(u64),
    Barrier,
}

/// Issues one channel's tickets. Their serials follow those of every closed channel, so a late answer
/// to an earlier channel of the same number is recognised.
#[derive(Clone, Copy, Default)]
pub(super) struct Tickets {
    base: u64,
    issued: u64,
}

impl Tickets {
    pub(super) fn start_after(&mut self, closed: Self) {
        self.base = self.base.max(closed.base + closed.issued + 1);
    }

    pub(super) fn issued(self) -> u64 {
        self.issued
    }

    #[inline]
    pub(super) fn for_message(&mut self, channel: u16, mandatory: bool) -> u64 {
        self.issued += 1;
        Ticket::new(channel, u64::from(mandatory) * Ticket::MANDATORY, self.base + self.issued).0
    }

    pub(super) fn for_barrier(self, channel: u16) -> u64 {
        Ticket::new(channel, Ticket::BARRIER, self.base).0
    }

    /// `None` if an earlier channel issued it.
    #[inline]
    pub(super) fn subject(self, ticket: Ticket) -> Option<Subject> {
        let age = (self.base + self.issued).wrapping_sub(ticket.0) & Ticket::SERIAL;
        if ticket.0 & Ticket::BARRIER != 0 {
            return (age == self.issued & Ticket::SERIAL).then_some(Subject::Barrier);
        }
        (age < self.issued).then(|| Subject::Message(self.issued - age))
    }
}

/// A channel's publisher confirms. Answers come out of order when only some messages wait for a sync.
pub(crate) struct Confirms {
    /// How many messages had tickets before `confirm.select`.
    earlier: u64,
    /// Every tag up to this one is answered.
    floor: u64,
    /// Tags above `floor` that are answered.
    ahead: BTreeSet<u64>,
    /// The last of a run of acknowledgements that is not written yet, and whether there are several.
    run: Option<(u64, bool)>,
}

impl Confirms {
    pub(super) fn new(earlier: u64) -> Self {
        Self { earlier, floor: 0, ahead: BTreeSet::new(), run: None }
    }

    /// Tells whether this began a run, which [`Confirms::flush`] must end.
    #[inline]
    pub(super) fn answer(&mut self, message: u64, accepted: bool, channel: u16, out: &mut Vec<u8>) -> bool {
        let tag @ 1.. = message.saturating_sub(self.earlier) else { return false };
        let is_next = tag == self.floor + 1;
        if is_next {
            self.floor = tag;
            while !self.ahead.is_empty() && self.ahead.remove(&(self.floor + 1)) {
                self.floor += 1;
            }
        } else {
            self.ahead.insert(tag);
        }
        if is_next && accepted {
            let is_first = self.run.is_none();
            self.run = Some((tag, !is_first));
            return is_first;
        }
        self.flush(channel, out);
        write_confirm(out, channel, tag, false, accepted);
        false
    }

    pub(super) fn flush(&mut self, channel: u16, out: &mut Vec<u8>) {
        if let Some((tag, multiple)) = self.run.take() {
            write_confirm(out, channel, tag, multiple, true);
        }
    }
}
