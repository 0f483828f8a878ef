//! Framing: headers, the order of replies, and bytes that are not a request.

use kohort_client::{decode_frame, encode_frame};

use crate::support::*;

fn frame(payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as i32).to_be_bytes(), payload].concat()
}

/// A frame with correlation id 1 and no client id. At a flexible version `rest` starts with the header's tags.
fn request(api_key: i16, version: i16, rest: &[u8]) -> Vec<u8> {
    frame(&[&api_key.to_be_bytes()[..], &version.to_be_bytes(), &[0, 0, 0, 1, 0xff, 0xff], rest].concat())
}

#[test]
fn a_bad_frame_closes_its_own_connection_and_no_other() {
    let client = Client::start();
    for (what, bytes) in [
        ("a negative size", (-1i32).to_be_bytes().to_vec()),
        ("one byte over socket.request.max.bytes", 104_857_601i32.to_be_bytes().to_vec()),
        ("HTTP", b"GET / HTTP/1.1\r\n\r\n".to_vec()),
        ("an empty frame", frame(&[])),
        ("half a header", frame(&[0, 3])),
        ("a client id longer than the frame", frame(&[0, 3, 0, 1, 0, 0, 0, 1, 0x7f, 0xff, b'a'])),
        ("an unknown API", request(9999, 0, &[])),
        ("a negative API key", request(-1, 0, &[])),
        ("an API of the ZooKeeper era", request(4, 0, &[])),
        ("a version from the future", request(3, 99, &[0, 1, 0, 0, 0])),
        ("a negative version", request(3, -1, &[0, 0, 0, 0])),
        ("Produce v2, though it is advertised", request(0, 2, &[0, 1, 0, 0, 0, 0, 0, 0, 0, 0])),
        ("Fetch v3", request(1, 3, &[0; 20])),
        ("no body", request(3, 1, &[])),
        ("an array longer than the frame", request(3, 1, &[0x7f, 0xff, 0xff, 0xff])),
        ("a compact array longer than the frame", request(3, 9, &[0, 0xff, 0xff, 0xff, 0xff, 0x07])),
        ("a string longer than the frame", request(3, 1, &[0, 0, 0, 1, 0x7f, 0xff, b'a'])),
        ("a null where none may be", request(12, 0, &[0xff, 0xff, 0, 0, 0, 0, 0, 0])),
        ("a varint without end", request(3, 9, &[0xff; 12])),
        ("a tag longer than the frame", request(3, 9, &[1, 9, 0xff, 0xff, 0x7f])),
    ] {
        let victim = client.another();
        victim.send_bytes(&bytes);
        assert_eq!(victim.receive_frame(), None, "{what}");
        assert_eq!(client.ask(&metadata(&[])).brokers.len(), client.bootstrap().len(), "after {what}");
    }
}

#[test]
fn a_request_cut_short_anywhere_closes_the_connection_and_writes_nothing() {
    let client = Client::start();
    let topic = client.topic(1);
    let whole = encode_frame(13, 1, Some("a"), &produce(&topic, [(0, Batch::of(["a"]).encode())])).unwrap();
    for end in 4..whole.len() {
        let victim = client.another();
        victim.send_bytes(&frame(&whole[4..end]));
        assert_eq!(victim.receive_frame(), None, "cut at {end}");
    }
    assert_eq!(client.bounds(&topic), (0, 0));
}

#[test]
fn a_frame_may_come_a_byte_at_a_time_while_others_are_served() {
    let client = Client::start();
    let slow = client.another();
    for byte in request(3, 1, &[0; 4]) {
        slow.send_bytes(&[byte]);
        client.ask(&metadata(&[]));
    }
    assert_eq!(
        decode_frame::<MetadataRequest>(1, slow.receive_frame().unwrap()).unwrap().1.brokers.len(),
        client.bootstrap().len()
    );
}

#[test]
fn unknown_tags_and_bytes_after_the_body_are_ignored() {
    let client = Client::start();
    for rest in [&[1, 77, 1, 0, 1, 0, 0, 1, 88, 2, 0, 0][..], &[0, 1, 0, 0, 0, 0xde, 0xad]] {
        client.send_bytes(&request(3, 12, rest));
        assert_eq!(
            decode_frame::<MetadataRequest>(12, client.receive_frame().unwrap()).unwrap().1.brokers.len(),
            client.bootstrap().len()
        );
    }
}

#[test]
fn any_correlation_id_and_client_id_will_do() {
    let client = Client::start();
    for (correlation_id, client_id) in [(-1, None), (i32::MIN, Some("")), (i32::MAX, Some("é\n")), (0, Some("a"))] {
        for version in [4, 12] {
            client.send_bytes(&encode_frame(version, correlation_id, client_id, &metadata(&[])).unwrap());
            let reply = decode_frame::<MetadataRequest>(version, client.receive_frame().unwrap()).unwrap();
            assert_eq!(reply.0, correlation_id);
        }
    }
}

#[test]
fn nothing_overtakes_a_waiting_fetch() {
    let client = Client::start();
    let topic = client.topic(1);
    client.send(18, &patient(fetch(&topic, &[(0, 0)])));
    client.send(12, &metadata(&[]));
    client.assert_waiting();
    client.another().write(&topic, 0, &Batch::of(["a"]));
    assert_eq!(values(&fetched(client.receive::<FetchRequest>())), ["a"]);
    assert_eq!(client.receive::<MetadataRequest>().brokers.len(), client.bootstrap().len());
}

#[test]
fn pipelined_requests_see_what_earlier_ones_wrote() {
    let client = Client::start();
    let (topic, group) = (client.topic(1), client.group());
    for offset in 0..50 {
        client.send(13, &produce(&topic, [(0, Batch::of([offset.to_string()]).encode())]));
        client.send(18, &fetch(&topic, &[(0, offset)]));
        client.send(10, &offset_commit(&group.id, &topic, &[(0, offset)]));
        client.send(10, &offset_fetch(&group.id, &topic, &[0]));
    }
    for offset in 0..50 {
        assert_eq!(produced(client.receive::<ProduceRequest>()).base_offset, offset);
        assert_eq!(values(&fetched(client.receive::<FetchRequest>())), [offset.to_string()]);
        assert_eq!(commit_errors(&client.receive::<OffsetCommitRequest>()), [NONE]);
        assert_eq!(client.receive::<OffsetFetchRequest>().groups[0].topics[0].partitions[0].committed_offset, offset);
    }
}

#[test]
fn acks_0_gets_no_reply_and_a_failure_closes_the_connection() {
    let client = Client::start();
    let topic = client.topic(1);
    let unanswered = |partition| produce(&topic, [(partition, Batch::of(["a"]).encode())]).with_acks(0);
    client.send_unanswered(13, &unanswered(0));
    assert_eq!(client.write(&topic, 0, &Batch::of(["b"])), 1);
    client.send_unanswered(13, &unanswered(1));
    assert_eq!(client.receive_frame(), None);
}
