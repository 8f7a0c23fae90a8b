//! The driver's rules, checked with a fake session over real sockets and in-memory pipes.

mod fake;

use std::net::SocketAddr;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crossmq_core::session::{OUTPUT_BATCH_BYTES, Peer};
use parking_lot::{Mutex, MutexGuard};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use self::fake::{DELIVERY, Fake, FakeSession, State};
use crate::connection::Connection;
use crate::output::PILE_BYTES;
use crate::{Port, Roster, Transport};

const PATIENCE: Duration = Duration::from_secs(60);
const PIPE_BYTES: usize = 16 * 1024;

struct Server {
    state: Arc<Mutex<State>>,
    adapter: Arc<Fake>,
    roster: Arc<Roster>,
    address: SocketAddr,
}

impl Server {
    /// Takes two connections at a time.
    fn start() -> Self {
        let (adapter, roster) = (Arc::new(Fake::default()), Roster::new(2));
        let listener = crate::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(
            Port::new(listener, Transport::default(), Arc::clone(&roster)).serve(Arc::clone(&adapter)),
        );
        Self { state: Arc::clone(&adapter.0), adapter, roster, address }
    }

    async fn send(&self, bytes: &[u8]) -> TcpStream {
        let mut client = TcpStream::connect(self.address).await.unwrap();
        client.write_all(bytes).await.unwrap();
        client
    }

    /// A connection that, unlike a socket, buffers a known amount.
    fn pipe(&self) -> DuplexStream {
        let (client, stream) = tokio::io::duplex(PIPE_BYTES);
        let (peer, seat) = (Peer::new(self.address), self.roster.admit().unwrap());
        tokio::spawn(Connection::new(stream, peer, Arc::clone(&self.adapter), seat));
        client
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state());
        self.state().wakers.iter().for_each(Waker::wake_by_ref);
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        let wait = async {
            while !holds(&self.state()) {
                sleep(Duration::from_millis(1)).await;
            }
        };
        timeout(PATIENCE, wait).await.unwrap();
    }

    /// Gives the sessions more turns, in which they would do what a test says they do not.
    async fn spare_turns(&self) {
        for _ in 0..20 {
            let turns = self.state().turns;
            self.change(|_| {});
            self.until(|state| state.turns > turns).await;
        }
    }
}

async fn expect(client: &mut (impl AsyncRead + Unpin), expected: &[u8]) {
    let mut bytes = vec![0; expected.len()];
    timeout(PATIENCE, client.read_exact(&mut bytes)).await.unwrap().unwrap();
    assert!(bytes == expected, "got {:?}", String::from_utf8_lossy(&bytes[..bytes.len().min(80)]));
}

async fn rest(client: &mut (impl AsyncRead + Unpin)) -> Vec<u8> {
    let mut bytes = Vec::new();
    timeout(PATIENCE, client.read_to_end(&mut bytes)).await.unwrap().unwrap();
    bytes
}

fn line(length: usize) -> Vec<u8> {
    (1..length).map(|index| b'a' + (index % 23) as u8).chain([b'\n']).collect()
}

#[test]
fn connection_adds_little_to_its_session() {
    // The session takes the place of what it is made from, which is larger than this fake one.
    let session = size_of::<FakeSession>().max(size_of::<(Arc<Fake>, Peer)>());
    let added = size_of::<Connection<Fake, TcpStream>>() - session;
    assert!(added <= 272, "{added} bytes");
}

#[tokio::test]
async fn accepted_sockets_send_without_delay() {
    let listener = crate::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let _client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    assert!(listener.accept().await.unwrap().0.nodelay().unwrap());
}

#[tokio::test]
async fn unfinished_frames_of_two_connections_do_not_mix() {
    let server = Server::start();
    let (mut first, mut second) = (server.send(b"1\nfir").await, server.send(b"2\nsec").await);
    expect(&mut first, b"1\n").await;
    expect(&mut second, b"2\n").await;
    first.write_all(b"st\n").await.unwrap();
    second.write_all(b"ond\n").await.unwrap();
    expect(&mut first, b"first\n").await;
    expect(&mut second, b"second\n").await;
}

#[tokio::test]
async fn frames_of_any_size_arrive_and_leave_whole() {
    let server = Server::start();
    let lines = [1, 32_768, 32_769, 65_536, 3, 262_145, 16 << 20, 40_000, 2].map(line).concat();
    let (mut reader, mut writer) = server.send(b"").await.into_split();
    let (written, ()) = tokio::join!(writer.write_all(&lines), expect(&mut reader, &lines));
    written.unwrap();
}

#[tokio::test]
async fn waker_starts_deliveries_and_each_drained_batch_brings_the_next() {
    let server = Server::start();
    let mut client = server.send(b"hello\n").await;
    expect(&mut client, b"hello\n").await;
    for count in [1, 1, 20_000] {
        server.change(|state| state.waiting = count);
        expect(&mut client, &DELIVERY.repeat(count)).await;
    }
}

#[tokio::test]
async fn deadline_brings_a_turn_whether_it_moved_closer_or_away() {
    let server = Server::start();
    let mut client = server.send(b"").await;
    for (index, line) in ["in years\n", "soon\n", "later\n"].into_iter().enumerate() {
        client.write_all(line.as_bytes()).await.unwrap();
        server.until(|state| state.lines > index).await;
    }
    expect(&mut client, b"ring\n").await;
    client.write_all(b"in years\n").await.unwrap();
    server.until(|state| state.lines == 4).await;
    client.write_all(b"soon\n").await.unwrap();
    expect(&mut client, b"ring\n").await;
    assert!(server.state().turns < 20, "the task spins");
}

