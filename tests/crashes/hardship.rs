//! A disk that is short of space, and clients that ask for more than the broker should give.

use crate::server::Server;
use crate::support::*;

const KAFKA_STORAGE_ERROR: i16 = 56;

#[test]
fn below_the_reserve_writes_are_refused_while_reads_groups_and_deletions_go_on() {
    let mut server = Server::start(&[]);
    let client = server.client();
    let [topic, doomed] = [(); 2].map(|()| client.topic(1));
    let mut group = client.group();
    client.write(&topic, 0, &Batch::of(["a", "b"]));
    assert_eq!(group.commit(&topic, 1), NONE);

    server.settings = vec![format!("kohort.disk.reserve.bytes={}", i64::MAX)];
    let client = server.crash().client();
    group.client = client.another();
    let [leader, _follower] = group.stable([group.member(), group.member()]);
    assert_eq!(client.offer(&topic, Batch::of(["c"]).encode()).error_code, KAFKA_STORAGE_ERROR);
    assert_eq!([leader.commit(&topic, 2), leader.heartbeat()], [COORDINATOR_NOT_AVAILABLE, NONE]);
    assert_eq!((values(&client.fetch(&topic, 0, 0)), group.offset(&topic)), (vec!["a".into(), "b".into()], 1));
    assert_eq!(client.trim(&topic, 1), (NONE, 1));
    client.delete(&doomed);
    assert!(server.log().contains("reserve"));

    server.settings.clear();
    assert_eq!(server.restart().client().write(&topic, 0, &Batch::of(["c"])), 2);
}

#[cfg(target_os = "linux")]
mod on_linux {
    use std::io::Write;
    use std::net::TcpStream;
    use std::time::Duration;

    use kohort_client::encode_frame;
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    use super::*;
    use crate::server::start_request;

    fn limit(server: &Server, resource: Resource, current: Option<u64>) {
        let maximum = getrlimit(resource).maximum;
        prlimit(Some(server.process().pid()), resource, Rlimit { current: current.or(maximum), maximum }).unwrap();
    }

    /// A file size limit of 0 fails every write, and needs no file system of the test's own.
    #[test]
    fn a_disk_that_takes_no_writes_at_all_is_outlasted() {
        let mut server = Server::start(&[]);
        let (client, writer) = (server.client(), server.client());
        let (topic, group) = (client.topic(1), client.group());
        let [member] = group.stable([group.member()]);
        client.write(&topic, 0, &Batch::of(["before"]));

        limit(&server, Resource::Fsize, Some(0));
        let held = start_request(&writer, 13, &produce(&topic, [(0, Batch::of(["held"]).encode())]));
        writer.assert_waiting();
        // One that comes before the broker has met the fault times out, and is written later.
        let late = produce(&topic, [(0, Batch::of(["late"]).encode())]).with_timeout_ms(0);
        until(KAFKA_STORAGE_ERROR, || produced(client.ask(&late)).error_code);
        assert_eq!([member.commit(&topic, 1), member.heartbeat()], [COORDINATOR_NOT_AVAILABLE, NONE]);
        assert_eq!(values(&client.fetch(&topic, 0, 0)), ["before"]);

        limit(&server, Resource::Fsize, None);
        let held = produced(held());
        assert_eq!(held.error_code, NONE);
        until(NONE, || member.commit(&topic, 2));
        let client = server.crash().client();
        assert_eq!(values(&client.fetch(&topic, 0, held.base_offset))[0], "held");
        assert_eq!(client.group_named(group.id).offset(&topic), 2);
    }

    #[test]
    fn running_out_of_descriptors_passes() {
        let mut server = Server::start(&[]);
        let client = server.client();
        let topic = client.topic(1);
        limit(&server, Resource::Nofile, Some(3));
        // Enough for new journal and segment files to be wanted.
        (0..4).for_each(|offset| assert_eq!(client.write(&topic, 0, &Batch::of([vec![1; 300_000]])), offset));
        let waiting = server.client();
        until(true, || server.log().contains("cannot accept"));

        limit(&server, Resource::Nofile, None);
        assert_eq!(waiting.read(&topic, 0, 0).len(), 4);
        assert_eq!(server.restart().client().read(&topic, 0, 0).len(), 4);
    }

    #[test]
    fn a_client_that_stops_reading_stops_being_served_and_holds_little_memory() {
        let mut server = Server::start(&[]);
        let client = server.client();
        let (small, large, wide) = (client.topic(1), client.topic(1), client.topic(200));
        client.write(&small, 0, &Batch::of([vec![1; 30_000]]));
        client.write(&large, 0, &Batch::of([vec![1; 900_000]]));
        let before_bytes = server.process().peak_memory_bytes();

        let requests = [
            encode_frame(12, 0, None, &fetch(&small, &[(0, 0)])),
            encode_frame(12, 0, None, &fetch(&large, &[(0, 0)])),
            encode_frame(12, 0, None, &metadata(&[&wide.name])),
            encode_frame(12, 0, None, &patient(fetch(&wide, &[(0, 0)]))),
        ];
        let _sockets = requests.map(|request| {
            let requests = request.unwrap().repeat(1000);
            let mut socket = TcpStream::connect(server.process().bootstrap()).unwrap();
            socket.set_write_timeout(Some(Duration::from_millis(300))).unwrap();
            let is_blocked = (0..(200 << 20) / requests.len()).any(|_| socket.write_all(&requests).is_err());
            assert!(is_blocked, "the broker read on without end");
            socket
        });
        assert_eq!(client.write(&small, 0, &Batch::of(["others are served"])), 1);
        let grown_bytes = server.process().peak_memory_bytes() - before_bytes;
        assert!(grown_bytes < 16 << 20, "memory grew by {grown_bytes} bytes");
        server.stop();
    }

    #[test]
    fn sizes_and_counts_that_are_only_claimed_cost_little_memory() {
        let server = Server::start(&[]);
        let before_bytes = server.process().peak_memory_bytes();
        let _unfinished = [(); 20].map(|()| {
            let client = server.client();
            client.send_bytes(&[&100_000_000u32.to_be_bytes()[..], &[0; 1000]].concat());
            client
        });
        let mut many_topics = encode_frame(4, 0, None, &metadata(&[])).unwrap().to_vec();
        let count_at = many_topics.len() - 5;
        many_topics[count_at..][..4].copy_from_slice(&i32::MAX.to_be_bytes());
        for frame in [&many_topics[..], &i32::MAX.to_be_bytes(), &(-1i32).to_be_bytes()] {
            let client = server.client();
            client.send_bytes(frame);
            assert_eq!(client.receive_frame(), None);
        }
        assert_eq!(server.client().node_id(), 1);
        let grown_bytes = server.process().peak_memory_bytes() - before_bytes;
        assert!(grown_bytes < 16 << 20, "memory grew by {grown_bytes} bytes");
    }
}
