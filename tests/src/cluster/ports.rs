//! Ports that stay a node's own while it is down.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

/// Below those that the kernel hands out by itself, which any outgoing connection could take.
const PORTS: Range<u16> = 22_000..23_000;

pub struct Port {
    number: u16,
    /// Holding the UDP port of the same number keeps other clusters away, in this process or another.
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let claim = |number| {
            let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _claim: claim })
        };
        // From a random place, so that the clients of a cluster that has just ended do not meet the next one.
        let first = fastrand::u16(PORTS);
        (first..PORTS.end).chain(PORTS.start..first).find_map(claim).expect("no port is free")
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}
