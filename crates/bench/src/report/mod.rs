//! Sets the brokers' figures side by side, and holds one broker, the subject, to the targets.

pub mod tables;
pub mod verdict;

use std::collections::{BTreeMap, BTreeSet};

use self::verdict::Verdict;
use crate::figure::{Figure, Target};
use crate::options::Mode;
use crate::results::{Measurement, Results};
use crate::rows::Row;

/// The broker that targets are ratios to.
pub const KAFKA: &str = "Kafka";

pub struct Report {
    pub subject: String,
    /// Every other broker that has a figure.
    pub rivals: BTreeSet<String>,
    pub lines: Vec<Line>,
    pub failures: Vec<Measurement>,
}

/// One figure of the subject's, and the rivals' for the same work.
pub struct Line {
    pub row: Row,
    pub mode: Mode,
    pub figure: Figure,
    pub rivals: BTreeMap<String, Figure>,
}

impl Report {
    pub fn new(results: &Results, subject: &str) -> Self {
        let mut lines = Vec::new();
        for ours in results.all().iter().filter(|measurement| measurement.broker == subject) {
            let is_rival =
                |other: &&Measurement| (other.row, other.mode) == (ours.row, ours.mode) && other.broker != subject;
            for figure in ours.figures.iter().flatten() {
                let same_work = |other: &Measurement| {
                    let theirs = other.figures.iter().flatten().find(|theirs| theirs.work == figure.work)?;
                    Some((other.broker.clone(), theirs.clone()))
                };
                let rivals = results.all().iter().filter(is_rival).filter_map(same_work).collect();
                lines.push(Line { row: ours.row, mode: ours.mode, figure: figure.clone(), rivals });
            }
        }
        lines.extend(headline(&lines));
        lines.sort_by_key(|line| line.row);
        let rivals = lines.iter().flat_map(|line| line.rivals.keys().cloned()).collect();
        let failures = results.all().iter().filter(|measurement| measurement.figures.is_none()).cloned().collect();
        Self { subject: subject.to_owned(), rivals, lines, failures }
    }

    pub fn lines_of(&self, rows: &[Row]) -> Vec<&Line> {
        rows.iter().flat_map(|&row| self.lines.iter().filter(move |line| line.row == row)).collect()
    }

    /// Every line and what it cost, for a terminal.
    pub fn markdown(&self) -> String {
        let lines = Vec::from_iter(&self.lines);
        let mut text = tables::by_line(self, &lines) + &tables::costs(self, &lines);
        if !self.lines_of(&[Row::ManyGroups, Row::RestartAfterLoad]).is_empty() {
            text += "Kafka takes about as long to return from `kill -9` with almost no data, so that is not its loading speed.\n\n";
        }
        text + &self.failure_list()
    }

    pub fn failure_list(&self) -> String {
        let item = |Measurement { row, mode, broker, .. }: &Measurement| {
            format!("- **Failed:** `{row}`, {mode}, on {broker}.\n")
        };
        self.failures.iter().map(item).collect()
    }
}

impl Line {
    /// How many times better the subject is.
    pub fn ratio_to(&self, rival: &str) -> Option<f64> {
        Some(self.figure.unit.advantage(self.figure.value, self.rivals.get(rival)?.value))
            .filter(|ratio| ratio.is_finite())
    }

    /// `None` if it has no target.
    pub fn verdict(&self) -> Option<Verdict> {
        Verdict::of(&self.figure, self.rivals.get(KAFKA))
    }

    pub fn title(&self) -> String {
        match self.mode {
            Mode::Defaults => self.figure.work.clone(),
            mode => format!("{} ({mode})", self.figure.work),
        }
    }
}

/// Commits that are all on disk, against Kafka's that are not.
fn headline(lines: &[Line]) -> Option<Line> {
    let commits = |mode| lines.iter().find(|line| (line.row, line.mode) == (Row::Commits, mode));
    let (ours, kafka) = (&commits(Mode::Synced)?.figure, commits(Mode::Unsynced)?.rivals.get(KAFKA)?);
    let figure = Figure::new(format!("{}, against unsynced Kafka", ours.work), ours.value, ours.unit);
    let rivals = BTreeMap::from([(KAFKA.to_owned(), kafka.clone())]);
    Some(Line { row: Row::Commits, mode: Mode::Synced, figure: figure.target(Target::TimesKafka(1.0)), rivals })
}

/// The lines of each work together, one for each mode that it ran in.
pub fn by_work<'a>(lines: &[&'a Line]) -> Vec<Vec<&'a Line>> {
    let mut works = Vec::<Vec<&Line>>::new();
    for &line in lines {
        match works.iter_mut().find(|work| (work[0].row, &work[0].figure.work) == (line.row, &line.figure.work)) {
            Some(work) => work.push(line),
            None => works.push(vec![line]),
        }
    }
    works
}
