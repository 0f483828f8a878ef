//! A coordinator with a log, and a clock that the test moves.

use kohort_machine::{Record, Time};
use kohort_transactions::*;

pub const TIMEOUT_MS: i32 = 1_000;
pub const CONFIG: Config = Config { max_timeout_ms: 10_000, id_expiration_ms: 1_000_000, max_ids: 3 };

pub type Batch = Vec<(Vec<u8>, Option<Vec<u8>>)>;

pub struct Rig {
    pub machine: Coordinator,
    pub output: Output,
    /// A batch for each write.
    pub log: Vec<Batch>,
    pub now_ms: u64,
    next_id: i64,
}

fn time(now_ms: u64) -> Time {
    Time { monotonic_ms: now_ms, wall_ms: 1_000_000 + now_ms as i64 }
}

pub fn load(log: &[Batch], now_ms: u64) -> (Coordinator, Output) {
    let (mut loader, mut output) = (Loader::default(), Output::default());
    log.iter().flatten().for_each(|(key, value)| loader.replay(Record { key, value: value.as_deref() }).unwrap());
    (loader.loaded(CONFIG, &mut Step { now: time(now_ms), output: &mut output }).unwrap(), output)
}

impl Rig {
    pub fn new(log: Vec<Batch>) -> Self {
        let (machine, output) = load(&log, 0);
        Self { machine, output, log, now_ms: 0, next_id: 100 }
    }

    pub fn reload(&mut self) {
        (self.machine, self.output) = load(&self.log, self.now_ms);
    }

    pub fn step<T>(&mut self, act: impl FnOnce(&mut Coordinator, &mut Step) -> T) -> T {
        let outcome = act(&mut self.machine, &mut Step { now: time(self.now_ms), output: &mut self.output });
        if self.output.is_due {
            let records = self.output.records.iter();
            self.log.push(records.map(|record| (record.key.to_vec(), record.value.map(<[u8]>::to_vec))).collect());
            self.output.clear();
        }
        outcome
    }

    /// Supplies a producer id if one is needed.
    pub fn ask<T>(&mut self, act: impl Fn(&mut Coordinator, &mut Step, Option<i64>) -> Outcome<T>) -> Outcome<T> {
        let outcome = self.step(|machine, step| act(machine, step, None));
        if !matches!(outcome.response, Err(Refusal::NeedsProducerId)) {
            return outcome;
        }
        self.next_id += 1;
        let id = Some(self.next_id);
        self.step(|machine, step| act(machine, step, id))
    }

    pub fn pass(&mut self, ms: u64) {
        self.now_ms += ms;
        while self.machine.next_alarm().is_some_and(|at_ms| at_ms <= self.now_ms) {
            self.step(Coordinator::wake);
        }
    }
}
