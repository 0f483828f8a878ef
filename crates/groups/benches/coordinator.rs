//! Times the coordinator alone, with no network or disk: `cargo bench -p kohort-groups --bench coordinator`.

#![allow(dead_code, reason = "it borrows a part of the tests' helpers")]

#[path = "../tests/coordinator/requests.rs"]
mod requests;
#[path = "../tests/coordinator/world.rs"]
mod world;

use std::sync::Arc;
use std::time::{Duration, Instant};

use kohort_groups::{Answer, Caller, Coordinator, Output, Step};
use requests::*;
use world::{World, take_records};

struct Bench {
    world: World,
    coordinator: Coordinator<()>,
    output: Output<()>,
    /// The time spent in steps.
    busy: Duration,
    longest: Duration,
}

impl Bench {
    fn new(partitions: i32) -> Self {
        let (world, mut output) = (World::with_topics(&[("a", partitions)]), Output::default());
        let coordinator = world.load(&Arc::default(), 0, &[], &mut output);
        Self { world, coordinator, output, busy: Duration::ZERO, longest: Duration::ZERO }
    }

    fn step<T>(&mut self, version: i16, act: impl FnOnce(&mut Coordinator<()>, &mut Step<()>, &Caller) -> T) -> T {
        self.output.records.clear();
        self.output.history.clear();
        self.output.notices.clear();
        let caller = Caller {
            principal: "",
            version,
            client_id: "consumer-1",
            client_host: "/127.0.0.1",
            connection: 1,
            tolerates_holds: false,
            is_patient: true,
        };
        let start = Instant::now();
        let result = act(&mut self.coordinator, &mut self.world.step(&mut self.output), &caller);
        let took = start.elapsed();
        (self.busy, self.longest) = (self.busy + took, self.longest.max(took));
        result
    }

    fn restart_clock(&mut self) {
        (self.busy, self.longest) = (Duration::ZERO, Duration::ZERO);
    }

    /// The member ids in the answers to joins so far, the leader's first.
    fn joined(&mut self) -> Vec<String> {
        let answers = self.output.released.drain(..).map(|(_, reply)| reply.response);
        answers
            .filter_map(|answer| if let Answer::Join(join) = answer { Some(join.member_id.to_string()) } else { None })
            .collect()
    }
}

fn offsets() {
    let (mut bench, mut log) = (Bench::new(100), Vec::new());
    let mut request = commit("", -1, &partitions("a", 0..100), 1);
    for group in 0..10_000 {
        request.group_id = text(&format!("group-{group}"));
        _ = bench.step(9, |coordinator, step, caller| coordinator.commit_offsets(step, caller, &request));
        log.extend(take_records(&mut bench.output.records));
    }
    request.topics[0].partitions.truncate(50);
    bench.restart_clock();
    for _ in 0..100_000 {
        _ = bench.step(9, |coordinator, step, caller| coordinator.commit_offsets(step, caller, &request));
    }
    println!("A commit of 50 partitions: {:.2?}", bench.busy / 100_000);

    let start = Instant::now();
    let memory =
        allocation_counter::measure(|| std::mem::forget(bench.world.load(&Arc::default(), 0, &log, &mut bench.output)));
    let (kept_mb, peak_mb) = (memory.bytes_current / 1_000_000, memory.bytes_max / 1_000_000);
    println!(
        "Loading a million offsets in 10,000 groups: {:.0?}, {kept_mb} MB ({peak_mb} at the peak)",
        start.elapsed()
    );
}

fn classic_rebalance(size: usize) {
    let mut bench = Bench::new(1);
    for _ in 0..size {
        bench.step(3, |coordinator, step, caller| coordinator.join_group(step, caller, &join(""), ()));
    }
    let leader = join(&bench.joined()[0]);
    bench.step(9, |coordinator, step, caller| coordinator.join_group(step, caller, &leader, ()));
    let ids = bench.joined();
    let shares: Vec<_> = ids.iter().map(|id| (id.as_str(), partitions("a", [0]))).collect();

    bench.restart_clock();
    for request in ids.iter().map(|id| join_with(id, &["a", "b"], &Partitions::new())) {
        bench.step(9, |coordinator, step, caller| coordinator.join_group(step, caller, &request, ()));
    }
    for request in ids[1..].iter().map(|id| sync(id, 3, &[])).chain([sync(&ids[0], 3, &shares)]) {
        bench.step(5, |coordinator, step, caller| coordinator.sync_group(step, caller, &request, ()));
    }
    assert_eq!(bench.coordinator.describe_group(5, &text(GROUP)).response.group_state.as_str(), "Stable");
    println!("{size} classic members rejoin and sync: {:.2?}", bench.busy);
}

/// Members join at ten a millisecond, then heartbeat until they are stable. Each reports all that it was last given.
fn consumer_groups(groups: usize, size: usize, partitions: i32) {
    let mut bench = Bench::new(partitions);
    let requests = (0..groups * size)
        .map(|n| enter(&format!("{n:022}"), &["a"]).with_group_id(text(&format!("group-{}", n / size))));
    let mut requests: Vec<_> = requests.collect();
    let mut round = |bench: &mut Bench| {
        let writes = bench.output.write;
        for (n, request) in requests.iter_mut().enumerate() {
            bench.world.now_ms += u64::from(n % 10 == 0);
            let response = bench
                .step(1, |coordinator, step, caller| coordinator.consumer_heartbeat(step, caller, request))
                .response;
            assert_eq!(response.error_code, 0);
            (request.member_epoch, request.rebalance_timeout_ms, request.subscribed_topic_names) =
                (response.member_epoch, -1, None);
            request.topic_partitions = given(&bench.world, &response).and_then(|given| owned(&bench.world, &given));
            if let Some(finished) = bench.output.jobs.pop().map(|job| job.run()) {
                bench.step(0, |coordinator, step, _| coordinator.finish_job(step, finished));
            }
        }
        bench.output.write > writes
    };
    let memory = allocation_counter::measure(|| while round(&mut bench) {});
    let (busy, longest, kept_mb) = (bench.busy, bench.longest, memory.bytes_current / 1_000_000);
    bench.restart_clock();
    round(&mut bench);
    println!(
        "{groups} KIP-848 groups of {size} members on {partitions} partitions form: {busy:.0?}, longest step {longest:.1?}, {kept_mb} MB"
    );
    println!("  then a heartbeat: {:.0?}", bench.busy / (groups * size) as u32);
}

fn main() {
    offsets();
    classic_rebalance(1_000);
    classic_rebalance(10_000);
    consumer_groups(10_000, 10, 20);
    consumer_groups(1, 10_000, 100_000);
}
