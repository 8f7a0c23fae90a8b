//! All the connections of a run, served by one thread at a cost that follows the ready ones.

use std::io::ErrorKind;
use std::mem;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use mio::{Events, Poll, Token};

use crate::address::Address;
use crate::client::{Batch, Client, Part, Phase, Role, Status};
use crate::load::Load;
use crate::tally::Tally;
use crate::transport::{Dialer, Transport};

const READ_BYTES: usize = 256 * 1024;
const LONGEST_FRAME_BYTES: usize = 256 * 1024 * 1024;
pub(crate) const TICK: Duration = Duration::from_millis(50);

pub(crate) struct Fleet<'a> {
    load: &'a Load,
    pub(crate) tally: Tally,
    /// The publishers that have heard from the broker or finished a write.
    pub(crate) stirred: Vec<usize>,
    poll: Poll,
    events: Events,
    links: Vec<Link<'a>>,
    ready: Vec<usize>,
    /// Links that are opening or closing.
    unsettled: usize,
    /// Links borrow a read buffer, and keep it only while a frame is incomplete.
    spare_buffers: Vec<Vec<u8>>,
}

struct Link<'a> {
    part: Part<'a>,
    client: Box<dyn Client + 'a>,
    /// `None` once closed.
    transport: Option<Box<dyn Transport>>,
    input: Vec<u8>,
    input_len: usize,
    output: Vec<u8>,
    output_sent: usize,
    readable: bool,
    deaf: bool,
    hung_up: bool,
    in_ready_list: bool,
}

impl<'a> Fleet<'a> {
    pub(crate) fn new(load: &'a Load) -> Result<Self> {
        Ok(Self {
            load,
            tally: Tally::new(load)?,
            stirred: Vec::new(),
            poll: Poll::new()?,
            events: Events::with_capacity(1024),
            links: Vec::new(),
            ready: Vec::new(),
            unsettled: 0,
            spare_buffers: Vec::new(),
        })
    }

    /// Connects one client for each role, numbering the links in order, and waits until all are ready.
    pub(crate) fn open(&mut self, address: &'a Address, roles: impl Iterator<Item = Role>) -> Result<()> {
        let dialer = Dialer::new(address, self.load)?;
        for role in roles {
            self.settle(self.load.connect_at_once as usize - 1)?;
            let part = Part { load: self.load, address, role };
            let transport = dialer.dial(self.poll.registry(), Token(self.links.len()));
            let mut link =
                Link::new(part, transport.with_context(|| format!("cannot connect to {address}"))?);
            link.client.open(&mut link.output);
            self.links.push(link);
            self.unsettled += 1;
        }
        self.settle(0)
    }

    /// Takes leave of the broker on every link, and forgets them.
    pub(crate) fn close(&mut self) -> Result<()> {
        for index in 0..self.links.len() {
            self.settle(self.load.connect_at_once as usize - 1)?;
            self.set_deaf(index, false);
            let link = &mut self.links[index];
            link.client.close(&mut link.output);
            link.flush()?;
            self.unsettled += 1;
        }
        self.settle(0)?;
        self.abandon();
        Ok(())
    }

    /// Drops every link without a word.
    pub(crate) fn abandon(&mut self) {
        self.links.clear();
        self.ready.clear();
        self.unsettled = 0;
    }

    fn settle(&mut self, at_most: usize) -> Result<()> {
        let mut last_heard = Instant::now();
        while self.unsettled > at_most {
            if self.turn(TICK)? {
                last_heard = Instant::now();
            }
            ensure!(
                last_heard.elapsed() <= self.load.stall_timeout.max(TICK),
                "stalled: the broker has not finished opening or closing {} connections",
                self.unsettled
            );
        }
        Ok(())
    }

    /// Waits at most `timeout`, then gives each ready link one read and one write. Returns whether any was ready.
    pub(crate) fn turn(&mut self, timeout: Duration) -> Result<bool> {
        let limit = self.load.time_limit;
        ensure!(self.load.began.elapsed() < limit, "not done in {} s", limit.as_secs_f64());
        let timeout = if self.ready.is_empty() { timeout } else { Duration::ZERO };
        match self.poll.poll(&mut self.events, Some(timeout)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(false),
            other => other?,
        }
        for event in &self.events {
            let link = &mut self.links[event.token().0];
            link.hung_up |= event.is_read_closed() || event.is_error();
            link.readable |= event.is_readable() || link.hung_up;
            if !mem::replace(&mut link.in_ready_list, true) {
                self.ready.push(event.token().0);
            }
        }
        let any_ready = !self.ready.is_empty();
        for &index in &self.ready {
            let link = &mut self.links[index];
            let was_unsettled = link.unsettled();
            let served = link.serve(&mut self.tally, &mut self.spare_buffers);
            served.with_context(|| format!("{:?} at {}", link.part.role, link.part.address))?;
            self.unsettled -= usize::from(was_unsettled && !link.unsettled());
            link.in_ready_list = link.readable && !link.deaf && link.transport.is_some();
            if let Role::Publisher(publisher) = link.part.role {
                self.stirred.push(publisher);
            }
        }
        self.ready.retain(|&index| self.links[index].in_ready_list);
        Ok(any_ready)
    }

