//! The plans as tables, with a row for each member and a column for each assignor.

use std::io::{self, Write};

use kohort_groups::assignors::Partition;
use kohort_groups::diagnosis::words::count;

use super::group::{Group, Role};
use super::plan::{Plan, Shares, by_topic};
use crate::cli::output::columns::{Cell, row, write_rows};

/// A list of partitions wraps at this width, so that three fit in 120 columns.
const LIST_COLUMNS: usize = 26;
/// What a table shows without `--full`: its first and last members, and the start of each list.
const MAX_MEMBERS: usize = 20;
const MAX_LIST_LINES: usize = 3;
/// A heading counts the members that join or leave when they are too many to name.
const MAX_NAMED: usize = 3;

struct Tables<'a> {
    group: &'a Group,
    is_full: bool,
    has_cut: bool,
}

pub fn write(out: &mut impl Write, group: &Group, plans: &[Plan], is_full: bool) -> io::Result<()> {
    let mut tables = Tables { group, is_full, has_cut: false };
    tables.write_first(out, plans)?;
    let changes: Vec<_> = plans.iter().filter_map(|plan| Some((&plan.before, plan.after.as_ref()?))).collect();
    if !changes.is_empty() {
        tables.write_change(out, plans, &changes)?;
    }
    if tables.has_cut {
        writeln!(out, "\n--full or --json shows what \"...\" leaves out.")?;
    }
    Ok(())
}

impl Tables<'_> {
    fn write_first(&mut self, out: &mut impl Write, plans: &[Plan]) -> io::Result<()> {
        let group = self.group;
        let members: Vec<_> = (0..group.members.len()).filter(|&at| group.members[at].role != Role::Joins).collect();
        let (partitions, topics) = (count(group.partition_count(), "partition"), count(group.topics.len(), "topic"));
        writeln!(out, "{partitions} of {topics} over {}\n", count(members.len(), "member"))?;
        let states: Vec<_> = plans.iter().map(|plan| &plan.before).collect();
        let mut rows = vec![header(plans)];
        rows.extend(self.member_rows(&members, &states, |at, member| vec![("", states[at].of(member).to_vec())]));
        rows.extend(self.totals(&states));
        write_rows(out, &rows)
    }

    fn write_change(&mut self, out: &mut impl Write, plans: &[Plan], changes: &[(&Shares, &Shares)]) -> io::Result<()> {
        let group = self.group;
        let events =
            [(Role::Joins, "join"), (Role::Leaves, "leave")].into_iter().filter_map(|(role, verb)| {
                match &group.names(role)[..] {
                    [] => None,
                    [name] => Some(format!("{} {verb}s", name.escape_debug())),
                    names if names.len() > MAX_NAMED => Some(format!("{} members {verb}", names.len())),
                    names => Some(format!("{} {verb}", names.join(", ").escape_debug())),
                }
            });
        writeln!(out, "\nAfter {} (+ gained, - lost)\n", events.collect::<Vec<_>>().join(" and "))?;
        let states: Vec<_> = changes.iter().map(|(_, after)| *after).collect();
        let members: Vec<_> = (0..group.members.len()).collect();
        let mut rows = vec![header(plans)];
        rows.extend(self.member_rows(&members, &states, |at, member| {
            let (before, after) = changes[at];
            vec![("+", after.beyond(before, member)), ("-", before.beyond(after, member))]
        }));
        rows.extend(self.totals(&states));
        rows.push(row("MOVED", changes.iter().map(|(before, after)| after.moved_since(before).to_string())));
        write_rows(out, &rows)
    }

    /// Each cell has the size of the member's share, then the `lists` for that column and member, each under its sign.
    fn member_rows(
        &mut self,
        members: &[usize],
        states: &[&Shares],
        lists: impl Fn(usize, usize) -> Vec<(&'static str, Vec<Partition>)>,
    ) -> Vec<Vec<Cell>> {
        let digits: Vec<_> = states.iter().map(|shares| shares.extremes().1.to_string().len()).collect();
        let (mut rows, mut skipped, mut singled_out) = (Vec::new(), 0, 0);
        for (position, &member) in members.iter().enumerate() {
            let is_near_an_end = position < MAX_MEMBERS / 2 || members.len() - position <= MAX_MEMBERS / 2;
            // Those that come or go are what the reader asked about.
            let is_news = self.group.members[member].role != Role::Stays && singled_out < MAX_MEMBERS;
            if !(self.is_full || is_near_an_end || is_news) {
                (skipped, self.has_cut) = (skipped + 1, true);
                continue;
            }
            singled_out += usize::from(is_news);
            if skipped > 0 {
                rows.push(row(&format!("... {} more", std::mem::take(&mut skipped)), []));
            }
            let mut cells = row(&self.group.members[member].name.escape_debug().to_string(), []);
            for (at, (shares, &digits)) in states.iter().zip(&digits).enumerate() {
                let mut size = shares.of(member).len().to_string();
                let lines = self.describe(&lists(at, member)).into_iter();
                cells.push(lines.map(|line| format!("{:>digits$}  {line}", std::mem::take(&mut size))).collect());
            }
            rows.push(cells);
        }
        rows
    }

    /// Such as `+a:0-3,7 -b:2`, wrapped. There is always a line, if only an empty one.
    fn describe(&mut self, lists: &[(&str, Vec<Partition>)]) -> Cell {
        let group = self.group;
        let words = lists.iter().flat_map(|(sign, partitions)| {
            by_topic(group, partitions).flat_map(move |(topic, slice)| {
                let runs = slice.chunk_by(|one, next| one.index + 1 == next.index);
                runs.map(move |run| {
                    let (first, last) = (run[0], run[run.len() - 1]);
                    let start = if first == slice[0] { format!(" {sign}{topic}:") } else { String::new() };
                    let end = if first == last { String::new() } else { format!("-{}", last.index) };
                    format!("{start}{}{end}{}", first.index, if slice.last() == Some(&last) { "" } else { "," })
                })
            })
        });
        let (mut lines, mut line) = (Vec::new(), String::new());
        for word in words {
            if !line.is_empty() && line.len() + word.len() > LIST_COLUMNS {
                if !self.is_full && lines.len() + 1 == MAX_LIST_LINES {
                    line += " ...";
                    self.has_cut = true;
                    break;
                }
                lines.push(std::mem::take(&mut line));
            }
            line += if line.is_empty() { word.trim_start() } else { &word };
        }
        lines.push(line);
        lines
    }

    fn totals(&self, states: &[&Shares]) -> Vec<Vec<Cell>> {
        let extremes = states.iter().map(|shares| shares.extremes());
        let spreads = extremes.map(|(smallest, largest)| format!("{} ({smallest} to {largest})", largest - smallest));
        let mut rows = vec![row("UNEVENNESS", spreads)];
        let unassigned = states.iter().map(|shares| self.group.partition_count() - shares.assigned());
        if unassigned.clone().any(|partitions| partitions > 0) {
            rows.push(row("UNASSIGNED", unassigned.map(|partitions| partitions.to_string())));
        }
        rows
    }
}

fn header(plans: &[Plan]) -> Vec<Cell> {
    row("MEMBER", plans.iter().map(|plan| plan.assignor.to_owned()))
}
