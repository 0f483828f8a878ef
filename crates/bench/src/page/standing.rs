//! Where the subject falls short: of its targets, and of a clear lead over each rival.

use crate::figure::Unit;
use crate::report::tables::{self, cell, shown, table};
use crate::report::{Line, Report};

/// Runs differ by about a tenth, so ratios within that are level.
const LEVEL: std::ops::Range<f64> = 0.9..1.1;
/// A row with more lines to list than this gets one for them all.
const LINES_OF_A_ROW: usize = 4;

pub fn tally(report: &Report) -> String {
    let verdicts = Vec::from_iter(report.lines.iter().filter_map(Line::verdict));
    format!("{} of {}", verdicts.iter().filter(|verdict| verdict.is_met()).count(), verdicts.len())
}

pub fn missed(report: &Report) -> String {
    let missed =
        Vec::from_iter(report.lines.iter().filter(|line| line.verdict().is_some_and(|verdict| !verdict.is_met())));
    let (many, few): (Vec<_>, Vec<_>) =
        missed.chunk_by(|one, other| one.row == other.row).partition(|lines| lines.len() > LINES_OF_A_ROW);
    let cells = |line: &&Line| [vec![cell("Row", format!("`{}`", line.row))], tables::judged(report, line)].concat();
    let count = |lines: &&[&Line]| format!("- `{}` has {} of them, in its table below.\n", lines[0].row, lines.len());
    table(few.concat().iter().map(cells)) + &many.iter().map(count).collect::<String>() + &report.failure_list()
}

pub fn level_or_behind(report: &Report, rival: &str) -> String {
    let compared = Vec::from_iter(report.lines.iter().filter_map(|line| Some((line, line.ratio_to(rival)?))));
    let close = Vec::from_iter(compared.iter().copied().filter(|(_, ratio)| *ratio < LEVEL.end));
    if close.is_empty() {
        return format!("{} is ahead in all {} comparisons with {rival}.", report.subject, compared.len());
    }
    let mut body = Vec::new();
    let mut list = |line: &Line, work, [ours, theirs]: [Option<String>; 2], ratio: String, worst: f64| {
        body.push(vec![
            cell("Row", format!("`{}`", line.row)),
            cell("Work", Some(work)),
            cell(&report.subject, ours),
            cell(rival, theirs),
            cell("Ratio", ratio),
            cell("Standing", if worst < LEVEL.start { "**behind**" } else { "level" }.to_owned()),
        ])
    };
    for lines in close.chunk_by(|(one, _), (other, _)| one.row == other.row) {
        if lines.len() > LINES_OF_A_ROW {
            let (first, ratios) = (lines[0].0, lines.iter().map(|(_, ratio)| *ratio));
            let (worst, best) = (ratios.clone().fold(f64::MAX, f64::min), ratios.fold(0.0, f64::max));
            let work = format!("{} of its {} figures", lines.len(), report.lines_of(&[first.row]).len());
            list(
                first,
                work,
                [None, None],
                format!("{} to {}", Unit::Times.show(worst), Unit::Times.show(best)),
                worst,
            );
        } else {
            for &(line, ratio) in lines {
                let figures = [&line.figure, &line.rivals[rival]].map(|figure| Some(shown(figure)));
                list(line, line.title(), figures, Unit::Times.show(ratio), ratio);
            }
        }
    }
    table(body)
}