    /// Stops or resumes reading from a link.
    pub(crate) fn set_deaf(&mut self, index: usize, deaf: bool) {
        let link = &mut self.links[index];
        if mem::replace(&mut link.deaf, deaf) && !mem::replace(&mut link.in_ready_list, true) {
            self.ready.push(index);
        }
    }

    pub(crate) fn status(&self, link: usize) -> Status {
        self.links[link].client.status()
    }

    /// Whether the link has output that its socket would not take.
    pub(crate) fn is_blocked(&self, link: usize) -> bool {
        !self.links[link].output.is_empty()
    }

    pub(crate) fn publish(&mut self, link: usize, batch: Batch) -> Result<()> {
        let link = &mut self.links[link];
        link.publish(batch).with_context(|| format!("{:?} at {}", link.part.role, link.part.address))
    }
}

impl<'a> Link<'a> {
    fn new(part: Part<'a>, transport: Box<dyn Transport>) -> Self {
        Self {
            part,
            client: part.client(),
            transport: Some(transport),
            input: Vec::new(),
            input_len: 0,
            output: Vec::new(),
            output_sent: 0,
            readable: false,
            deaf: false,
            hung_up: false,
            in_ready_list: false,
        }
    }

    fn unsettled(&self) -> bool {
        self.transport.is_some() && self.client.status().phase != Phase::Ready
    }

    fn serve(&mut self, tally: &mut Tally, spare_buffers: &mut Vec<Vec<u8>>) -> Result<()> {
        if self.readable && !self.deaf {
            if self.input.is_empty() {
                self.input = spare_buffers.pop().unwrap_or_else(|| vec![0; READ_BYTES]);
            }
            self.read(tally)?;
            if self.input_len == 0 {
                spare_buffers.push(mem::take(&mut self.input));
            }
        }
        // The broker has hung up, and what remains to be read may say why.
        if self.hung_up { Ok(()) } else { self.flush() }
    }

    fn read(&mut self, tally: &mut Tally) -> Result<()> {
        let Some(transport) = &mut self.transport else { return Ok(()) };
        if self.input_len > self.input.len() / 2 {
            ensure!(self.input_len < LONGEST_FRAME_BYTES, "the broker sent a frame that does not end");
            self.input.resize(self.input.len() * 2, 0);
        }
        let received = match transport.receive(&mut self.input[self.input_len..]) {
            Ok(received) => received,
            Err(_) if self.client.status().phase == Phase::Closing => {
                self.transport = None;
                return Ok(());
            }
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                let opening = self.client.status().phase == Phase::Opening;
                bail!("the broker hung up{}", if opening { "; check the protocol and the login" } else { "" })
            }
            Err(error) => return Err(error.into()),
        };
        self.readable = received.more || self.hung_up;
        self.input_len += received.len;
        let subscriber = if let Role::Subscriber(index) = self.part.role { index } else { usize::MAX };
        let used = self.client.receive(
            &self.input[..self.input_len],
            &mut self.output,
            &mut tally.inbox(subscriber),
        )?;
        if used > 0 {
            self.input.copy_within(used..self.input_len, 0);
            self.input_len -= used;
        }
        if self.client.status().phase == Phase::Closed {
            self.transport = None;
        }
        Ok(())
    }

    /// Copies only what the socket does not take at once.
    fn publish(&mut self, batch: Batch) -> Result<()> {
        let bytes = self.client.publish(batch);
        let taken = match &mut self.transport {
            Some(transport) if self.output.is_empty() => transport.send(bytes)?,
            _ => 0,
        };
        self.output.extend_from_slice(&bytes[taken..]);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let Some(transport) = &mut self.transport else { return Ok(()) };
        self.output_sent += transport.send(&self.output[self.output_sent..])?;
        if self.output_sent == self.output.len() {
            self.output.clear();
            self.output_sent = 0;
        }
        Ok(())
    }
}
