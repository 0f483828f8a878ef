//! A cluster's nodes and shards, for people and for scripts.

use std::io::{self, Write};

use kohort_cluster::{ShardView, View};
use serde_json::json;

use crate::cli::output::columns::{row, write_rows};
use crate::cli::output::commas;

pub fn as_json(view: &View) -> serde_json::Value {
    let nodes = view.nodes.iter().map(|node| {
        let profile = &node.profile;
        json!({"id": profile.id, "address": profile.address, "broker": profile.is_broker, "controller": profile.is_controller, "state": node.state})
    });
    let shards = view.shards.iter().enumerate().map(|(id, ShardView { leader, term, replicas, in_sync, joining, .. })| {
        json!({"id": id, "leader": leader, "term": term, "replicas": replicas, "in_sync": in_sync, "joining": joining})
    });
    json!({"cluster_id": view.cluster_id, "nodes": nodes.collect::<Vec<_>>(), "shards": shards.collect::<Vec<_>>()})
}

pub fn write_tables(out: &mut impl Write, view: &View) -> io::Result<()> {
    let mut nodes = vec![row("NODE", ["STATE", "ROLES", "ADDRESS", "CLIENTS", "LEADS", "HOLDS"].map(String::from))];
    for node in &view.nodes {
        let profile = &node.profile;
        let roles = [(profile.is_broker, "broker"), (profile.is_controller, "controller")];
        let count = |is_counted: &dyn Fn(&ShardView) -> bool| {
            view.shards.iter().skip(1).filter(|shard| is_counted(shard)).count().to_string()
        };
        let cells = [
            format!("{:?}", node.state).to_lowercase(),
            commas(roles.into_iter().filter_map(|(has, role)| has.then_some(role))),
            profile.address.clone(),
            commas(profile.endpoints.iter().map(|endpoint| endpoint.address())),
            count(&|shard| shard.leader == Some(profile.id)),
            count(&|shard| shard.replicas.contains(&profile.id)),
        ];
        nodes.push(row(&profile.id.to_string(), cells.map(|text| text.escape_debug().to_string())));
    }
    let mut shards = vec![row("SHARD", ["LEADER", "TERM", "REPLICAS", "IN SYNC", "JOINING"].map(String::from))];
    for (id, shard) in view.shards.iter().enumerate() {
        let leader = shard.leader.map_or("none".to_owned(), |id| id.to_string());
        let cells =
            [leader, shard.term.to_string(), commas(&shard.replicas), commas(&shard.in_sync), commas(&shard.joining)];
        shards.push(row(&if id == 0 { "metadata".to_owned() } else { id.to_string() }, cells));
    }
    writeln!(out, "Cluster {}\n", view.cluster_id.escape_debug())?;
    write_rows(out, &nodes)?;
    writeln!(out)?;
    write_rows(out, &shards)?;
    trouble(view).map_or(Ok(()), |trouble| writeln!(out, "\n{trouble}"))
}

/// The worst that the tables show.
fn trouble(view: &View) -> Option<String> {
    let count = |is_counted: fn(&ShardView) -> bool| view.shards.iter().filter(|shard| is_counted(shard)).count();
    let total = view.shards.len();
    match (count(|shard| shard.leader.is_none()), count(|shard| shard.in_sync.len() < shard.replicas.len())) {
        (0, 0) => None,
        (0, short) => Some(format!("Every shard has a leader, but {short} of {total} have a replica out of sync.")),
        (lost, _) => {
            Some(format!("{lost} of {total} shards have no leader, as far as the node that was asked can tell."))
        }
    }
}
