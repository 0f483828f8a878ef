//! Which cluster a node belongs to.
//!
//! A cluster is founded by one node, and only when every voter has told it that it holds nothing. All other nodes,
//! the other voters included, join it as learners and are made voters by membership changes.

use std::collections::BTreeMap;
use std::time::Duration;

use kohort_log::Identity;
use tokio::time::{Instant, timeout};

use crate::Error;
use crate::peers::{Data, Heard, Peers};

const POLL: Duration = Duration::from_millis(200);
const REMINDER: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Way {
    Found,
    Join(Identity),
}

/// For a node that is not yet a member of any cluster.
pub(super) async fn find_way(peers: &Peers) -> Result<Way, Error> {
    let mut remind_at = Instant::now() + Duration::from_secs(1);
    loop {
        let heard = peers.heard().into_iter().filter(|(_, heard)| heard.is_live());
        let others =
            heard.map(|(id, Heard { status, .. })| (id, (status.data.clone(), status.controller.is_some()))).collect();
        match choose(peers.me.id, &peers.own().data, &peers.voters, &others)? {
            Ok(way) => return Ok(way),
            Err(reason) if Instant::now() >= remind_at => {
                tracing::info!("waiting for the cluster: {reason}");
                remind_at = Instant::now() + REMINDER;
            }
            Err(_) => {}
        }
        let _ = timeout(POLL, peers.changed.notified()).await;
    }
}

/// `others` has each running node's data, and whether it knows of a leader. The inner error says what is awaited.
fn choose(
    me: i32,
    own: &Data,
    addresses: &BTreeMap<i32, String>,
    others: &BTreeMap<i32, (Data, bool)>,
) -> Result<Result<Way, String>, Error> {
    let voters: Vec<_> = addresses.keys().copied().collect();
    let theirs = || voters.iter().filter(|&&id| id != me).map(|id| (*id, others.get(id)));
    let holder = theirs().find_map(|(id, heard)| match heard? {
        (Data::Empty, _) => None,
        (Data::Alone(identity) | Data::Member(identity), _) => Some((id, identity)),
    });
    if let Data::Alone(ours) = own {
        if let Some((id, theirs)) = holder {
            return Err(foreign(ours, theirs, id));
        }
        if !voters.contains(&me) {
            return Err(Error::Node(
                "a single node's data can grow into a cluster only on one of controller.quorum.voters".to_owned(),
            ));
        }
    } else if let Some((Data::Member(identity), _)) =
        theirs().filter_map(|(_, heard)| heard).find(|(_, has_leader)| *has_leader)
    {
        // A node whose cluster has no leader may be the stray one.
        return Ok(Ok(Way::Join(identity.clone())));
    }
    let silent: Vec<_> =
        theirs().filter(|(_, heard)| heard.is_none()).map(|(id, _)| format!("{id}@{}", addresses[&id])).collect();
    Ok(match holder {
        Some((id, identity)) => {
            Err(format!("node {id} holds data of cluster {}, which has no leader", identity.cluster_id))
        }
        None if !silent.is_empty() => {
            let hint = match voters.len() {
                1 => "; a lone voter needs kohort.cluster=true",
                _ => "; if they are running and refuse this node, their logs say why",
            };
            Err(format!("no answer from {} in controller.quorum.voters{hint}", silent.join(",")))
        }
        None if matches!(own, Data::Alone(_)) || voters.first() == Some(&me) => Ok(Way::Found),
        None => Err("the first voter has not founded it yet".to_owned()),
    })
}

/// Fails if most voters belong to another cluster than this node does.
pub(super) fn check_cluster(
    ours: &Identity,
    voters: &BTreeMap<i32, String>,
    heard: &BTreeMap<i32, Heard>,
) -> Result<(), Error> {
    let live = heard.iter().filter(|(id, heard)| voters.contains_key(id) && heard.is_live());
    let mut strangers = live.filter_map(|(&id, heard)| match &heard.status.data {
        Data::Member(theirs) if theirs != ours && heard.status.controller.is_some() => Some((id, theirs)),
        _ => None,
    });
    strangers.nth(voters.len() / 2).map_or(Ok(()), |(id, theirs)| Err(foreign(ours, theirs, id)))
}

fn foreign(ours: &Identity, theirs: &Identity, id: i32) -> Error {
    Error::Node(format!(
        "the data directory belongs to cluster {}, but node {id} to cluster {}: correct controller.quorum.voters, or \
         start this node on an empty directory",
        ours.cluster_id,
        theirs.cluster_id.escape_debug()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(name: &str) -> Identity {
        Identity { cluster_id: name.to_owned(), data_shards: 12 }
    }

    fn way(me: i32, own: Data, others: &[(i32, Data, bool)]) -> Result<Option<Way>, Error> {
        let others = others.iter().map(|(id, data, has_leader)| (*id, (data.clone(), *has_leader))).collect();
        choose(me, &own, &(1..=3).map(|id| (id, String::new())).collect(), &others).map(Result::ok)
    }

    #[test]
    fn only_the_first_voter_founds_and_only_when_all_are_empty() {
        let empty = |id| (id, Data::Empty, false);
        assert_eq!(way(1, Data::Empty, &[empty(2), empty(3)]).unwrap(), Some(Way::Found));
        assert_eq!(way(2, Data::Empty, &[empty(1), empty(3)]).unwrap(), None);
        assert_eq!(way(1, Data::Empty, &[empty(2)]).unwrap(), None);
        assert_eq!(way(1, Data::Empty, &[empty(2), (3, Data::Member(identity("a")), false)]).unwrap(), None);
        assert_eq!(way(1, Data::Empty, &[empty(2), (3, Data::Alone(identity("a")), false)]).unwrap(), None);
    }

    #[test]
    fn an_empty_node_joins_a_cluster_that_has_a_leader() {
        let others = [(2, Data::Member(identity("stray")), false), (3, Data::Member(identity("a")), true)];
        assert_eq!(way(1, Data::Empty, &others).unwrap(), Some(Way::Join(identity("a"))));
    }

    #[test]
    fn a_single_nodes_data_founds_or_is_refused() {
        let own = || Data::Alone(identity("a"));
        assert_eq!(way(3, own(), &[(1, Data::Empty, false), (2, Data::Empty, false)]).unwrap(), Some(Way::Found));
        assert!(way(3, own(), &[(1, Data::Member(identity("b")), true)]).is_err());
        assert!(way(4, own(), &[]).is_err());
    }
}
