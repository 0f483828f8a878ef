//! Fetch sessions, in which a request names only what changed and a reply carries only news.

use fetch_request::ForgottenTopic;

use crate::support::*;

struct Session {
    client: Client,
    topic: Topic,
    version: i16,
    id: i32,
    epoch: i32,
}

impl Session {
    /// Opens a session on the first three partitions of a new topic of four.
    fn open(client: &Client, version: i16) -> Self {
        let (client, topic) = (client.another(), client.topic(4));
        let reply = client.call(version, &fetch(&topic, &[(0, 0), (1, 0), (2, 0)]).with_session_epoch(0));
        assert_eq!((reply.error_code, reply.responses[0].partitions.len()), (NONE, 3));
        assert_ne!(reply.session_id, 0);
        Self { client, topic, version, id: reply.session_id, epoch: 0 }
    }

    fn request(&mut self, moves: &[(i32, i64)]) -> FetchRequest {
        self.epoch += 1;
        let request = if moves.is_empty() { FetchRequest::default() } else { fetch(&self.topic, moves) };
        request.with_session_id(self.id).with_session_epoch(self.epoch)
    }

    /// Each partition of the reply, as `index@high watermark:values`.
    fn news(&self, reply: FetchResponse) -> Vec<String> {
        assert_eq!((reply.error_code, reply.session_id), (NONE, self.id));
        let partitions = reply.responses.iter().flat_map(|topic| &topic.partitions);
        sorted(
            partitions
                .map(|news| format!("{}@{}:{}", news.partition_index, news.high_watermark, values(news).concat())),
        )
    }

    fn poll_with(&mut self, moves: &[(i32, i64)], adjust: impl FnOnce(FetchRequest) -> FetchRequest) -> Vec<String> {
        let request = adjust(self.request(moves));
        self.news(self.client.call(self.version, &request))
    }

    fn poll(&mut self, moves: &[(i32, i64)]) -> Vec<String> {
        self.poll_with(moves, |request| request)
    }

    fn write(&self, partition: i32, value: &str) {
        self.client.write(&self.topic, partition, &Batch::of([value]));
    }
}

const NOTHING: [&str; 0] = [];

#[test]
fn every_version_reports_only_partitions_with_news() {
    let client = Client::start();
    for version in 7..=18 {
        let mut session = Session::open(&client, version);
        assert_eq!(session.poll(&[]), NOTHING);
        session.write(1, "a");
        assert_eq!(session.poll(&[]), ["1@1:a"]);
        assert_eq!(session.poll(&[]), ["1@1:a"], "only the client moves its position");
        assert_eq!(session.poll(&[(1, 1)]), NOTHING);
    }
}

#[test]
fn partitions_can_be_added_rewound_and_forgotten() {
    let client = Client::start();
    for version in [12, 18] {
        let mut session = Session::open(&client, version);
        assert_eq!(session.poll(&[(3, 0)]), ["3@0:"]);
        session.write(3, "a");
        assert_eq!(session.poll(&[(3, 1)]), ["3@1:"]);
        assert_eq!(session.poll(&[(3, 0)]), ["3@1:a"]);
        let forgotten = ForgottenTopic::default().with_topic(text(&session.topic.name)).with_topic_id(session.topic.id);
        let forgotten = vec![forgotten.with_partitions(vec![3, 9])];
        assert_eq!(session.poll_with(&[], |request| request.with_forgotten_topics_data(forgotten)), NOTHING);
        session.write(3, "b");
        assert_eq!(session.poll(&[]), NOTHING);
    }
}

