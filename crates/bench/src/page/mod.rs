//! Writes `docs/benchmarks.md` and its charts from the results and the template, and from nothing else.

mod charts;
mod standing;
mod svg;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use clap::ValueEnum;

use crate::options::Mode;
use crate::report::{Report, tables};
use crate::results::{Measurement, Results};
use crate::rows::Row;

const TEMPLATE: &str = "crates/bench/page.md.in";
const RESULTS: &str = "docs/benchmarks/results.json";
const PAGE: &str = "docs/benchmarks.md";
const NOTICE: &str = "<!-- Written by `crates/bench/run --render`. Its text is in crates/bench/page.md.in. -->\n\n";
const SUBJECT: &str = "Kohort";

/// Adds `new` to the repository's results, and writes the page again.
pub fn update(repository: &Path, new: &[Measurement]) -> Result<()> {
    // Runs side by side take turns here.
    let lock = File::open(repository.join("docs/benchmarks")).context("this is not the root of Kohort's repository")?;
    lock.lock()?;
    let path = repository.join(RESULTS);
    let mut results = if path.exists() { Results::read(&path)? } else { Results::default() };
    results.merge(new);
    fs::write(path.with_extension("new"), results.json()?)?;
    fs::rename(path.with_extension("new"), path)?;
    for (path, text) in render(&fs::read_to_string(repository.join(TEMPLATE))?, &results)? {
        fs::write(repository.join(path), text)?;
    }
    Ok(())
}

/// The text of the page and of each chart, by its path in the repository.
fn render(template: &str, results: &Results) -> Result<BTreeMap<String, String>> {
    let mut page =
        Page { results, report: Report::new(results, SUBJECT), tabled: BTreeSet::new(), files: BTreeMap::new() };
    // What comes before the title is for those who edit the template.
    let mut pieces = template[template.find("# ").context("the template has no title")?..].split("{{");
    let mut text = NOTICE.to_owned() + pieces.next().unwrap_or_default();
    for piece in pieces {
        let (field, rest) = piece.split_once("}}").context("the template has a {{ with no }}")?;
        let filling = page.fill(field).with_context(|| format!("cannot fill {{{{{field}}}}} in {TEMPLATE}"))?;
        text += filling.trim_end();
        text += if filling.is_empty() { rest.trim_start() } else { rest };
    }
    page.files.insert(PAGE.to_owned(), text);
    Ok(page.files)
}

struct Page<'a> {
    results: &'a Results,
    report: Report,
    /// The rows that the tables so far have shown.
    tabled: BTreeSet<Row>,
    files: BTreeMap<String, String>,
}

