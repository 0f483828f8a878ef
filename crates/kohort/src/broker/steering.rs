//! What a test can do with a [`Broker`]: wait, look, cause and inject.

use std::thread::{self, JoinHandle};

use kohort_views::control::{Command, Filter, Outcome, Rule, SeenRequest, Until};
use kohort_views::{Group, History, Topic};
use tokio::sync::oneshot;

use crate::control::wait::Source;
use crate::nodes::Nodes;
use crate::{Broker, Error};

/// Waiting. A timeout says what the group was doing instead, and whom it was waiting for.
impl Broker {
    /// Blocks until the condition holds. The clients must be running on other threads.
    ///
    /// ```
    /// # use std::time::Duration;
    /// use kohort::{Broker, Until};
    ///
    /// let broker = Broker::start()?;
    /// let timeout = broker.wait(Until::stable("billing", 2).timeout(Duration::from_millis(10))).unwrap_err();
    /// assert!(timeout.to_string().starts_with(r#"waited 10ms for group "billing" to be stable with 2 members, but"#));
    /// # Ok::<(), kohort::Error>(())
    /// ```
    pub fn wait(&self, until: Until) -> Result<(), Error> {
        self.run(Command::Wait(until)).map(drop)
    }

    /// The same without blocking, on any executor. Its timeout is in real time, even if the caller's clock is paused.
    pub async fn wait_async(&self, until: Until) -> Result<(), Error> {
        let Detached { outcome, .. } = self.detach(|nodes| nodes.carry_out(Command::Wait(until)))?;
        outcome.await.unwrap_or_else(|_| Err(panicked())).map(drop)
    }

    /// The same for clients that act only when they are polled: it calls `poll` over and over meanwhile.
    pub fn wait_polling(&self, until: Until, mut poll: impl FnMut()) -> Result<(), Error> {
        let waiting = self.detach(|nodes| nodes.carry_out(Command::Wait(until)))?;
        while !waiting.thread.is_finished() {
            poll();
            thread::yield_now();
        }
        waiting.join().map(drop)
    }
}

/// Looking. These are the views of the HTTP API.
impl Broker {
    /// A group's members, assignment, offsets and lag, and what is wrong with it.
    pub fn group(&self, group: &str) -> Result<Group, Error> {
        let id = group.to_owned();
        self.detach(|nodes| async move { nodes.group(&id).await })?.join()
    }

    /// A group's rebalances with their causes, and the other things that happened to it.
    pub fn history(&self, group: &str) -> Result<History, Error> {
        let id = group.to_owned();
        self.detach(|nodes| async move { nodes.history(&id).await })?.join()
    }

    /// A topic's configs, and its partitions with their leaders and offsets.
    pub fn topic(&self, topic: &str) -> Result<Topic, Error> {
        let name = topic.to_owned();
        self.detach(|nodes| async move { nodes.topic(&name).await })?.join()
    }

    /// The requests that match, since the start or the last reset. Of a long run, only the latest are kept.
    ///
    /// ```
    /// # let broker = kohort::Broker::start()?;
    /// let commits = broker.requests(kohort::Filter::all().api("OffsetCommit").group("billing"))?;
    /// assert!(commits.is_empty());
    /// # Ok::<(), kohort::Error>(())
    /// ```
    pub fn requests(&self, filter: Filter) -> Result<Vec<SeenRequest>, Error> {
        Ok(self.nodes.control().and_then(|control| control.requests(filter)).map_err(Error::new)?.requests)
    }
}

/// Causing and injecting. Each returns once the broker has acted; its clients find out a moment later.
impl Broker {
    /// Makes the next requests that match go wrong. Of several rules that match a request, the oldest acts.
    ///
    /// ```
    /// use kohort::{Broker, Rule};
    ///
    /// let broker = Broker::start()?;
    /// broker.inject(Rule::error("REBALANCE_IN_PROGRESS").api("OffsetCommit").group("billing").times(2))?;
    /// broker.inject(Rule::lose_reply().api("Produce").topic("orders"))?;
    /// assert!(broker.inject(Rule::error("NO_SUCH_ERROR")).unwrap_err().to_string().contains("NOT_COORDINATOR"));
    /// # Ok::<(), kohort::Error>(())
    /// ```
    pub fn inject(&self, rule: Rule) -> Result<(), Error> {
        self.run(Command::Inject(rule)).map(drop)
    }