#[test]
fn a_tight_limit_starves_no_partition_and_hides_no_high_watermark() {
    let mut session = Session::open(&Client::start(), 18);
    for partition in 0..3 {
        session.write(partition, "a");
        session.write(partition, "b");
    }
    let mut poll = |moves| session.poll_with(moves, |request| request.with_max_bytes(1));
    assert_eq!(poll(&[]), ["0@2:a", "1@2:", "2@2:"]);
    assert_eq!(poll(&[(0, 1)]), ["1@2:a"]);
    assert_eq!(poll(&[(1, 1)]), ["2@2:a"]);
    assert_eq!(poll(&[(2, 1)]), ["0@2:b"]);
}

#[test]
fn a_new_log_start_is_news() {
    let mut session = Session::open(&Client::start(), 18);
    session.write(0, "a");
    assert_eq!(session.poll(&[(0, 1)]), ["0@1:"]);
    session.client.trim(&session.topic, 1);
    let request = session.request(&[]);
    assert_eq!(fetched(session.client.ask(&request)).log_start_offset, 1);
}

#[test]
fn an_error_is_repeated_until_the_client_moves() {
    let mut session = Session::open(&Client::start(), 18);
    for moves in [&[(1, 5)][..], &[]] {
        let request = patient(session.request(moves));
        assert_eq!(fetched(session.client.ask(&request)).error_code, OFFSET_OUT_OF_RANGE);
    }
    assert_eq!(session.poll(&[(1, 0)]), ["1@0:"]);
}

#[test]
fn a_request_that_names_nothing_waits_on_the_whole_session() {
    let mut session = Session::open(&Client::start(), 18);
    let (waiter, request) = (session.client.another(), patient(session.request(&[])));
    waiter.send(18, &request);
    waiter.assert_waiting();
    session.write(2, "a");
    assert_eq!(session.news(waiter.receive::<FetchRequest>()), ["2@1:a"]);
}

#[test]
fn a_wrong_epoch_is_refused_and_the_session_goes_on() {
    let mut session = Session::open(&Client::start(), 18);
    let request = session.request(&[]);
    session.client.ask(&request);
    for epoch in [1, 3] {
        let reply = session.client.ask(&patient(request.clone().with_session_epoch(epoch)));
        assert_eq!((reply.error_code, reply.session_id, reply.responses), (INVALID_FETCH_SESSION_EPOCH, 0, vec![]));
    }
    assert_eq!(session.poll(&[]), NOTHING);
}

#[test]
fn a_full_fetch_ends_the_session_that_it_names() {
    let client = Client::start();
    for epoch in [-1, 0] {
        let mut session = Session::open(&client, 18);
        let reply = client.ask(&fetch(&session.topic, &[(0, 0)]).with_session_id(session.id).with_session_epoch(epoch));
        assert_eq!(reply.session_id != 0, epoch == 0);
        assert_eq!(fetched(reply).error_code, NONE);
        let reply = client.ask(&patient(session.request(&[])));
        assert_eq!((reply.error_code, reply.session_id, reply.responses), (FETCH_SESSION_ID_NOT_FOUND, 0, vec![]));
    }
}

#[test]
fn a_session_goes_by_names_or_by_ids_throughout() {
    let client = Client::start();
    for (first, then) in [(12, 13), (13, 12)] {
        let request = Session::open(&client, first).request(&[]);
        assert_eq!(client.call(then, &request).error_code, FETCH_SESSION_TOPIC_ID_ERROR);
    }
}

#[test]
fn a_recreated_topic_is_not_served_under_its_old_id() {
    let client = Client::start();
    let mut session = Session::open(&client, 18);
    client.delete(&session.topic);
    let new = client.create(&session.topic.name, 4, &[]);
    client.write(&new, 0, &Batch::of(["new"]));
    let partitions = only(client.ask(&session.request(&[])).responses).partitions;
    assert_eq!(partitions.iter().map(|news| news.error_code).collect::<Vec<_>>(), [INCONSISTENT_TOPIC_ID; 3]);
    assert!(partitions.iter().all(|news| values(news).is_empty()));
    assert_eq!(client.fetch(&session.topic, 0, 0).error_code, UNKNOWN_TOPIC_ID);
}
