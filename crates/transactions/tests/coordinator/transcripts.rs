//! What conformance tests cannot reach: held requests, reloads, the last epoch, expiry and limits.

use kafka_protocol::ResponseError::*;
use kohort_transactions::Protocol::{Old, V2};
use kohort_transactions::*;

use crate::rig::*;

const ID: &str = "id";
const LAST_EPOCH: i16 = i16::MAX - 1;

impl Rig {
    fn init(&mut self, claimed: Option<Producer>) -> Result<Producer, Refusal> {
        self.ask(|machine, step, id| machine.init(step, ID, TIMEOUT_MS, claimed, id)).response
    }

    fn add(&mut self, producer: Producer, partition: i32) -> Result<(), Refusal> {
        self.step(|machine, step| machine.add(step, ID, producer, Old, [("t", partition)].into_iter())).response
    }

    fn end(&mut self, producer: Producer, protocol: Protocol, is_commit: bool) -> Result<Producer, Refusal> {
        self.ask(|machine, step, id| machine.end(step, ID, producer, protocol, is_commit, id)).response
    }

    /// Carries out the one decision that there must be.
    #[track_caller]
    fn mark(&mut self) -> Decision {
        let [decision] = std::mem::take(&mut self.output.decisions).try_into().unwrap();
        self.step(|machine, step| machine.markers_written(step, ID));
        decision
    }

    fn state(&self) -> Option<State> {
        self.machine.read(ID, |found| found.map(|found| found.state)).response
    }

    /// With a transaction open on partition 0.
    fn open_at(epoch: i16) -> (Self, Producer) {
        let mut rig = Self::new(Vec::new());
        let producer = (0..=epoch).map(|_| rig.init(None).unwrap()).last().unwrap();
        rig.add(producer, 0).unwrap();
        (rig, producer)
    }
}

#[test]
fn everything_waits_for_the_markers() {
    let (mut rig, producer) = Rig::open_at(0);
    let next = rig.end(producer, V2, true).unwrap();
    assert_eq!(
        [rig.add(next, 1).err(), rig.init(None).err(), rig.end(producer, V2, true).err()],
        [Some(Refusal::Ending); 3]
    );
    assert_eq!(rig.end(producer, V2, false), Err(InvalidTxnState.into()));
    let decision = rig.mark();
    assert_eq!((decision.producer, decision.is_commit, decision.after_write), (next, true, 3));
    assert_eq!(decision.partitions, [("t".to_owned(), [0].into())].into());
    assert_eq!(rig.add(next, 1), Ok(()));
}

#[test]
fn the_record_of_completion_shares_the_next_write_or_follows_soon() {
    let (mut rig, producer) = Rig::open_at(0);
    for _ in 0..2 {
        rig.add(producer, 0).unwrap();
        rig.end(producer, Old, true).unwrap();
        rig.mark();
    }
    let sizes = |rig: &Rig| rig.log.iter().map(Vec::len).collect::<Vec<_>>();
    assert_eq!(sizes(&rig), [1, 1, 1, 2, 1]);
    rig.pass(100);
    assert_eq!(sizes(&rig), [1, 1, 1, 2, 1, 1]);
}

#[test]
fn a_decision_is_given_again_after_a_load() {
    let (mut rig, producer) = Rig::open_at(0);
    let next = rig.end(producer, V2, true).unwrap();
    let first = rig.mark();
    rig.reload();
    assert_eq!(rig.mark(), Decision { after_write: 0, cause: Cause::Loaded, ..first });
    assert_eq!(rig.end(producer, V2, true), Ok(next));
}

#[test]
fn a_timeout_counts_from_the_first_partition_and_across_a_load() {
    let (mut rig, producer) = Rig::open_at(0);
    rig.pass(600);
    rig.add(producer, 1).unwrap();
    rig.reload();
    rig.pass(399);
    assert_eq!(rig.state(), Some(State::Ongoing));
    rig.now_ms += 5_000;
    rig.reload();
    rig.pass(0);
    let decision = rig.mark();
    assert_eq!((decision.cause, decision.is_commit, decision.producer.epoch), (Cause::TimedOut, false, 1));
    assert_eq!(rig.add(producer, 0), Err(ProducerFenced.into()));
}

