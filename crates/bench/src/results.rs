//! What was measured, as `--json` prints it and the page's results file keeps it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::figure::Figure;
use crate::options::Mode;
use crate::rows::Row;

/// One row, in one mode, on one broker.
#[derive(Clone, Serialize, Deserialize)]
pub struct Measurement {
    pub row: Row,
    pub mode: Mode,
    pub broker: String,
    pub machine: String,
    /// `None` if the row failed. The error is not kept, since it may name the machine's paths.
    pub figures: Option<Vec<Figure>>,
}

/// In the order of rows, modes and brokers.
#[derive(Default)]
pub struct Results(Vec<Measurement>);

impl Results {
    pub fn read(path: &Path) -> Result<Self> {
        let parse = || anyhow::Ok(serde_json::from_slice::<Vec<Measurement>>(&fs::read(path)?)?);
        let mut results = Self::default();
        results.merge(&parse().with_context(|| format!("cannot read results from {}", path.display()))?);
        Ok(results)
    }

    pub fn all(&self) -> &[Measurement] {
        &self.0
    }

    /// Each replaces its broker's figures for that row and mode, and any from another machine, which give no ratio.
    pub fn merge(&mut self, measurements: &[Measurement]) {
        for new in measurements {
            let is_rival = |old: &Measurement| old.machine == new.machine && old.broker != new.broker;
            self.0.retain(|old| (old.row, old.mode) != (new.row, new.mode) || is_rival(old));
            self.0.push(new.clone());
        }
        self.0.sort_by_key(|measurement| (measurement.row, measurement.mode, measurement.broker.clone()));
    }

    /// A line for each measurement, so that a diff shows which ran.
    pub fn json(&self) -> Result<String> {
        let lines = self.0.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
        Ok(format!("[\n{}\n]\n", lines.join(",\n")))
    }
}

#[test]
fn a_measurement_replaces_only_its_own_kind_and_what_another_machine_gave() {
    let measured = |row, broker: &str, machine: &str| Measurement {
        row,
        mode: Mode::Synced,
        broker: broker.into(),
        machine: machine.into(),
        figures: None,
    };
    let mut results = Results::default();
    let mut after = |new: &[Measurement]| {
        results.merge(new);
        Vec::from_iter(results.all().iter().map(|kept| format!("{} {} {}", kept.row, kept.broker, kept.machine)))
    };
    after(&[measured(Row::Fetch, "b", "x"), measured(Row::Fetch, "a", "x"), measured(Row::Start, "a", "x")]);
    assert_eq!(after(&[measured(Row::Fetch, "a", "x")]), ["start a x", "fetch a x", "fetch b x"]);
    assert_eq!(after(&[measured(Row::Fetch, "a", "y")]), ["start a x", "fetch a y"]);
}
