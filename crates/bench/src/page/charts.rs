//! The page's three kinds of chart. Each is `None` if it has no figures to draw.

use super::SUBJECT;
use super::svg::{MARGIN, Svg, WIDTH, text_width};
use crate::figure::{Figure, Target, Unit, rounded};
use crate::options::Mode;
use crate::report::{KAFKA, Line, by_work};
use crate::results::Results;
use crate::rows::Row;

/// Room after the longest bar, for its figure.
const FIGURE_WIDTH: f64 = 96.0;
const GAP: f64 = 8.0;

/// A bar for each ratio to Kafka that has a target, and a mark at that target.
pub fn ratios(lines: &[&Line]) -> Option<Svg> {
    const BAR: f64 = 13.0;
    let measured = |line: &Line| match line.figure.target? {
        Target::TimesKafka(target) => Some((line.ratio_to(KAFKA).filter(|ratio| *ratio > 0.0)?, target)),
        _ => None,
    };
    let lines = Vec::from_iter(lines.iter().copied().filter(|line| measured(line).is_some()));
    let left = MARGIN + GAP + largest(lines.iter().map(|line| text_width(&line.figure.work)))?;
    let values = || lines.iter().filter_map(|line| measured(line)).flat_map(|(ratio, target)| [ratio, target]);
    let (low, high) = (values().fold(1.0, f64::min), values().fold(2.0, f64::max));
    let x = |ratio: f64| left + (WIDTH - FIGURE_WIDTH - left) * (ratio / low).ln() / (high / low).ln();
    let colour = |mode| if mode == Mode::Unsynced { "second" } else { "first" };

    let mut svg = Svg::new("Times better than Kafka, on a log scale");
    let modes = [Mode::Synced, Mode::Unsynced].into_iter().filter(|&mode| lines.iter().any(|line| line.mode == mode));
    let keys = modes.map(|mode| (colour(mode), BAR, mode.to_string())).chain([("mark", 2.0, "target".to_owned())]);
    for ((class, width, name), place) in keys.zip(0_u8..) {
        let x = left.max(WIDTH / 2.0) + 90.0 * f64::from(place);
        svg.rect(class, x, 18.0, width, BAR);
        svg.text("", x + width + 5.0, 24.0, &name);
    }
    let works = by_work(&lines);
    let height = lines.len() as f64 * (BAR + 1.0) + works.len() as f64 * GAP;
    for tick in [1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0].into_iter().filter(|tick| *tick <= high) {
        svg.text("middle", x(tick), svg.y, &Unit::Times.show(tick));
        svg.rect("grid", x(tick), svg.y + GAP, 1.0, height);
    }
    svg.y += BAR;
    for work in works {
        svg.text("end", left - GAP, svg.y + work.len() as f64 * (BAR + 1.0) / 2.0, &work[0].figure.work);
        for line in work {
            let (ratio, target) = measured(line)?;
            svg.rect(colour(line.mode), x(ratio.min(1.0)), svg.y, (x(ratio) - x(1.0)).abs(), BAR);
            svg.rect("mark", x(target) - 1.0, svg.y, 2.0, BAR);
            let (class, suffix) = if line.verdict()?.is_met() { ("", "") } else { ("missed", " missed") };
            svg.text(class, x(ratio.max(target)) + 5.0, svg.y + BAR / 2.0, &(Unit::Times.show(ratio) + suffix));
            svg.y += BAR + 1.0;
        }
        svg.y += GAP;
    }
    Some(svg)
}

/// A row's first figure on Kohort and on Kafka, in each mode.
pub fn bars(results: &Results, row: Row) -> Option<Svg> {
    const BAR: f64 = 22.0;
    const LEFT: f64 = 130.0;
    let kept = results.all().iter().filter(|kept| kept.row == row && [SUBJECT, KAFKA].contains(&kept.broker.as_str()));
    let mut bars = Vec::from_iter(kept.filter_map(|kept| Some((kept, kept.figures.as_ref()?.first()?))));
    bars.sort_by(|(_, one), (_, other)| other.value.total_cmp(&one.value));
    let (_, longest) = bars.first()?;
    let mut svg = Svg::new(&longest.work);
    for (kept, figure) in &bars {
        let width = (WIDTH - FIGURE_WIDTH - LEFT) * figure.value / longest.value;
        svg.text("end", LEFT - GAP, svg.y + BAR / 2.0, &format!("{}, {}", kept.broker, kept.mode));
        svg.rect(if kept.broker == SUBJECT { "first" } else { "rival" }, LEFT, svg.y, width.max(1.0), BAR);
        svg.text("", LEFT + width + GAP, svg.y + BAR / 2.0, &figure.unit.show(figure.value));
        svg.y += BAR + GAP;
    }
    Some(svg)
}

/// A panel for each figure that was watched over time. Both axes start at zero.
pub fn series(lines: &[Line]) -> Option<Svg> {
    const LEFT: f64 = 80.0;
    const PANEL_WIDTH: f64 = WIDTH - LEFT - MARGIN;
    const PANEL_HEIGHT: f64 = 90.0;
    let watched = Vec::from_iter(lines.iter().filter(|line| !line.figure.series.is_empty()));
    let mut svg = Svg::new(&format!("{SUBJECT} over time"));
    for line in &watched {
        let Figure { work, unit, series, .. } = &line.figure;
        let end = largest(series.iter().map(|point| point.0))?.max(1.0);
        let peak = largest(series.iter().map(|point| point.1))?.max(1.0);
        svg.text("", LEFT, svg.y, &format!("{}: {work}", line.row));
        let bottom = svg.y + MARGIN + PANEL_HEIGHT;
        for share in [0.0, 0.5, 1.0] {
            svg.rect("grid", LEFT, bottom - share * PANEL_HEIGHT, PANEL_WIDTH, 1.0);
            svg.text("end", LEFT - GAP, bottom - share * PANEL_HEIGHT, &unit.show(share * peak));
            let minutes = format!("{} min", rounded(share * end / 60.0));
            svg.text(if share < 1.0 { "middle" } else { "end" }, LEFT + share * PANEL_WIDTH, bottom + 12.0, &minutes);
        }
        svg.line(
            series.iter().map(|(at, value)| (LEFT + PANEL_WIDTH * at / end, bottom - PANEL_HEIGHT * value / peak)),
        );
        svg.y = bottom + 40.0;
    }
    svg.y -= MARGIN;
    (!watched.is_empty()).then_some(svg)
}

fn largest(values: impl Iterator<Item = f64>) -> Option<f64> {
    values.reduce(f64::max)
}