#[tokio::test]
async fn peer_that_does_not_read_gets_no_more_deliveries_but_is_still_heard() {
    let server = Server::start();
    let mut client = server.pipe();
    server.change(|state| state.waiting = 10_000);
    client.write_all(&b"quiet\n".repeat(100_000)).await.unwrap();
    server.until(|state| state.lines == 100_000).await;
    let delivered = (10_000 - server.state().waiting) * DELIVERY.len();
    assert!(delivered <= OUTPUT_BATCH_BYTES + PIPE_BYTES);
    expect(&mut client, &DELIVERY.repeat(10_000)).await;
}

#[tokio::test]
async fn reading_pauses_while_replies_pile_up() {
    let server = Server::start();
    let (mut reader, mut writer) = tokio::io::split(server.pipe());
    let lines = line(1024).repeat(3 * PILE_BYTES / 1024);
    let sent = lines.clone();
    tokio::spawn(async move { writer.write_all(&sent).await });
    server.until(|state| state.largest_output >= PILE_BYTES).await;
    server.spare_turns().await;
    assert!(server.state().largest_output < PILE_BYTES + 2 * OUTPUT_BATCH_BYTES);
    expect(&mut reader, &lines).await;
}

#[tokio::test]
async fn held_session_is_given_no_new_input_until_it_asks() {
    let server = Server::start();
    let mut client = server.send(b"hold\n").await;
    server.until(|state| state.hold).await;
    client.write_all(b"sent during the hold\n").await.unwrap();
    server.spare_turns().await;
    assert_eq!(server.state().largest_input, 5);
    server.change(|state| state.hold = false);
    expect(&mut client, b"sent during the hold\n").await;
}

#[tokio::test]
async fn frames_before_the_end_of_input_are_answered() {
    let server = Server::start();
    let mut client = server.send(b"hold\nwhole\ntor").await;
    client.shutdown().await.unwrap();
    server.until(|state| state.hold).await;
    server.spare_turns().await;
    server.change(|state| state.hold = false);
    assert_eq!(rest(&mut client).await, b"whole\n");
    assert_eq!(server.state().ended, 1);
}

#[tokio::test]
async fn frames_before_a_reset_are_handled_and_deliveries_stop() {
    let server = Server::start();
    let mut client = server.send(b"hold\n").await;
    server.until(|state| state.hold).await;
    client.write_all(&b"echo\n".repeat(1000)).await.unwrap();
    client.set_zero_linger().unwrap();
    drop(client);
    server.change(|state| state.waiting = 10_000);
    server.spare_turns().await;
    server.change(|state| state.hold = false);
    server.until(|state| state.ended == 1).await;
    let state = server.state();
    assert_eq!(state.lines, 1001);
    assert_eq!(state.waiting, 10_000 - OUTPUT_BATCH_BYTES / DELIVERY.len());
}

#[tokio::test]
async fn last_output_survives_unread_input() {
    let server = Server::start();
    let last_words = line(8 << 20);
    let mut client = server.send(&[&last_words, &b"close\n"[..], &line(8 << 20)].concat()).await;
    assert_eq!(server.state().ended, 1);
    assert!(rest(&mut client).await == last_words);
}

#[tokio::test]
async fn closing_gives_up_on_a_peer_that_never_reads() {
    let server = Server::start();
    let mut client = server.pipe();
    client.write_all(&[&line(4 * PIPE_BYTES), &b"close\n"[..]].concat()).await.unwrap();
    server.until(|state| state.ended == 1 && server.roster.count() == 0).await;
    assert_eq!(rest(&mut client).await.len(), PIPE_BYTES);
}

#[tokio::test]
async fn panic_ends_only_its_own_session() {
    let server = Server::start();
    let mut bystander = server.send(b"be").await;
    assert_eq!(rest(&mut server.send(b"panic\n").await).await, b"");
    assert_eq!(server.state().ended, 1);
    bystander.write_all(b"fore\n").await.unwrap();
    expect(&mut bystander, b"before\n").await;
}

#[tokio::test]
async fn stop_tells_every_session_and_waits_for_them() {
    let server = Server::start();
    let (idle, held) = (server.send(b"quiet\n").await, server.send(b"").await);
    server.until(|state| state.lines == 1 && state.wakers.len() == 2).await;
    server.change(|state| state.hold = true);
    let last_words = |mut client| async move { rest(&mut client).await };
    let ((), idle, held) = tokio::join!(server.roster.stop(), last_words(idle), last_words(held));
    assert_eq!([idle, held], [b"goodbye\n"; 2]);
    assert_eq!((server.state().ended, server.roster.count()), (2, 0));
}

#[tokio::test]
async fn connection_over_the_limit_is_closed_until_a_seat_is_free() {
    let server = Server::start();
    let (first, _second) = (server.send(b"").await, server.send(b"").await);
    assert_eq!(rest(&mut server.send(b"").await).await, b"");
    drop(first);
    server.until(|_| server.roster.count() == 1).await;
    expect(&mut server.send(b"again\n").await, b"again\n").await;
}

#[tokio::test]
async fn flood_leaves_turns_for_others() {
    let server = Server::start();
    let (peer, seat) = (Peer::new(server.address), server.roster.admit().unwrap());
    let endless = tokio::io::join(tokio::io::repeat(b'\n'), tokio::io::sink());
    tokio::spawn(Connection::new(endless, peer, Arc::clone(&server.adapter), seat));
    expect(&mut server.send(b"hello\n").await, b"hello\n").await;
    assert!(server.state().turns < 20);
}
