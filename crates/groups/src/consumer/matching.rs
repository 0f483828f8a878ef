//! Finding the topics that a group's regexes match: at once if that is cheap, and away from the host's lock if not.
//!
//! Until a job is back, its regexes keep the topics that they had, and the group goes on with those.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use kafka_protocol::protocol::StrBytes;

use super::ConsumerGroup;
use super::patterns::Pattern;
use crate::Metadata;
use crate::turn::{Turn, keep};

/// A regex that falls further behind than this starts over with every topic.
const MAX_BACKLOG_NAMES: usize = 10_000;

/// A regex, and the names that it has yet to be tried on.
pub(super) struct Matcher {
    /// `None` for one from the log that has not been compiled, or no longer compiles.
    pattern: Option<Pattern>,
    /// `None` stands for every topic.
    backlog: Option<BTreeSet<StrBytes>>,
    place: Place,
}

enum Place {
    Free,
    /// Its backlog is too costly for a step, and the group's job is out.
    Queued,
    /// The job gives up on this regex once the token is dropped.
    InJob(Arc<()>),
}

impl Matcher {
    pub fn new(regex: &str, pattern: Option<Pattern>) -> Self {
        Self { pattern: pattern.or_else(|| Pattern::compile_if_quick(regex)), backlog: None, place: Place::Free }
    }

    pub fn add_to_backlog(&mut self, name: &StrBytes) {
        match &mut self.backlog {
            Some(names) if names.len() < MAX_BACKLOG_NAMES => _ = names.insert(name.clone()),
            _ => self.backlog = None,
        }
    }
}

pub(crate) struct MatchingJob {
    group_id: StrBytes,
    ticket: u64,
    tasks: Vec<Task>,
}

/// One regex's part in a job.
struct Task {
    regex: StrBytes,
    pattern: Option<Pattern>,
    /// Those to try, and afterwards those that matched.
    names: Arc<[StrBytes]>,
    token: Weak<()>,
}

pub(crate) struct FinishedMatching(MatchingJob);

impl MatchingJob {
    pub fn run(mut self) -> FinishedMatching {
        self.tasks.iter_mut().for_each(Task::run);
        FinishedMatching(self)
    }
}

impl FinishedMatching {
    pub fn group_id(&self) -> &str {
        &self.0.group_id
    }
}

impl Task {
    fn run(&mut self) {
        let is_wanted = || self.token.strong_count() > 0;
        if self.pattern.is_none() && is_wanted() {
            self.pattern = Pattern::compile(&self.regex).ok();
        }
        let matches = |name: &&StrBytes| self.pattern.as_ref().is_some_and(|pattern| pattern.matches(name));
        self.names = self.names.iter().take_while(|_| is_wanted()).filter(matches).cloned().collect();
    }
}

fn all_names(metadata: &dyn Metadata) -> Arc<[StrBytes]> {
    let mut names = Vec::new();
    metadata.for_each_topic_name(&mut |name| names.push(keep(name)));
    names.into()
}

impl ConsumerGroup {
    /// Works off the regexes' backlogs, or sees that a job will. The caller raises the epoch.
    pub(super) fn match_topics<W>(&mut self, turn: &mut Turn<W>) {
        let metadata = turn.metadata;
        let all = LazyCell::new(|| all_names(metadata));
        let (mut budget, mut tasks) = (turn.config.consumer.inline_matching_max_work, Vec::new());
        for index in 0..self.subscriptions.patterns.len() {
            let (regex, matches) = self.subscriptions.patterns.get_index_mut(index).expect("it is within the length");
            let matcher = &mut matches.matcher;
            if !matches!(matcher.place, Place::Free) || matcher.backlog.as_ref().is_some_and(BTreeSet::is_empty) {
                continue;
            }
            let backlog = matcher.backlog.as_ref();
            let names = backlog.map_or_else(|| Arc::clone(&all), |names| names.iter().cloned().collect());
            let priced = matcher.pattern.as_ref().map(|pattern| (pattern, pattern.work(&names)));
            if let Some((pattern, work)) = priced.filter(|(_, work)| *work < budget) {
                budget -= work;
                let matched: Vec<_> = names.iter().filter(|name| pattern.matches(name)).cloned().collect();
                matcher.backlog = Some(BTreeSet::new());
                self.subscriptions.add_matches(metadata, index, &matched);
            } else if self.matching_ticket.is_some() {
                matcher.place = Place::Queued;
            } else {
                let (token, pattern) = (Arc::new(()), matcher.pattern.clone());
                tasks.push(Task { regex: regex.clone(), pattern, names, token: Arc::downgrade(&token) });
                (matcher.backlog, matcher.place) = (Some(BTreeSet::new()), Place::InJob(token));
            }
        }
        if !tasks.is_empty() {
            let ticket = *self.matching_ticket.insert(turn.random.u64(..));
            turn.output.jobs.push(MatchingJob { group_id: turn.group_id.clone(), ticket, tasks }.into());
        }
    }

    pub(super) fn finish_matching<W>(&mut self, turn: &mut Turn<W>, FinishedMatching(job): FinishedMatching) {
        if self.matching_ticket.take_if(|ticket| *ticket == job.ticket).is_none() {
            return;
        }
        for task in job.tasks {
            // The regex may have been dropped, and even taken up again.
            if let Some((index, _, matches)) = self.subscriptions.patterns.get_full_mut(&task.regex)
                && matches!(&matches.matcher.place, Place::InJob(token) if Arc::as_ptr(token) == task.token.as_ptr())
            {
                matches.matcher.pattern = task.pattern;
                self.subscriptions.add_matches(turn.metadata, index, &task.names);
            }
        }
        self.subscriptions.patterns.values_mut().for_each(|matches| matches.matcher.place = Place::Free);
        self.match_topics(turn);
        self.follow_topics(turn, &BTreeSet::new());
    }
}
