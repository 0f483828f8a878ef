//! Sets the brokers' figures side by side, and holds the first broker to the targets.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::brokers::Peer;
use crate::figure::{Figure, Target, Unit, rounded};
use crate::floors::{Floors, MachineFigure};
use crate::options::Mode;
use crate::rows::Row;

/// A row is also met at this share of its floor.
const SHARE_OF_FLOOR: f64 = 0.8;

#[derive(Serialize)]
pub struct Report {
    brokers: Vec<String>,
    /// The broker that ratios are taken to.
    baseline: Option<String>,
    lines: Vec<Line>,
    floors: Vec<MachineFigure>,
    pub failures: Vec<Failure>,
}

#[derive(Serialize)]
struct Line {
    row: Row,
    work: String,
    mode: Mode,
    unit: Unit,
    figures: BTreeMap<String, Figure>,
    target: Option<Target>,
    ratio: Option<f64>,
    floor: Option<f64>,
    verdict: Option<Verdict>,
}

#[derive(Serialize)]
pub struct Failure {
    row: Row,
    mode: Mode,
    broker: String,
    error: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Met,
    MetByCpu,
    MetAtFloor,
    Missed,
}

impl Report {
    pub fn new(peers: &[Peer]) -> Self {
        let brokers = peers.iter().map(|peer| peer.name.clone()).collect();
        let baseline = peers.iter().find(|peer| peer.is_kafka()).map(|peer| peer.name.clone());
        Self { brokers, baseline, lines: Vec::new(), floors: Vec::new(), failures: Vec::new() }
    }

    pub fn add(&mut self, row: Row, mode: Mode, broker: &str, figures: Vec<Figure>) {
        for figure in figures {
            let place =
                self.lines.iter().position(|line| (line.row, line.mode, &line.work) == (row, mode, &figure.work));
            let place = place.unwrap_or_else(|| {
                let (work, unit, target, figures) = (figure.work.clone(), figure.unit, figure.target, BTreeMap::new());
                self.lines.push(Line {
                    row,
                    work,
                    mode,
                    unit,
                    figures,
                    target,
                    ratio: None,
                    floor: None,
                    verdict: None,
                });
                self.lines.len() - 1
            });
            self.lines[place].figures.insert(broker.to_owned(), figure);
        }
    }

    pub fn fail(&mut self, row: Row, mode: Mode, broker: &str, error: &anyhow::Error) {
        self.failures.push(Failure { row, mode, broker: broker.to_owned(), error: format!("{error:#}") });
    }

    /// Fills in floors, ratios and verdicts, once every figure is in.
    pub async fn judge(&mut self, floors: &mut Floors<'_>) -> Result<()> {
        self.add_headline();
        self.lines.sort_by_key(|line| (line.row, line.mode));
        for line in &mut self.lines {
            let Some(figure) = line.figures.get(&self.brokers[0]) else { continue };
            let kafka = self.baseline.as_ref().and_then(|name| line.figures.get(name));
            if let Some(floor) = figure.floor {
                line.floor = Some(floors.value(floor, line.mode).await?);
            }
            if self.baseline.as_ref() != Some(&self.brokers[0]) {
                let ratio = kafka.map(|kafka| line.unit.advantage(figure.value, kafka.value));
                line.ratio = ratio.filter(|ratio| ratio.is_finite());
                line.verdict = verdict(figure, kafka, line.floor);
            }
        }
        self.floors = floors.measured();
        Ok(())
    }

    /// Commits that are all on disk, against Kafka's that are not.
    fn add_headline(&mut self) {
        let commits = |mode, broker: &String| {
            let line = self.lines.iter().find(|line| (line.row, line.mode) == (Row::Commits, mode))?;
            let work = format!("{}: synced, against Kafka unsynced", line.work);
            let figure = Figure::new(work, line.figures.get(broker)?.value, line.unit);
            Some((broker.clone(), figure.target(Target::TimesKafka(1.0))))
        };
        let kafka = self
            .baseline
            .iter()
            .filter(|kafka| **kafka != self.brokers[0])
            .find_map(|kafka| commits(Mode::Unsynced, kafka));
        if let (Some(ours), Some(kafka)) = (commits(Mode::Synced, &self.brokers[0]), kafka) {
            for (broker, figure) in [ours, kafka] {
                self.add(Row::Commits, Mode::Defaults, &broker, vec![figure]);
            }
        }
    }

    pub fn markdown(&self) -> String {
        let heads = |tail: &[&str]| {
            let heads = ["Work", "Mode"].into_iter().chain(self.brokers.iter().map(String::as_str));
            heads.chain(tail.iter().copied()).map(str::to_owned).collect()
        };
        let figures = self.lines.iter().map(|line| {
            let mut cells = self.cells(line, |figure| line.unit.show(figure.value));
            cells.extend(line.judgement().map(Option::unwrap_or_default));
            cells
        });
        let mut text = table(heads(&["Ratio", "Target", "Floor", "Verdict"]), figures);

        let metered = self.lines.iter().filter(|line| line.figures.values().any(|figure| cost(figure).is_some()));
        let mut costs = heads(&[]);
        costs[0] = "Broker's CPU a request; its RSS; generator's share of a core".to_owned();
        text += &table(costs, metered.map(|line| self.cells(line, |figure| cost(figure).unwrap_or_default())));

        let floors = self.floors.iter().map(|floor| vec![floor.work.clone(), floor.unit.show(floor.value)]);
        text += &table(vec!["Floor".to_owned(), "This machine".to_owned()], floors);
        if self.lines.iter().any(|line| matches!(line.row, Row::ManyGroups | Row::RestartAfterLoad)) {
            text += "Kafka takes about as long to return from `kill -9` with almost no data, so that is not its loading speed.\n\n";
        }
        for Failure { row, mode, broker, error } in &self.failures {
            text += &format!("- **Failed:** {row}, {mode}, {broker}: {}\n", error.lines().next().unwrap_or_default());
        }
        text
    }

