//! Clients that stay a moment: some take their leave, some drop the connection, and some fall silent.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::address::{Address, Protocol};
use crate::client::Role;
use crate::fleet::Fleet;
use crate::load::Load;

const EVERY: Duration = Duration::from_millis(50);
const SILENT_ONE_IN: usize = 20;
/// Well past the login timeout and the promised heartbeats.
const LONGEST_SILENCE: Duration = Duration::from_secs(25);

pub(super) struct Visitors<'a> {
    address: &'a Address,
    fleet: Fleet<'a>,
    pub(super) count: usize,
    last: Instant,
    silent: VecDeque<(Instant, TcpStream)>,
}

impl<'a> Visitors<'a> {
    pub(super) fn new(load: &'a Load, address: &'a Address) -> Result<Self> {
        Ok(Self {
            address,
            fleet: Fleet::new(load)?,
            count: 0,
            last: Instant::now(),
            silent: VecDeque::new(),
        })
    }

    pub(super) fn step(&mut self) -> Result<()> {
        if self.last.elapsed() < EVERY {
            return Ok(());
        }
        (self.last, self.count) = (Instant::now(), self.count + 1);
        if self.count.is_multiple_of(SILENT_ONE_IN) {
            return self.fall_silent();
        }
        self.fleet.open(self.address, [Role::Device(self.count)].into_iter())?;
        if self.count.is_multiple_of(2) {
            return self.fleet.close();
        }
        self.fleet.abandon();
        Ok(())
    }

    /// Adds a client that neither speaks nor closes, and checks that the broker got rid of the earlier ones.
    fn fall_silent(&mut self) -> Result<()> {
        let greeting: &[u8] = match self.address.protocol {
            Protocol::Amqp => b"AMQP\0\0\x09\x01",
            // A keep-alive of 2 s, and no client id.
            Protocol::Mqtt => b"\x10\x0c\0\x04MQTT\x04\x02\0\x02\0\0",
            Protocol::Stomp => b"CONNECT\naccept-version:1.2\nheart-beat:2000,0\n\n\0",
        };
        let mut socket = TcpStream::connect((self.address.host.as_str(), self.address.port))?;
        socket.write_all(greeting)?;
        socket.set_nonblocking(true)?;
        self.silent.push_back((Instant::now(), socket));
        while let Some((_, mut socket)) =
            self.silent.pop_front_if(|(since, _)| since.elapsed() > LONGEST_SILENCE)
        {
            if io::copy(&mut socket, &mut io::sink())
                .is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
            {
                bail!("a silent {} client is still connected after {LONGEST_SILENCE:?}", self.address.scheme);
            }
        }
        Ok(())
    }
}
