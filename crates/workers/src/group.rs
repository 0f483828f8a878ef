//! The worker processes of one consumer group, and what their members own.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};
use tokio::sync::mpsc;

use crate::{Event, Mode, Options, Report};

/// Past this many unread events, workers block on their output.
const MAX_UNREAD_EVENTS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WorkerId(usize);

/// A worker's next line, or `None` at the end of its output.
type Output = (WorkerId, Result<Option<Event>>);

struct Member {
    worker: WorkerId,
    owned: Vec<i32>,
}

/// Dropping it kills its workers.
pub struct Group {
    options: Options,
    workers: HashMap<WorkerId, Child>,
    workers_started: usize,
    /// Those told to join and since neither told to leave nor killed.
    members: BTreeMap<String, Member>,
    sender: mpsc::Sender<Output>,
    outputs: mpsc::Receiver<Output>,
}

impl Group {
    pub fn new(options: Options) -> Self {
        let (sender, outputs) = mpsc::channel(MAX_UNREAD_EVENTS);
        Self { options, workers: HashMap::new(), workers_started: 0, members: BTreeMap::new(), sender, outputs }
    }

    /// Sets the mode of the workers that start from now on.
    pub fn switch_to(&mut self, mode: Mode) {
        self.options.mode = mode;
    }

    /// Starts a process with no members yet, and waits until it takes commands.
    pub async fn start_worker(&mut self) -> Result<WorkerId> {
        let Options { client, mode, .. } = self.options;
        ensure!(client.modes.contains(&mode), "{} has no {mode:?} mode", client.name);
        let mut command = self.options.command();
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
        let mut child = started.with_context(|| format!("cannot start {}: run tests/clients/install", client.name))?;
        let mut lines = BufReader::new(child.stdout.take().expect("stdout is piped")).lines();
        let greeting = lines.next_line().await?;
        ensure!(greeting.as_deref() == Some("ready"), "{} began with {greeting:?}", client.name);

        let worker = WorkerId(self.workers_started);
        self.workers_started += 1;
        self.workers.insert(worker, child);
        tokio::spawn(forward(worker, lines, self.sender.clone()));
        Ok(worker)
    }

    /// Starts a consumer whose client id is `name`: one word, never used before in this group.
    pub async fn join(&mut self, worker: WorkerId, name: &str) -> Result<()> {
        self.members.insert(name.to_owned(), Member { worker, owned: Vec::new() });
        self.tell(worker, format!("join {name}\n")).await
    }

    pub async fn leave(&mut self, name: &str) -> Result<()> {
        let member = self.members.remove(name).with_context(|| format!("{name} is not a member"))?;
        self.tell(member.worker, format!("leave {name}\n")).await
    }

    /// A stalled member does not poll. Only Java's workers can do this.
    pub async fn stall(&mut self, name: &str, is_stalled: bool) -> Result<()> {
        let worker = self.members.get(name).with_context(|| format!("{name} is not a member"))?.worker;
        self.tell(worker, format!("{} {name}\n", if is_stalled { "stall" } else { "resume" })).await
    }

    /// Has `worker` write each of `values` to partition `value % partitions`. [`Report::Produced`] follows.
    pub async fn produce(&mut self, worker: WorkerId, partitions: i32, values: Range<u64>) -> Result<()> {
        self.tell(worker, format!("produce {partitions} {} {}\n", values.start, values.end - values.start)).await
    }

    /// Sends SIGKILL. What the worker had printed is still delivered.
    pub async fn kill(&mut self, worker: WorkerId) -> Result<()> {
        self.members.retain(|_, member| member.worker != worker);
        Ok(self.workers.remove(&worker).context("the worker is gone")?.kill().await?)
    }

    /// Has every member leave, and waits for every worker to exit cleanly.
    pub async fn stop(mut self) -> Result<()> {
        self.workers.values_mut().for_each(|child| child.stdin = None);
        for child in self.workers.values_mut() {
            let status = child.wait().await?;
            ensure!(status.success(), "{} ended with {status}", self.options.client.name);
        }
        Ok(())
    }

    /// Waits for any worker's next event. Fails if one ends unasked. Safe to cancel.
    pub async fn next(&mut self) -> Result<Event> {
        loop {
            let (worker, output) = self.outputs.recv().await.expect("the group holds a sender");
            match output? {
                Some(event) => {
                    if let (Report::Owns(owned), Some(member)) = (&event.report, self.members.get_mut(&event.member)) {
                        member.owned.clone_from(owned);
                    }
                    return Ok(event);
                }
                None if self.workers.contains_key(&worker) => bail!("{} ended unasked", self.options.client.name),
                None => {}
            }
        }
    }

    /// Each live member's partitions, as of the last event taken with [`Self::next`].
    pub fn assignments(&self) -> BTreeMap<&str, &[i32]> {
        self.members.iter().map(|(name, member)| (name.as_str(), member.owned.as_slice())).collect()
    }

    /// Whether each of the topic's partitions has one live owner, and shares differ by at most one.
    pub fn is_balanced(&self, partitions: i32) -> bool {
        let shares = || self.members.values().map(|member| &member.owned);
        let mut owned: Vec<i32> = shares().flatten().copied().collect();
        owned.sort_unstable();
        let smallest = shares().map(Vec::len).min().unwrap_or(0);
        owned.into_iter().eq(0..partitions) && shares().all(|share| share.len() <= smallest + 1)
    }

    async fn tell(&mut self, worker: WorkerId, line: String) -> Result<()> {
        let stdin = self.workers.get_mut(&worker).and_then(|child| child.stdin.as_mut());
        Ok(stdin.context("the worker is gone")?.write_all(line.as_bytes()).await?)
    }
}

/// Reads in a task of its own, so that events bear the time at which they were printed.
async fn forward(worker: WorkerId, mut lines: Lines<BufReader<ChildStdout>>, sender: mpsc::Sender<Output>) {
    while let Ok(Some(line)) = lines.next_line().await {
        let event = Event::parse(&line).with_context(|| format!("a worker printed {line:?}"));
        if sender.send((worker, event.map(Some))).await.is_err() {
            return;
        }
    }
    sender.send((worker, Ok(None))).await.ok();
}
