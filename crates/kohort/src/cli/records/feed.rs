//! From the lines of stdin to a producer.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use kohort_client::{Producer, Record};
use kohort_groups::diagnosis::words::count;
use tokio::sync::mpsc;

/// What is read at a time is sent at a time, so a line that is typed goes at once and a file goes in batches.
const READ_BYTES: usize = 1 << 20;
/// How many reads may wait while one is being sent. A pipe gives only 64 KiB to each.
const QUEUED_READS: usize = 16;
/// A broker's default limit on a request.
const MAX_LINE_BYTES: usize = 100 << 20;

/// Returns how many records were written. All before a line that `parse` refuses are, and none after it.
pub async fn lines(
    producer: &mut Producer,
    parse: impl Fn(Bytes) -> Result<Record> + Send + 'static,
    prompt: impl Fn(),
) -> Result<usize> {
    let (sender, mut receiver) = mpsc::channel(QUEUED_READS);
    let reading = tokio::task::spawn_blocking(move || {
        let mut pending = Vec::new();
        let outcome = read(parse, &mut pending, |records| sender.blocking_send(records).is_ok());
        if !pending.is_empty() {
            _ = sender.blocking_send(pending);
        }
        outcome
    });
    let (mut written, mut reads) = (0, Vec::new());
    prompt();
    while receiver.recv_many(&mut reads, QUEUED_READS).await > 0 {
        let records: Vec<_> = reads.drain(..).flatten().collect();
        let (first, last) = (written + 1, written + records.len());
        producer.send(records).await.with_context(|| match first == last {
            true => format!("line {first} was not acknowledged"),
            false => format!("not all of lines {first} to {last} were acknowledged"),
        })?;
        written = last;
        prompt();
    }
    reading
        .await?
        .with_context(|| format!("stopped at line {}, having written {}", written + 1, count(written, "record")))?;
    Ok(written)
}

fn read(
    parse: impl Fn(Bytes) -> Result<Record>,
    pending: &mut Vec<Record>,
    send: impl Fn(Vec<Record>) -> bool,
) -> Result<()> {
    let (mut input, mut line) = (BufReader::with_capacity(READ_BYTES, std::io::stdin().lock()), Vec::new());
    let mut is_first = true;
    while (&mut input).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)? > 0 {
        ensure!(line.len() <= MAX_LINE_BYTES, "it is over {MAX_LINE_BYTES} bytes long");
        let mut text = line.strip_suffix(b"\n").map_or(&line[..], |text| text.strip_suffix(b"\r").unwrap_or(text));
        if std::mem::take(&mut is_first) {
            text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        }
        pending.push(parse(Bytes::copy_from_slice(text))?);
        line.clear();
        if !input.buffer().contains(&b'\n') && !send(std::mem::take(pending)) {
            break;
        }
    }
    Ok(())
}

/// Takes what comes before the first `separator` off `line`, and the separator too.
pub fn take_field(line: &mut Bytes, separator: &str) -> Option<Bytes> {
    let field = line.split_to(memchr::memmem::find(line, separator.as_bytes())?);
    _ = line.split_to(separator.len());
    Some(field)
}

pub fn unless_null(field: Bytes, null: Option<&str>) -> Option<Bytes> {
    Some(field).filter(|field| null.is_none_or(|null| field != null))
}
