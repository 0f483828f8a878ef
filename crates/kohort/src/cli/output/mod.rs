//! Writing for people and for scripts.

pub mod columns;

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anstyle::Style;
use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;

use self::columns::write_rows;
use super::flags::parse_seconds;
use super::remote::explain;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";
pub const BOLD: Style = Style::new().bold();

#[derive(clap::Args)]
pub struct Show {
    /// Print JSON, as the HTTP API gives it
    #[arg(long)]
    pub json: bool,
    /// Show it again every second, or as often as given, until interrupted
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    #[arg(value_parser = parse_seconds)]
    watch: Option<Duration>,
}

impl Show {
    /// Under `--watch`, only a failure of the first look ends it.
    pub async fn run<T: Serialize>(
        &self,
        look: impl AsyncFn() -> Result<T>,
        text: impl Fn(&T) -> String,
    ) -> Result<()> {
        let mut view = Ok(look().await?);
        loop {
            let is_redrawn = self.watch.is_some() && !self.json && io::stdout().is_terminal();
            if is_redrawn {
                write!(io::stdout(), "{CLEAR_SCREEN}{}\n\n", time(Timestamp::now().as_millisecond()))?;
            }
            match &view {
                Ok(view) if self.json => print_json(view)?,
                Ok(view) => print(&(text(view) + if self.watch.is_some() { "\n" } else { "" }))?,
                Err(error) => note(&format!("error: {}", explain(error))),
            }
            let Some(interval) = self.watch else { return Ok(()) };
            tokio::time::sleep(interval).await;
            view = look().await;
        }
    }
}

/// Colours go only to a terminal, and not under `NO_COLOR`.
pub fn print(text: &str) -> Result<()> {
    let mut out = anstream::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).context("cannot write the output")
}

pub fn say(line: &str) -> Result<()> {
    print(&(escape(line) + "\n"))
}

/// On stderr, where a failure has nowhere left to be reported.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub fn print_json(view: &impl Serialize) -> Result<()> {
    say(&serde_json::to_string(view)?)
}

/// A reader such as `head` has seen all that it wants.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Spells out what would act on a terminal, begin a line, or turn the text around. The escapes are JSON's, so JSON
/// keeps its meaning.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '\n' | '\r' | '\t' => escaped.extend(letter.escape_default()),
            '\0'..='\x1f' | '\x7f'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                _ = write!(escaped, "\\u{:04x}", u32::from(letter))
            }
            _ => escaped.push(letter),
        }
    }
    escaped
}

/// A record's bytes as text. Tabs stay, and what is not UTF-8 shows as `\xNN`.
pub fn escape_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    if bytes.iter().all(|byte| (b' '..=b'~').contains(byte)) {
        return out.extend_from_slice(bytes);
    }
    for chunk in bytes.utf8_chunks() {
        out.extend(chunk.valid().split('\t').map(escape).collect::<Vec<_>>().join("\t").bytes());
        out.extend(chunk.invalid().escape_ascii());
    }
}

/// Text that is safe to print.
pub struct Cell(String);

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self(escape(text.as_ref()))
    }
}

impl Cell {
    pub fn of(value: impl ToString) -> Self {
        value.to_string().into()
    }

    /// A dash for what is not known.
    pub fn or_dash(value: Option<impl ToString>) -> Self {
        value.map_or("-".into(), Self::of)
    }

    pub fn styled(self, style: Style) -> Self {
        Self(format!("{style}{}{style:#}", self.0))
    }
}

impl std::fmt::Display for Cell {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [Cell; N]>) -> String {
    let headings = headings.map(|heading| Cell::from(heading).styled(BOLD));
    let rows: Vec<_> = std::iter::once(headings).chain(rows).map(|row| row.map(|cell| vec![cell.0]).into()).collect();
    let mut bytes = Vec::new();
    write_rows(&mut bytes, &rows).expect("writing to memory cannot fail");
    String::from_utf8_lossy(&bytes).into_owned()
}

pub fn commas<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

/// In UTC, as the broker's log has it.
pub fn time(at_ms: i64) -> String {
    Timestamp::from_millisecond(at_ms).map_or(at_ms.to_string(), |time| format!("{time:.3}"))
}

#[test]
fn what_acts_on_a_terminal_is_spelled_out_and_json_keeps_its_meaning() {
    let text = "é\\ \"👩‍💻\"\n\x1b[2J\u{9b}\u{202e}";
    assert_eq!(escape(text), "é\\ \"👩‍💻\"\\n\\u001b[2J\\u009b\\u202e");
    assert_eq!(serde_json::from_str::<String>(&escape(&serde_json::to_string(text).unwrap())).unwrap(), text);
    let mut out = Vec::new();
    escape_bytes(b"a\tb\r\xff\x07", &mut out);
    assert_eq!(out, b"a\tb\\r\\xff\\u0007");
}
