//! The network between nodes: a proxy for each node that dials another.
//!
//! A cut stalls bytes and resets nothing, as a real one does. What was sent meanwhile arrives late, when it heals.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::thread;

use super::NodeId;

/// One direction of the connections that `dialer` makes to `target`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Lane {
    dialer: NodeId,
    target: NodeId,
    carries_replies: bool,
}

#[derive(Default)]
struct Gates {
    closed: Mutex<BTreeSet<Lane>>,
    opened: Condvar,
}

#[derive(Default)]
pub struct Links {
    gates: Arc<Gates>,
    /// A proxy ends when its address here is gone.
    proxies: Mutex<BTreeMap<(NodeId, NodeId), Arc<SocketAddr>>>,
}

impl Links {
    /// Nothing that `from` sends reaches `to`, neither requests nor replies. The other way stays open.
    pub fn cut(&self, from: NodeId, to: NodeId) {
        self.close(from, to, false);
        self.close(to, from, true);
    }

    /// Stalls the connections that `dialer` makes to `target`, as a firewall would. Those of `target` work both ways.
    pub fn block(&self, dialer: NodeId, target: NodeId) {
        self.close(dialer, target, false);
        self.close(dialer, target, true);
    }

    /// Cuts both ways between `id` and each of `others`. Clients still reach it.
    pub fn isolate(&self, id: NodeId, others: &[NodeId]) {
        for &other in others {
            self.cut(id, other);
            self.cut(other, id);
        }
    }

    /// Lets the replies that are owed to `dialer` through a cut, and nothing else.
    pub fn release_replies(&self, dialer: NodeId) {
        self.gates.closed.lock().unwrap().retain(|lane| lane.dialer != dialer || !lane.carries_replies);
        self.gates.opened.notify_all();
    }

    pub fn heal(&self) {
        self.gates.closed.lock().unwrap().clear();
        self.gates.opened.notify_all();
    }

    fn close(&self, dialer: NodeId, target: NodeId, carries_replies: bool) {
        self.gates.closed.lock().unwrap().insert(Lane { dialer, target, carries_replies });
    }

    /// The address at which `dialer` reaches `target`, which listens at `upstream`.
    pub(super) fn proxy(&self, dialer: NodeId, target: NodeId, upstream: String) -> SocketAddr {
        **self.proxies.lock().unwrap().entry((dialer, target)).or_insert_with(|| {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let address = Arc::new(listener.local_addr().unwrap());
            let (gates, alive) = (self.gates.clone(), Arc::downgrade(&address));
            thread::spawn(move || accept(&listener, &alive, &upstream, &gates, dialer, target));
            address
        })
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        self.heal();
        for address in std::mem::take(&mut *self.proxies.lock().unwrap()).into_values() {
            let copy = *address;
            drop(address);
            // Wakes the proxy, which then finds that it is over.
            let _ = TcpStream::connect(copy);
        }
    }
}

fn accept(
    listener: &TcpListener,
    alive: &Weak<SocketAddr>,
    upstream: &str,
    gates: &Arc<Gates>,
    dialer: NodeId,
    target: NodeId,
) {
    for near in listener.incoming().flatten().take_while(|_| alive.strong_count() > 0) {
        let Ok(far) = TcpStream::connect(upstream) else { continue };
        let (near, far) = (Arc::new(near), Arc::new(far));
        for (from, to, carries_replies) in [(near.clone(), far.clone(), false), (far, near, true)] {
            let gates = gates.clone();
            thread::spawn(move || forward(&from, &to, &gates, Lane { dialer, target, carries_replies }));
        }
    }
}

fn forward(mut from: &TcpStream, mut to: &TcpStream, gates: &Gates, lane: Lane) {
    let _ = to.set_nodelay(true);
    let mut buffer = vec![0; 64 << 10];
    loop {
        let read = from.read(&mut buffer).unwrap_or(0);
        // The end of a connection does not cross a cut either.
        drop(gates.opened.wait_while(gates.closed.lock().unwrap(), |closed| closed.contains(&lane)));
        if read == 0 || to.write_all(&buffer[..read]).is_err() {
            let _ = to.shutdown(Shutdown::Both);
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_one_way_cut_holds_bytes_back_until_it_heals() {
        let (links, listener) = (Links::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        let mut one = TcpStream::connect(links.proxy(1, 2, listener.local_addr().unwrap().to_string())).unwrap();
        let mut two = listener.accept().unwrap().0;
        let mut byte = [0];
        links.cut(1, 2);
        one.write_all(b"a").unwrap();
        two.write_all(b"b").unwrap();
        one.read_exact(&mut byte).unwrap();
        assert_eq!(&byte, b"b");
        two.set_read_timeout(Some(Duration::from_millis(100))).unwrap();
        two.read_exact(&mut byte).unwrap_err();

        links.heal();
        two.set_read_timeout(None).unwrap();
        two.read_exact(&mut byte).unwrap();
        assert_eq!(&byte, b"a");
    }
}