    fn cells(&self, line: &Line, show: impl Fn(&Figure) -> String) -> Vec<String> {
        let failed = |broker: &String| {
            self.failures
                .iter()
                .any(|failure| (failure.row, failure.mode, &failure.broker) == (line.row, line.mode, broker))
        };
        let cells = self.brokers.iter().map(|broker| match line.figures.get(broker) {
            Some(figure) => show(figure),
            None if failed(broker) => "failed".to_owned(),
            None => String::new(),
        });
        [line.work.clone(), line.mode.to_string()].into_iter().chain(cells).collect()
    }
}

impl Line {
    fn judgement(&self) -> [Option<String>; 4] {
        let target = self.target.map(|target| match target {
            Target::TimesKafka(times) => format!("{times}×"),
            Target::AtMost(most) => format!("≤ {}", self.unit.show(most)),
        });
        let verdict = self.verdict.map(|verdict| match verdict {
            Verdict::Met => "met",
            Verdict::MetByCpu => "met, by CPU",
            Verdict::MetAtFloor => "met, at the floor",
            Verdict::Missed => "**missed**",
        });
        let ratio = self.ratio.map(|ratio| rounded(ratio) + "×");
        [ratio, target, self.floor.map(|floor| self.unit.show(floor)), verdict.map(str::to_owned)]
    }
}

/// `None` if there is no target, or if it cannot be told without Kafka's figure.
fn verdict(figure: &Figure, kafka: Option<&Figure>, floor: Option<f64>) -> Option<Verdict> {
    let times = match figure.target? {
        Target::AtMost(most) => return Some(if figure.value <= most { Verdict::Met } else { Verdict::Missed }),
        Target::TimesKafka(times) => times,
    };
    // Only where the load is flat out does a full core mean that the generator held the broker back.
    let flat_out = matches!(figure.unit, Unit::PerSecond | Unit::MegabytesPerSecond);
    let cpu_ratio = || {
        let ours = figure.usage.filter(|usage| flat_out && usage.generator_was_limit())?;
        Some(kafka?.usage?.cpu_us_per_request()? / ours.cpu_us_per_request()?)
    };
    if kafka.is_some_and(|kafka| figure.unit.advantage(figure.value, kafka.value) >= times) {
        Some(Verdict::Met)
    } else if floor.is_some_and(|floor| figure.unit.advantage(figure.value, floor) >= SHARE_OF_FLOOR) {
        Some(Verdict::MetAtFloor)
    } else if cpu_ratio().is_some_and(|ratio| ratio >= times) {
        Some(Verdict::MetByCpu)
    } else {
        kafka.map(|_| Verdict::Missed)
    }
}

fn cost(figure: &Figure) -> Option<String> {
    let usage = figure.usage?;
    let (cpu, rss) = (Unit::Microseconds.show(usage.cpu_us_per_request()?), Unit::Megabytes.show(usage.rss_mb?));
    Some(format!("{cpu}; {rss}; {:.0}%", 100.0 * usage.generator_cpu_seconds / usage.seconds))
}

/// A Markdown table and a blank line, or nothing if it has no body.
fn table(heads: Vec<String>, body: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: &[String]| format!("| {} |\n", cells.join(" | "));
    let body: String = body.map(|cells| line(&cells)).collect();
    if body.is_empty() { body } else { format!("{}{}|\n{body}\n", line(&heads), "|---".repeat(heads.len())) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::figure::Usage;

    fn rate(requests: u64, broker_cpu: f64, generator_cpu_seconds: f64) -> Figure {
        let broker_cpu_seconds = Some(broker_cpu);
        let usage = Usage { seconds: 1.0, requests, broker_cpu_seconds, generator_cpu_seconds, rss_mb: None };
        Figure::request_rate("work", usage).target(Target::TimesKafka(2.0))
    }

    #[test]
    fn a_rate_is_met_by_ratio_floor_or_cpu() {
        let kafka = rate(100, 1.0, 0.5);
        let judge = |figure, floor| verdict(&figure, Some(&kafka), floor).unwrap();
        assert_eq!(judge(rate(200, 1.0, 0.5), None), Verdict::Met);
        assert_eq!(judge(rate(160, 1.0, 0.5), Some(199.0)), Verdict::MetAtFloor);
        assert_eq!(judge(rate(160, 1.0, 0.5), Some(201.0)), Verdict::Missed);
        assert_eq!(judge(rate(160, 0.7, 1.0), None), Verdict::MetByCpu);
        assert_eq!(judge(rate(160, 0.9, 1.0), None), Verdict::Missed);
        assert_eq!(judge(rate(160, 0.7, 0.8), None), Verdict::Missed, "the generator had room");
        assert_eq!(verdict(&rate(160, 1.0, 0.5), None, Some(1000.0)), None);
    }

    #[test]
    fn a_time_is_better_when_it_is_shorter() {
        let time = |ms, target| Figure::new("work", ms, Unit::Milliseconds).target(target);
        let kafka = time(10.0, Target::TimesKafka(2.0));
        let judge = |ms, target| verdict(&time(ms, target), Some(&kafka), None).unwrap();
        assert_eq!(judge(5.0, Target::TimesKafka(2.0)), Verdict::Met);
        assert_eq!(judge(20.0, Target::TimesKafka(2.0)), Verdict::Missed);
        assert_eq!(judge(3.0, Target::AtMost(3.0)), Verdict::Met);
        assert_eq!(judge(4.0, Target::AtMost(3.0)), Verdict::Missed);
    }
}