#[test]
fn a_retry_for_the_next_epoch_survives_a_load_but_not_a_successor() {
    let mut rig = Rig::new(Vec::new());
    let first = rig.init(None).unwrap();
    let second = rig.init(Some(first)).unwrap();
    rig.reload();
    assert_eq!(rig.init(Some(first)), Ok(second));
    rig.ask(|machine, step, id| machine.fence(step, ID, id)).response.unwrap();
    assert_eq!([rig.init(Some(first)), rig.init(Some(second))], [Err(ProducerFenced.into()); 2]);
}

#[test]
fn a_zombie_neither_ends_its_successors_transaction_nor_takes_its_commit_for_its_own() {
    let (mut rig, heir) = Rig::open_at(1);
    let zombie = Producer { epoch: 0, ..heir };
    assert_eq!((rig.init(Some(zombie)), rig.state()), (Err(ProducerFenced.into()), Some(State::Ongoing)));
    rig.end(heir, Old, true).unwrap();
    rig.mark();
    assert_eq!(rig.end(zombie, V2, true), Err(ProducerFenced.into()));
}

#[test]
fn the_last_epoch_ends_in_a_new_producer_id_whichever_way_it_ends() {
    let (template, last) = Rig::open_at(LAST_EPOCH);
    type Way = fn(&mut Rig, Producer) -> Result<Producer, Refusal>;
    let ways: [(bool, Way); 4] = [
        (false, |rig, last| rig.end(last, V2, true)),
        (false, |rig, last| rig.init(Some(last))),
        (true, |rig, last| rig.end(last, V2, false)),
        (true, |rig, last| rig.init(Some(last))),
    ];
    for (times_out, way) in ways {
        let mut rig = Rig::new(template.log[template.log.len() - 1..].to_vec());
        rig.ask(|machine, step, id| machine.init(step, "other", TIMEOUT_MS, None, id)).response.unwrap();
        rig.pass(if times_out { 1_000 } else { 0 });
        let _ = way(&mut rig, last);
        rig.reload();
        assert_eq!(rig.mark().producer, Producer { epoch: i16::MAX, ..last });
        let next = way(&mut rig, last).unwrap();
        assert!(next.id != last.id && next.epoch == 0);
        rig.pass(100);
        rig.reload();
        assert_eq!((way(&mut rig, last), rig.add(next, 0)), (Ok(next), Ok(())));
        assert_eq!(rig.add(last, 0), Err(InvalidProducerIdMapping.into()));
    }
}

#[test]
fn a_producer_may_name_its_new_id_before_the_markers_are_in() {
    let (mut rig, last) = Rig::open_at(LAST_EPOCH);
    let next = rig.end(last, V2, true).unwrap();
    assert_eq!(rig.init(Some(next)), Err(Refusal::Ending));
    rig.mark();
    assert_eq!(rig.init(Some(next)), Ok(Producer { epoch: 1, ..next }));
}

#[test]
fn an_idle_id_expires_and_makes_room() {
    let mut rig = Rig::new(Vec::new());
    let producer = rig.init(None).unwrap();
    let init =
        |rig: &mut Rig, name: &str| rig.ask(|machine, step, id| machine.init(step, name, 1, None, id)).response.err();
    rig.pass(999_999);
    assert_eq!(["a", "b", "c"].map(|name| init(&mut rig, name)), [None, None, Some(PolicyViolation.into())]);
    rig.pass(1);
    assert_eq!((rig.add(producer, 0), init(&mut rig, "c")), (Err(InvalidProducerIdMapping.into()), None));
    assert_eq!(init(&mut rig, &"x".repeat(1 << 15)), Some(InvalidRequest.into()));
    rig.reload();
    assert_eq!(rig.state(), None);
}
