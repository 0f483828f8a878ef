//! Lines as Markdown tables.

use super::{KAFKA, Line, Report, by_work};
use crate::figure::{Figure, Target, Unit};

/// A column's head, and what one line of the table has under it.
pub type Cell = (String, Option<String>);

pub fn cell(head: &str, text: impl Into<Option<String>>) -> Cell {
    (head.to_owned(), text.into())
}

/// A table and a blank line, without the columns that are empty. Nothing if it has no body.
pub fn table(body: impl IntoIterator<Item = Vec<Cell>>) -> String {
    let body = Vec::from_iter(body);
    let Some(first) = body.first() else { return String::new() };
    let columns = Vec::from_iter((0..first.len()).filter(|&at| body.iter().any(|cells| cells[at].1.is_some())));
    let line = |text: &dyn Fn(usize) -> String| {
        format!("| {} |\n", Vec::from_iter(columns.iter().map(|&at| text(at).replace('|', "\\|"))).join(" | "))
    };
    let lines: String = body.iter().map(|cells| line(&|at| cells[at].1.clone().unwrap_or_default())).collect();
    format!("{}{}|\n{lines}\n", line(&|at| first[at].0.clone()), "|---".repeat(columns.len()))
}

/// Work that ran in both modes has them side by side, and the rest follows in a table of its own.
pub fn by_mode(report: &Report, lines: &[&Line]) -> String {
    let (paired, single): (Vec<_>, Vec<_>) = by_work(lines).into_iter().partition(|work| work.len() == 2);
    let body = paired.iter().map(|work| {
        let mut cells = vec![cell("Work", work[0].figure.work.clone())];
        for line in work {
            let mut figures = figures(report, line, |figure| Some(shown(figure)));
            figures[0].0 = format!("{:?}: {}", line.mode, report.subject);
            cells.extend(figures);
            let target = target(line).zip(line.verdict()).map(|(target, verdict)| format!("({target}) {verdict}"));
            let words = Vec::from_iter([ratio(line), target].into_iter().flatten());
            cells.push(cell("Ratio (target)", (!words.is_empty()).then(|| words.join(" "))));
        }
        cells
    });
    table(body) + &by_line(report, &single.concat())
}

pub fn by_line(report: &Report, lines: &[&Line]) -> String {
    table(lines.iter().map(|line| judged(report, line)))
}

pub fn judged(report: &Report, line: &Line) -> Vec<Cell> {
    let mut cells = vec![cell("Work", line.title())];
    cells.extend(figures(report, line, |figure| Some(shown(figure))));
    cells.extend([
        cell("Ratio", ratio(line)),
        cell("Target", target(line)),
        cell("Floor", line.figure.floor_value.map(|floor| line.figure.unit.show(floor))),
        cell("Verdict", line.verdict().map(|verdict| verdict.to_string())),
    ]);
    cells
}

pub fn costs(report: &Report, lines: &[&Line]) -> String {
    let cost = |figure: &Figure| {
        let usage = figure.usage?;
        let (cpu, rss) = (Unit::Microseconds.show(usage.cpu_us_per_request()?), Unit::Megabytes.show(usage.rss_mb?));
        Some(format!("{cpu}; {rss}; {:.0}%", 100.0 * usage.generator_cpu_seconds / usage.seconds))
    };
    let head = "Broker's CPU a request; its RSS; generator's share of a core";
    let metered = lines.iter().filter(|line| cost(&line.figure).is_some());
    table(metered.map(|line| [vec![cell(head, line.title())], figures(report, line, cost)].concat()))
}

/// A cell for each broker, the subject's first.
fn figures(report: &Report, line: &Line, show: impl Fn(&Figure) -> Option<String>) -> Vec<Cell> {
    let rivals = report.rivals.iter().map(|rival| cell(rival, line.rivals.get(rival).and_then(&show)));
    [cell(&report.subject, show(&line.figure))].into_iter().chain(rivals).collect()
}

pub fn shown(figure: &Figure) -> String {
    figure.unit.show(figure.value) + if figure.still_compiling { " †" } else { "" }
}

fn ratio(line: &Line) -> Option<String> {
    line.ratio_to(KAFKA).map(|ratio| Unit::Times.show(ratio))
}

fn target(line: &Line) -> Option<String> {
    Some(match line.figure.target? {
        Target::TimesKafka(times) => Unit::Times.show(times),
        Target::AtMost(most) => format!("≤ {}", line.figure.unit.show(most)),
        Target::AtLeast(least) => format!("≥ {}", line.figure.unit.show(least)),
    })
}
