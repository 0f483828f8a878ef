//! The connections to the port for nodes that have yet to log in.

use std::collections::VecDeque;
use std::net::IpAddr;

use parking_lot::Mutex;
use tokio::sync::oneshot;

const MAX_LOGINS: usize = 256;

/// The oldest first.
#[derive(Default)]
pub(super) struct Logins(Mutex<VecDeque<(IpAddr, oneshot::Sender<()>)>>);

impl Logins {
    /// Takes a place until the result is dropped. The result is ready if the place has gone to a later caller.
    pub(super) fn enter(&self, address: IpAddr) -> oneshot::Receiver<()> {
        let mut places = self.0.lock();
        places.retain(|(_, place)| !place.is_closed());
        if places.len() >= MAX_LOGINS {
            // A flood from one address pushes out its own, and not the nodes.
            let at = places.iter().position(|(other, _)| *other == address).unwrap_or(0);
            places.remove(at);
        }
        let (place, lost) = oneshot::channel();
        places.push_back((address, place));
        lost
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot::error::TryRecvError;

    use super::*;

    #[test]
    fn a_flood_pushes_out_its_own_oldest() {
        let logins = Logins::default();
        let mut node = logins.enter(IpAddr::from([127, 0, 0, 1]));
        let mut flood: Vec<_> = (0..MAX_LOGINS).map(|_| logins.enter(IpAddr::from([127, 0, 0, 2]))).collect();
        assert_eq!(node.try_recv(), Err(TryRecvError::Empty));
        assert_eq!(flood[0].try_recv(), Err(TryRecvError::Closed));
        assert_eq!(flood[1].try_recv(), Err(TryRecvError::Empty));
    }
}
