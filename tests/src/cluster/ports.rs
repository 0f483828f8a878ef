//! Ports that stay a node's own while it is down.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

/// Below those that the kernel hands out by itself, which any outgoing connection could take.
const PORTS: Range<u16> = 22_000..23_000;

pub struct Port {
    pub number: u16,
    /// Holding the UDP port of the same number keeps other clusters away, in this process or another.
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        Self::reserve_run(1).remove(0)
    }

    /// Ports whose numbers follow each other.
    pub fn reserve_run(count: u16) -> Vec<Self> {
        let claim = |number| {
            let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _claim: claim })
        };
        // From a random place, so that the clients of a cluster that has just ended do not meet the next one.
        let first = fastrand::u16(PORTS);
        let mut starts = (first..PORTS.end).chain(PORTS.start..first);
        starts.find_map(|start| (start..start + count).map(claim).collect()).expect("no port is free")
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.number)
    }
}
