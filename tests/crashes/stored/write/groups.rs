//! A fixture's groups, and each kind of event in their history.

use super::records::create;
use crate::server::client_of;
use crate::stored::site::{SESSION_MS, Site};
use crate::support::*;

/// Of the classic groups.
pub const GENERATION: i32 = 2;

fn group(site: &Site, id: String) -> Group {
    site.ask(&offset_fetch_all(&id));
    let any = client_of(site.process());
    Group { client: any.on(any.coordinator(&id)), id }
}

pub fn write(site: &Site, era: &str, events: &Topic) {
    let [classic, consumer, moving, deleted] =
        ["classic", "consumer", "moving", "deleted"].map(|name| group(site, format!("{era}-{name}")));

    let members = [classic.instance("static"), classic.member()];
    let [leader, _] = classic.stable(members.map(|member| member.subscribed(events).session(SESSION_MS)));
    let mut commit = leader.commit_request(events, 7);
    let partition = &mut commit.topics[0].partitions[0];
    (partition.committed_leader_epoch, partition.committed_metadata) = (0, Some(text("métadonnées")));
    assert_eq!((leader.generation, classic.client.commit(&commit)), (GENERATION, NONE));

    site.ask(&change_configs(GROUP, &consumer.id, &[(SET, "consumer.heartbeat.interval.ms", "6000")]));
    let mut by_name = consumer.consumer(&[events]).instance("static").assignor("range");
    by_name.request.rack_id = Some(text("rack"));
    let [by_name, _] = consumer.settled([by_name, consumer.consumer(&[]).regex(&format!("{era}-ev.*"))]);
    assert_eq!(by_name.commit(events, by_name.held.first().unwrap().1, by_name.epoch), NONE);

    // The first member has been told to give up half of its partitions, and the second waits for them.
    let [mut first] = moving.settled([moving.consumer(&[events]).rebalance(SESSION_MS)]);
    assert_eq!(moving.consumer(&[events]).join().error_code, NONE);
    first.await_count(2);

    troubles(site, &deleted, events);
}

fn troubles(site: &Site, group: &Group, events: &Topic) {
    let gone = create(site, &format!("{}-topic", group.id), 1, &[]);
    for offset in [5, 1] {
        site.ask(&offset_commit(&group.id, events, &[(0, offset), (1, offset)]));
    }
    assert_eq!(group.delete_offset(events, 1), NONE);
    site.ask(&offset_commit(&group.id, &gone, &[(0, 1)]));
    site.call(5, &delete_topics(&[&gone.name]), NONE);
    site.call(2, &offset_commit(&group.id, events, &[(2, 1)]).with_retention_time_ms(1), NONE);
    until(-1, || group.committed(events, 2).committed_offset);

    let [old] = group.stable([group.instance("static")]);
    assert_eq!(old.twin().claiming(&old.id(), 9).commit(events, 2), ILLEGAL_GENERATION);
    assert_eq!(group.instance("static").session(SHORT_MS).join().error_code, NONE);
    assert_eq!(old.heartbeat(), FENCED_INSTANCE_ID);
    until("Empty", || group.state());
    assert_eq!(group.delete(), NONE);
}
