//! Aligned columns for a terminal.

use std::io::{self, Write};

use anstream::adapter::strip_str;
use unicode_width::UnicodeWidthStr;

/// Lines of text.
pub type Cell = Vec<String>;

pub fn row(label: &str, texts: impl IntoIterator<Item = String>) -> Vec<Cell> {
    std::iter::once(label.to_owned()).chain(texts).map(|text| vec![text]).collect()
}

/// Colours take no room.
fn shown_width(text: &str) -> usize {
    strip_str(text).map(UnicodeWidthStr::width).sum()
}

/// The first row has every column.
pub fn write_rows(out: &mut impl Write, rows: &[Vec<Cell>]) -> io::Result<()> {
    let widest =
        |column| rows.iter().filter_map(|row| row.get(column)).flatten().map(|line: &String| shown_width(line)).max();
    let widths: Vec<_> = (0..rows[0].len()).map(|column: usize| widest(column).unwrap_or(0)).collect();
    for row in rows {
        for depth in 0..row.iter().map(Vec::len).max().unwrap_or(0) {
            let mut line = String::new();
            for (cell, width) in row.iter().zip(&widths) {
                let text = cell.get(depth).map_or("", String::as_str);
                line += text;
                line.extend(std::iter::repeat_n(' ', width - shown_width(text) + 3));
            }
            writeln!(out, "{}", line.trim_end())?;
        }
    }
    Ok(())
}
