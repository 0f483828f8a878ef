//! Writing Prometheus's text format, a chunk at a time.

use std::fmt::Display;
use std::time::Duration;

use kohort_views::Histogram;
use tokio::runtime::Handle;
use tokio::sync::mpsc::Sender;

const CHUNK_BYTES: usize = 128 << 10;
/// A caller that reads nothing for this long is given up on.
const STALL: Duration = Duration::from_secs(30);

/// `a="b",c="d"`, with the values escaped.
#[derive(Clone, Default)]
pub struct Labels(String);

impl Labels {
    pub fn of(name: &str, value: impl Display) -> Self {
        Self::default().and(name, value)
    }

    pub fn and(&self, name: &str, value: impl Display) -> Self {
        let value = value.to_string().replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        Self(format!("{}{}{name}=\"{value}\"", self.0, if self.0.is_empty() { "" } else { "," }))
    }
}

pub trait Number: Copy {
    fn write(self, text: &mut String);
}

impl Number for i64 {
    fn write(self, text: &mut String) {
        text.push_str(itoa::Buffer::new().format(self));
    }
}

impl Number for f64 {
    fn write(self, text: &mut String) {
        text.push_str(ryu::Buffer::new().format(self));
    }
}

impl Number for f32 {
    fn write(self, text: &mut String) {
        text.push_str(ryu::Buffer::new().format(self));
    }
}

pub struct Text {
    chunk: String,
    /// It ends the text with `None`, and is dropped once the caller has gone.
    sender: Option<Sender<Option<String>>>,
    name: &'static str,
}

impl Text {
    pub fn new(sender: Sender<Option<String>>) -> Self {
        Self { chunk: String::new(), sender: Some(sender), name: "" }
    }

    /// Starts a family. The samples that follow are its own.
    pub fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.name = name;
        self.chunk.extend(["# HELP ", name, " ", help, "\n# TYPE ", name, " ", kind, "\n"]);
    }

    pub fn gauge(&mut self, name: &'static str, help: &str) {
        self.family(name, "gauge", help);
    }

    pub fn sample(&mut self, labels: &Labels, value: impl Number) {
        self.line("", labels, value);
    }

    /// As a sample with one more label, but quicker, since most lines are of this kind.
    pub fn of_partition(&mut self, labels: &Labels, partition: i32, value: impl Number) {
        self.chunk.extend([self.name, "{", &labels.0, ",partition=\"", itoa::Buffer::new().format(partition), "\"} "]);
        self.end_line(value);
    }

    pub fn histogram(&mut self, labels: &Labels, Histogram { buckets, sum_seconds }: &Histogram) {
        for &(bound, count) in buckets {
            let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".to_owned() };
            self.line("_bucket", &labels.and("le", bound), count as i64);
        }
        self.line("_sum", labels, *sum_seconds);
        self.line("_count", labels, buckets.last().map_or(0, |&(_, count)| count as i64));
    }

    fn line(&mut self, suffix: &str, Labels(labels): &Labels, value: impl Number) {
        let (open, close) = if labels.is_empty() { ("", " ") } else { ("{", "} ") };
        self.chunk.extend([self.name, suffix, open, labels, close]);
        self.end_line(value);
    }

    fn end_line(&mut self, value: impl Number) {
        value.write(&mut self.chunk);
        self.chunk.push('\n');
        if self.chunk.len() >= CHUNK_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let chunk = std::mem::replace(&mut self.chunk, String::with_capacity(CHUNK_BYTES + 1024));
        self.send(Some(chunk));
    }

    pub fn finish(mut self) {
        self.flush();
        self.send(None);
    }

    fn send(&mut self, chunk: Option<String>) {
        self.sender.take_if(|sender| Handle::current().block_on(sender.send_timeout(chunk, STALL)).is_err());
    }
}
