//! Bytes that are not the nodes' protocol, on the listeners that speak it.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};

use kohort_tests::PATIENCE;

use crate::fixture::*;

/// The four bytes that open a connection: for requests, a snapshot, an operator's order and a backup.
const GREETINGS: [&[u8]; 4] = [b"\xffK\x01\x00", b"\xffK\x01\x01", b"\xffK\x01\x02", b"\xffK\x01\x03"];

fn send(address: &str, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

/// Waits until the node hangs up, and returns what it said.
#[track_caller]
fn last_words(mut stream: TcpStream) -> Vec<u8> {
    let mut said = Vec::new();
    if let Err(error) = stream.read_to_end(&mut said) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    said
}

fn frame(payload: &[u8]) -> Vec<u8> {
    [GREETINGS[0], &(payload.len() as u32).to_be_bytes(), payload].concat()
}

#[test]
fn a_malformed_message_closes_its_own_connection_and_no_other() {
    let mut cluster = started(&[Both, Both, Controller, Broker]);
    let mut data = Data::write(&client(&cluster, 1));
    let mut random = fastrand::Rng::with_seed(1);
    for address in [1, 3, 4].map(|id| cluster.peer_address(id)) {
        // A request to a node of no cluster is well formed, and is answered.
        let mut bystander = send(&address, &[]);
        let stray = frame(&[7, 2, 0, 0, 0, 0]);
        bystander.write_all(&stray).unwrap();
        let mut refusal = [0; 6];
        bystander.read_exact(&mut refusal).unwrap();

        for (what, bytes) in [
            ("HTTP", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
            ("a later version", b"\xffK\x09\x00".to_vec()),
            ("an unknown purpose", b"\xffK\x01\x09".to_vec()),
            ("a length past the limit", [GREETINGS[0], &[0xff; 4]].concat()),
            ("an empty message", frame(&[])),
            ("an unknown request", frame(&[1, 99])),
            ("a status cut short", frame(&[1, 0, 2])),
            ("a varint without end", frame(&[0xff; 20])),
            ("bytes longer than their frame", frame(&[1, 2, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x0f])),
        ] {
            assert_eq!(last_words(send(&address, &bytes)), b"", "{what} to {address}");
        }
        for _ in 0..200 {
            let noise: Vec<_> = (0..random.usize(..64)).map(|_| random.u8(..) >> random.u8(..8)).collect();
            let bytes = if random.bool() { frame(&noise) } else { [GREETINGS[random.usize(..4)], &noise].concat() };
            let stream = send(&address, &bytes);
            // The node may have hung up already.
            let _ = stream.shutdown(Shutdown::Write);
            last_words(stream);
        }

        bystander.write_all(&stray[4..]).unwrap();
        bystander.read_exact(&mut refusal).unwrap();
    }
    for id in cluster.ids() {
        assert!(cluster.exit_status(id).is_none() && !cluster.log(id).contains("panicked"), "{}", cluster.log(id));
    }
    data.check_and_extend(&client(&cluster, 4));
}

#[test]
fn a_listener_for_clients_alone_admits_no_peer() {
    let cluster = started(&[Both; 3]);
    assert_eq!(last_words(send(&cluster.address(1), &frame(&[7, 2, 0, 0, 0, 0]))), b"");
}
