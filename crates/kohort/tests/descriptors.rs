//! A test of its own, since it counts the whole process's descriptors.

use std::io::Write;
use std::net::TcpStream;

use kohort::Broker;

#[test]
fn dropped_brokers_leave_no_descriptor_open() {
    let open = || std::fs::read_dir("/dev/fd").unwrap().count();
    let run = || {
        let brokers = [(); 4].map(|()| Broker::builder().topic("orders", 6).start().unwrap());
        let mut clients = brokers.each_ref().map(|broker| TcpStream::connect(broker.bootstrap_servers()).unwrap());
        clients.iter_mut().for_each(|client| client.write_all(&[0, 0]).unwrap());
        drop(brokers);
    };
    // The first runtime opens what tokio keeps for the process.
    run();
    let before = open();
    run();
    assert_eq!(open(), before);
}
