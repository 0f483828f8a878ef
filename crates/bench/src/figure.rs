//! One measurement of one broker, and what it is held to.

use serde::{Deserialize, Serialize};

use crate::floors::Floor;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Figure {
    /// As the reader sees it. Brokers' figures are paired by it.
    pub work: String,
    pub value: f64,
    pub unit: Unit,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    #[serde(skip)]
    pub floor: Option<Floor>,
    /// What `floor` came to in the same run, in `unit`.
    #[serde(rename = "floor", skip_serializing_if = "Option::is_none")]
    pub floor_value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Whether the warm-up ran out before a JVM's compilers went quiet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub still_compiling: bool,
    /// Seconds since the row began, each with a value in `unit`. The page draws them as a line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub series: Vec<(f64, f64)>,
}

impl Figure {
    pub fn new(work: impl Into<String>, value: f64, unit: Unit) -> Self {
        let (work, series) = (work.into(), Vec::new());
        Self {
            work,
            value,
            unit,
            target: None,
            floor: None,
            floor_value: None,
            usage: None,
            still_compiling: false,
            series,
        }
    }

    pub fn request_rate(work: impl Into<String>, usage: Usage) -> Self {
        Self::new(work, usage.requests as f64 / usage.seconds, Unit::PerSecond).usage(usage)
    }

    pub fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }

    pub fn floor(self, floor: Floor) -> Self {
        Self { floor: Some(floor), ..self }
    }

    pub fn usage(self, usage: Usage) -> Self {
        Self { usage: Some(usage), ..self }
    }

    pub fn series(self, series: Vec<(f64, f64)>) -> Self {
        Self { series, ..self }
    }

    pub fn or_better(self, other: Self) -> Self {
        if self.unit.advantage(other.value, self.value) > 1.0 { other } else { self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    TimesKafka(f64),
    AtMost(f64),
    AtLeast(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    PerSecond,
    MegabytesPerSecond,
    Milliseconds,
    Microseconds,
    Megabytes,
    PercentOfCore,
    Percent,
    /// One figure over another, such as the cost of ten times the work.
    Times,
    Count,
}

impl Unit {
    pub fn is_rate(self) -> bool {
        matches!(self, Self::PerSecond | Self::MegabytesPerSecond)
    }

    /// How many times better `value` is than `other`.
    pub fn advantage(self, value: f64, other: f64) -> f64 {
        if self.is_rate() { value / other } else { other / value }
    }

    pub fn show(self, value: f64) -> String {
        let suffix = match self {
            Self::PerSecond => "/s",
            Self::MegabytesPerSecond => " MB/s",
            Self::Milliseconds => " ms",
            Self::Microseconds => " µs",
            Self::Megabytes => " MB",
            Self::PercentOfCore => "% of a core",
            Self::Percent => "%",
            Self::Times => "×",
            Self::Count => "",
        };
        rounded(value) + suffix
    }
}

/// What one run cost.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub requests: u64,
    pub broker_cpu_seconds: Option<f64>,
    pub generator_cpu_seconds: f64,
    pub rss_mb: Option<f64>,
}

impl Usage {
    pub fn cpu_us_per_request(&self) -> Option<f64> {
        Some(self.broker_cpu_seconds? * 1e6 / self.requests as f64)
    }

    /// Whether the generator's core was full while the broker's was not.
    pub fn generator_was_limit(&self) -> bool {
        let broker_had_room = self.broker_cpu_seconds.is_some_and(|cpu| cpu < self.generator_cpu_seconds);
        broker_had_room && self.generator_cpu_seconds >= 0.9 * self.seconds
    }
}

/// Three significant digits at most, with commas between thousands.
pub fn rounded(value: f64) -> String {
    let short: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    if short < 1000.0 || !short.is_finite() { short.to_string() } else { commas(short as usize) }
}

pub fn commas(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", commas(count / 1000), count % 1000) }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn elapsed_ms(since: std::time::Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

#[test]
fn numbers_keep_three_digits() {
    let shown = [0.0, 0.012345, 1.4, 99.96, 999.9, 1_004_999.0, 62_449.0].map(rounded);
    assert_eq!(shown, ["0", "0.0123", "1.4", "100", "1,000", "1,000,000", "62,400"]);
}