impl Page<'_> {
    fn fill(&mut self, field: &str) -> Result<String> {
        let report = &self.report;
        Ok(match Vec::from_iter(field.split_whitespace())[..] {
            ["machine"] => self.machines(),
            ["tally"] => standing::tally(report),
            ["missed"] => standing::missed(report),
            ["behind", rival] => standing::level_or_behind(report, rival),
            ["figure", row, mode, broker] => {
                let key = (named::<Row>(row)?, named::<Mode>(mode)?, broker);
                let found = self.results.all().iter().find(|kept| (kept.row, kept.mode, kept.broker.as_str()) == key);
                found.and_then(|found| found.figures.as_ref()?.first()).map_or("no figure".to_owned(), tables::shown)
            }
            ["table", "rest"] => {
                let rows = BTreeSet::from_iter(report.lines.iter().map(|line| line.row));
                let section = |&row| format!("### `{row}`\n\n{}", tables::by_mode(report, &report.lines_of(&[row])));
                rows.difference(&self.tabled).map(section).collect()
            }
            ["table", ref names @ ..] => {
                let rows = rows(names)?;
                self.tabled.extend(&rows);
                let absent = rows.iter().filter(|&&row| report.lines_of(&[row]).is_empty());
                let absent: String = absent.map(|row| format!("`{row}` has no figures.\n")).collect();
                tables::by_mode(report, &report.lines_of(&rows)) + &absent
            }
            ["ratios", name, ref names @ ..] => self.image(name, charts::ratios(&report.lines_of(&rows(names)?))),
            ["bars", row] => self.image(row, charts::bars(self.results, named(row)?)),
            ["series"] => self.image("series", charts::series(&report.lines)),
            _ => bail!("there is no such field"),
        })
    }

    /// Nothing, if the chart has no figures.
    fn image(&mut self, name: &str, chart: Option<svg::Svg>) -> String {
        let Some(chart) = chart else { return String::new() };
        let link = format!("![{}](benchmarks/{name}.svg)", chart.title);
        self.files.insert(format!("docs/benchmarks/{name}.svg"), chart.finish());
        link
    }

    fn machines(&self) -> String {
        let mut machines = BTreeMap::<&str, BTreeSet<Row>>::new();
        self.results.all().iter().for_each(|kept| _ = machines.entry(&kept.machine).or_default().insert(kept.row));
        let mut machines = Vec::from_iter(machines);
        machines.sort_by_key(|(_, rows)| std::cmp::Reverse(rows.len()));
        let describe = |(place, (machine, rows)): (usize, (&str, BTreeSet<Row>))| match place {
            0 => machine.to_owned(),
            _ => format!("{}on {machine}", rows.iter().map(|row| format!("`{row}` ")).collect::<String>()),
        };
        Vec::from_iter(machines.into_iter().enumerate().map(describe)).join("; ")
    }
}

fn named<T: ValueEnum>(name: &str) -> Result<T> {
    T::from_str(name, false).map_err(|error| anyhow!(error))
}

fn rows(names: &[&str]) -> Result<Vec<Row>> {
    names.iter().map(|name| named(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::figure::{Figure, Target, Unit};

    #[test]
    fn the_committed_page_is_what_the_committed_results_give() {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let read = |path: &str| fs::read_to_string(repository.join(path)).unwrap();
        for (path, text) in render(&read(TEMPLATE), &Results::read(&repository.join(RESULTS)).unwrap()).unwrap() {
            assert!(read(&path).lines().eq(text.lines()), "{path} is out of date: run crates/bench/run --render");
        }
    }

    #[test]
    fn misses_failures_and_rows_that_no_table_names_all_show() {
        let measured = |row, broker: &str, value: Option<f64>| {
            let figure = |value| Figure::new("a < b", value, Unit::PerSecond).target(Target::TimesKafka(2.0));
            let figures = value.map(|value| vec![figure(value).series(vec![(0.0, 0.0), (60.0, value)])]);
            Measurement { row, mode: Mode::Unsynced, broker: broker.into(), machine: "m".into(), figures }
        };
        let mut results = Results::default();
        results.merge(&[
            measured(Row::Fetch, "Kohort", Some(105.0)),
            measured(Row::Fetch, "Kafka", Some(100.0)),
            measured(Row::Fetch, "kfake", Some(210.0)),
            measured(Row::Start, "Kohort", None),
        ]);
        let template = "# T\n{{tally}}\n{{missed}}\n{{behind Kafka}}\n{{behind kfake}}\n{{table start}}\n{{table rest}}\n{{series}}";
        let files = render(template, &results).unwrap();
        for expected in [
            "0 of 1",
            "| 105/s | 100/s | 210/s | 1.05× | 2× | **missed** |",
            "**Failed:** `start`, unsynced, on Kohort",
            "| 105/s | 100/s | 1.05× | level |",
            "| 105/s | 210/s | 0.5× | **behind** |",
            "`start` has no figures",
            "### `fetch`",
        ] {
            assert!(files[PAGE].contains(expected), "{expected} is not in:\n{}", files[PAGE]);
        }
        assert!(files["docs/benchmarks/series.svg"].contains("a &lt; b"));
        assert!(render("# T\n{{table fetsh}}", &results).is_err());
    }
}
