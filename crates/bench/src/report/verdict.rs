//! Whether a figure meets its target.

use std::fmt;

use crate::figure::{Figure, Target};

/// A target is also met at this share of the floor.
const SHARE_OF_FLOOR: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Met,
    MetByCpu,
    MetAtFloor,
    Missed,
    /// It cannot be told without Kafka's figure.
    Open,
}

impl Verdict {
    pub fn of(figure: &Figure, kafka: Option<&Figure>) -> Option<Self> {
        let within = |is_within| if is_within { Self::Met } else { Self::Missed };
        Some(match figure.target? {
            Target::AtMost(most) => within(figure.value <= most),
            Target::AtLeast(least) => within(figure.value >= least),
            Target::TimesKafka(times) => Self::of_ratio(figure, kafka, times),
        })
    }

    fn of_ratio(figure: &Figure, kafka: Option<&Figure>, times: f64) -> Self {
        // Only where the load is flat out does a full core mean that the generator held the broker back.
        let cpu_ratio = || {
            let ours = figure.usage.filter(|usage| figure.unit.is_rate() && usage.generator_was_limit())?;
            Some(kafka?.usage?.cpu_us_per_request()? / ours.cpu_us_per_request()?)
        };
        if kafka.is_some_and(|kafka| figure.unit.advantage(figure.value, kafka.value) >= times) {
            Self::Met
        } else if figure.floor_value.is_some_and(|floor| figure.unit.advantage(figure.value, floor) >= SHARE_OF_FLOOR) {
            Self::MetAtFloor
        } else if cpu_ratio().is_some_and(|ratio| ratio >= times) {
            Self::MetByCpu
        } else if kafka.is_some() {
            Self::Missed
        } else {
            Self::Open
        }
    }

    pub fn is_met(self) -> bool {
        !matches!(self, Self::Missed | Self::Open)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Met => "met",
            Self::MetByCpu => "met, by CPU",
            Self::MetAtFloor => "met, at the floor",
            Self::Missed => "**missed**",
            Self::Open => "not run on Kafka",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::figure::{Unit, Usage};

    fn rate(requests: u64, broker_cpu: f64, generator_cpu_seconds: f64) -> Figure {
        let broker_cpu_seconds = Some(broker_cpu);
        let usage = Usage { seconds: 1.0, requests, broker_cpu_seconds, generator_cpu_seconds, rss_mb: None };
        Figure::request_rate("work", usage).target(Target::TimesKafka(2.0))
    }

    #[test]
    fn a_rate_is_met_by_ratio_floor_or_cpu() {
        let kafka = rate(100, 1.0, 0.5);
        let judge = |figure, floor_value| Verdict::of(&Figure { floor_value, ..figure }, Some(&kafka)).unwrap();
        assert_eq!(judge(rate(200, 1.0, 0.5), None), Verdict::Met);
        assert_eq!(judge(rate(160, 1.0, 0.5), Some(199.0)), Verdict::MetAtFloor);
        assert_eq!(judge(rate(160, 1.0, 0.5), Some(201.0)), Verdict::Missed);
        assert_eq!(judge(rate(160, 0.7, 1.0), None), Verdict::MetByCpu);
        assert_eq!(judge(rate(160, 0.9, 1.0), None), Verdict::Missed);
        assert_eq!(judge(rate(160, 0.7, 0.8), None), Verdict::Missed, "the generator had room");
        assert_eq!(Verdict::of(&rate(160, 1.0, 0.5), None), Some(Verdict::Open));
    }

    #[test]
    fn a_time_is_better_when_it_is_shorter() {
        let time = |ms, target| Figure::new("work", ms, Unit::Milliseconds).target(target);
        let kafka = time(10.0, Target::TimesKafka(2.0));
        let judge = |ms, target| Verdict::of(&time(ms, target), Some(&kafka)).unwrap();
        assert_eq!(judge(5.0, Target::TimesKafka(2.0)), Verdict::Met);
        assert_eq!(judge(20.0, Target::TimesKafka(2.0)), Verdict::Missed);
        assert_eq!(judge(3.0, Target::AtMost(3.0)), Verdict::Met);
        assert_eq!(judge(4.0, Target::AtMost(3.0)), Verdict::Missed);
        assert_eq!(judge(4.0, Target::AtLeast(5.0)), Verdict::Missed);
    }
}