    /// Removes the rules that are not used up.
    pub fn clear_rules(&self) -> Result<(), Error> {
        self.run(Command::ClearRules {}).map(drop)
    }

    /// Removes a member, as the end of its session would. `member` is a member id, an instance id, or a client id that
    /// only one member has. A client that still runs will join again.
    pub fn expire_member(&self, group: &str, member: &str) -> Result<(), Error> {
        self.run(Command::ExpireMember { group: group.to_owned(), member: member.to_owned() }).map(drop)
    }

    /// Starts a rebalance. Under KIP-848 that raises the epoch, and moves only what the assignor wants moved.
    pub fn rebalance(&self, group: &str) -> Result<(), Error> {
        self.run(Command::Rebalance { group: group.to_owned() }).map(drop)
    }

    /// Has node `to`, or any other node of the cluster, coordinate the group. Returns that node's id.
    pub fn move_coordinator(&self, group: &str, to: Option<i32>) -> Result<i32, Error> {
        match self.run(Command::MoveCoordinator { group: group.to_owned(), to })? {
            Outcome::Moved { coordinator } => Ok(coordinator),
            other => unreachable!("a move is answered with a node, and not with {other:?}"),
        }
    }

    /// Expires all of the group's committed offsets.
    pub fn expire_offsets(&self, group: &str) -> Result<(), Error> {
        self.run(Command::ExpireOffsets { group: group.to_owned() }).map(drop)
    }

    /// Fences the producer and aborts its open transaction, as a new producer with its `transactional.id` would.
    pub fn fence_producer(&self, transactional_id: &str) -> Result<(), Error> {
        self.run(Command::FenceProducer { transactional_id: transactional_id.to_owned() }).map(drop)
    }

    /// Aborts the producer's open transaction, as its `transaction.timeout.ms` would.
    pub fn time_out_transaction(&self, transactional_id: &str) -> Result<(), Error> {
        self.run(Command::TimeOutTransaction { transactional_id: transactional_id.to_owned() }).map(drop)
    }

    /// Deletes the segments that each topic's `retention.ms` and `retention.bytes` allow to go.
    pub fn run_retention(&self) -> Result<(), Error> {
        self.run(Command::RunRetention {}).map(drop)
    }

    /// Compacts each compacted topic up to its end, however little of it is dirty.
    pub fn run_compaction(&self) -> Result<(), Error> {
        self.run(Command::RunCompaction {}).map(drop)
    }

    /// Removes every topic, group, altered config, rule and seen request, and starts stopped nodes. The topics that the
    /// builder declared are made anew.
    pub fn reset(&self) -> Result<(), Error> {
        self.run(Command::Reset {}).map(drop)
    }
}

/// Work on a thread and a runtime of its own, so that it needs neither the caller's nor any one node's.
struct Detached<T> {
    thread: JoinHandle<()>,
    /// Dropping it ends the work.
    outcome: oneshot::Receiver<Result<T, Error>>,
}

impl<T> Detached<T> {
    /// Joins the thread, since tokio forbids blocking on its channel within a runtime.
    fn join(mut self) -> Result<T, Error> {
        self.thread.join().ok().and_then(|()| self.outcome.try_recv().ok()).unwrap_or_else(|| Err(panicked()))
    }
}

fn panicked() -> Error {
    Error::new("the broker panicked")
}

impl Broker {
    fn run(&self, command: Command) -> Result<Outcome, Error> {
        self.detach(|nodes| nodes.carry_out(command))?.join()
    }

    fn detach<T: Send + 'static, F: Future<Output = Result<T, impl ToString>>>(
        &self,
        work: impl FnOnce(Nodes) -> F + Send + 'static,
    ) -> Result<Detached<T>, Error> {
        let ((mut sender, outcome), nodes) = (oneshot::channel(), self.nodes.clone());
        let run = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
            runtime.expect("a runtime without I/O asks nothing of the system").block_on(async {
                let outcome = tokio::select! {
                    outcome = work(nodes) => outcome.map_err(Error::new),
                    () = sender.closed() => return,
                };
                let _ = sender.send(outcome);
            });
        };
        let thread = thread::Builder::new().name("kohort-control".to_owned()).spawn(run).map_err(Error::new)?;
        Ok(Detached { thread, outcome })
    }
}
