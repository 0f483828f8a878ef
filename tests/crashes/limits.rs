//! The limits on connections, and on the memory that they share.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use kohort_client::encode_frame;
use kohort_tests::PATIENCE;
use kohort_tests::process::BrokerProcess;

use crate::server::{Server, refusal};
use crate::support::*;

/// A harmless request of just this size.
pub fn padded(bytes: usize) -> Vec<u8> {
    let request = encode_frame(0, 0, None, &ListGroupsRequest::default()).unwrap();
    let mut frame = vec![0; 4 + bytes];
    frame[..request.len()].copy_from_slice(&request);
    frame[..4].copy_from_slice(&(bytes as u32).to_be_bytes());
    frame
}

/// Sends the start of a frame: half of it, or as much as the socket takes at once.
pub fn half_sent(process: &BrokerProcess, bytes: usize) -> TcpStream {
    let mut socket = TcpStream::connect(process.bootstrap()).unwrap();
    let mut start = padded((bytes / 2).min(256 << 10));
    start[..4].copy_from_slice(&(bytes as u32).to_be_bytes());
    socket.set_nonblocking(true).unwrap();
    assert!(socket.write(&start).unwrap() > 4);
    socket.set_nonblocking(false).unwrap();
    socket
}

/// Reads to the end, and returns how much came.
fn await_close(mut socket: TcpStream) -> usize {
    let mut received = Vec::new();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.read_to_end(&mut received).err().inspect(|error| assert_eq!(error.kind(), ErrorKind::ConnectionReset));
    received.len()
}

/// A new connection, if the broker answers on it.
fn served(server: &Server) -> Option<TcpStream> {
    let mut socket = TcpStream::connect(server.process().bootstrap()).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(&padded(20)).and_then(|()| socket.read_exact(&mut [0])).ok().map(|()| socket)
}

#[test]
fn an_address_has_only_so_many_connections() {
    let mut server = Server::start(&["max.connections.per.ip=2"]);
    let (client, second) = (server.client(), served(&server).unwrap());
    assert!(served(&server).is_none());
    drop(second);
    let _second = kohort_tests::wait_for("the closed one's place", || served(&server));

    let overrides = "max.connections.per.ip.overrides";
    assert_eq!(client.change(BROKER, "", &[(SET, overrides, "localhost")]), INVALID_REQUEST);
    assert_eq!(client.change(BROKER, "", &[(SET, overrides, "localhost:3, [2001:db8::1]:9")]), NONE);
    let _third = served(&server).unwrap();
    assert!(served(&server).is_none());

    server.kill();
    server.settings = vec!["max.connections.per.ip=0".to_owned()];
    assert!(refusal(&mut server.command()).contains(overrides));
}

#[test]
fn past_max_connections_a_client_waits_its_turn() {
    let server = Server::start(&["max.connections=1"]);
    let (first, second) = (served(&server).unwrap(), server.client());
    second.send(12, &metadata(&[]));
    second.assert_waiting();
    drop(first);
    assert_eq!(second.receive::<MetadataRequest>().brokers.len(), 1);
}

#[test]
fn overrides_can_be_a_list_of_who_may_connect() {
    for (allowed, is_served) in [("127.0.0.1", true), ("192.0.2.1", false)] {
        let overrides = format!("max.connections.per.ip.overrides={allowed}:5,[::1]:{}", u8::from(is_served));
        assert_eq!(served(&Server::start(&["max.connections.per.ip=0", &overrides])).is_some(), is_served);
    }
}

#[test]
fn connections_are_accepted_no_faster_than_their_rate() {
    let (server, began) = (Server::start(&["max.connection.creation.rate=2"]), std::time::Instant::now());
    (0..7).for_each(|_| assert!(served(&server).is_some()));
    assert!(began.elapsed().as_secs() >= 1);
}

#[test]
fn silent_and_half_sent_connections_are_closed() {
    let server = Server::start(&["connections.max.idle.ms=500"]);
    let sockets = [100, 100_000, 10_000_000].map(|bytes| half_sent(server.process(), bytes));
    assert_eq!(await_close(TcpStream::connect(server.process().bootstrap()).unwrap()), 0);
    assert_eq!(sockets.map(await_close), [0; 3]);
}

#[test]
fn a_stalled_frame_gives_way_to_one_that_needs_its_memory() {
    let server = Server::start(&["socket.request.max.bytes=8000000", "queued.max.request.bytes=8000000"]);
    let _stalled = [(); 2].map(|()| half_sent(server.process(), 8_000_000));
    until(true, || server.log().contains("stalled while it held memory"));
    for bytes in [100, 50_000, 1_000_000, 8_000_000] {
        // On a starved machine this client may seem to stall too.
        until(true, || {
            let mut socket = TcpStream::connect(server.process().bootstrap()).unwrap();
            socket.write_all(&padded(bytes)).and_then(|()| socket.read_exact(&mut [0])).is_ok()
        });
    }
}

#[test]
fn replies_that_nobody_reads_give_way() {
    let server = Server::start(&["kohort.queued.max.response.bytes=100000"]);
    let client = server.client();
    let topic = client.topic(1);
    client.write(&topic, 0, &Batch::of([vec![1; 30_000]]));
    let requests = encode_frame(12, 0, None, &fetch(&topic, &[(0, 0)])).unwrap().repeat(500);
    let _unread = [(); 8].map(|()| {
        let mut socket = TcpStream::connect(server.process().bootstrap()).unwrap();
        socket.write_all(&requests).unwrap();
        socket
    });
    until(true, || server.log().contains("stalled while it held memory"));
    assert_eq!(client.read(&topic, 0, 0).len(), 1);
}

#[test]
fn clients_cannot_take_the_descriptors_that_the_store_needs() {
    let mut server = Server::start(&[]);
    server.kill();
    server.max_descriptors = Some(128);
    let client = server.run().client();
    let (topic, group) = (client.topic(1), client.group());
    let crowd = [(); 150].map(|()| TcpStream::connect(server.process().bootstrap()).unwrap());
    // Enough for new journal and segment files to be wanted.
    for offset in 0..8 {
        assert_eq!(client.write(&topic, 0, &Batch::of([vec![1; 900_000]])), offset);
        assert_eq!(group.commit(&topic, offset), NONE);
    }
    assert_eq!(client.read(&topic, 0, 0).len(), 8);
    assert!(!server.log().contains("Too many open files"));
    drop(crowd);
    let client = server.crash().client();
    assert_eq!((client.read(&topic, 0, 0).len(), client.group_named(group.id).offset(&topic)), (8, 7));
}
