//! The lines of the console producer and consumer.

use std::io::IsTerminal;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use kohort_client::{Consumed, Record};

use crate::cli::output::escape_bytes;
use crate::cli::records::feed::{take_field, unless_null};
use crate::cli::remote::Properties;

/// A separator may be a space, so it is taken as it was written.
fn setting(properties: &Properties, name: &str, default: &str) -> String {
    properties.0.get(name).map_or(default, String::as_str).to_owned()
}

/// Reads `h1:v1,h2:v2<TAB>key<TAB>value`, or as much of that as it was asked to.
pub struct LineReader {
    /// What follows the headers, what stands between two, and what follows a header's key.
    headers: Option<[String; 3]>,
    key_separator: Option<String>,
    null: Option<String>,
    ignores_errors: bool,
}

impl LineReader {
    pub fn new(properties: &Properties) -> Result<Self> {
        let headers = [("headers.delimiter", "\t"), ("headers.separator", ","), ("headers.key.separator", ":")];
        let is_on = |name| properties.flag(name).unwrap_or(false);
        let reader = Self {
            headers: is_on("parse.headers").then(|| headers.map(|(name, default)| setting(properties, name, default))),
            key_separator: is_on("parse.key").then(|| setting(properties, "key.separator", "\t")),
            null: properties.0.get("null.marker").cloned(),
            ignores_errors: is_on("ignore.error"),
        };
        let mut separators = reader.headers.iter().flatten().chain(&reader.key_separator);
        ensure!(separators.all(|separator| !separator.is_empty()), "a separator cannot be empty");
        Ok(reader)
    }

    pub fn parse(&self, mut line: Bytes) -> Result<Record> {
        let take = |from: &mut Bytes, separator: &str, what: &str| {
            let field = take_field(from, separator);
            ensure!(field.is_some() || self.ignores_errors, "No {what} found");
            Ok(field)
        };
        let nullable = |field| unless_null(field, self.null.as_deref());
        let mut record = Record::default();
        if let Some([delimiter, separator, key_separator]) = &self.headers {
            let mut rest = take(&mut line, delimiter, "headers delimiter")?.and_then(nullable);
            while let Some(headers) = &mut rest {
                let mut header = take_field(headers, separator).or_else(|| rest.take()).unwrap_or_default();
                let (key, value) = match take(&mut header, key_separator, "header key separator")? {
                    Some(key) => (key, nullable(header)),
                    None => (header, None),
                };
                record.headers.push((String::from_utf8_lossy(&key).into(), value));
            }
        }
        if let Some(separator) = &self.key_separator {
            record.key = take(&mut line, separator, "key separator")?.and_then(nullable);
        }
        Ok(Record { value: nullable(line), ..record })
    }
}

/// The size of the big-endian number that a field holds, if it is not text.
type NumberBytes = Option<usize>;

pub struct Formatter {
    /// The time, partition, offset, headers, key and value.
    shown: [bool; 6],
    /// Between fields, between headers, and after a record.
    separators: [String; 3],
    null: String,
    key: NumberBytes,
    value: NumberBytes,
    /// A script gets the bytes as they are.
    is_escaped: bool,
}

impl Formatter {
    pub fn new(properties: Properties) -> Result<Self> {
        let number_bytes = |name| match properties.get(name).and_then(|class| class.rsplit('.').next()) {
            None | Some("StringDeserializer" | "ByteArrayDeserializer") => Ok(None),
            Some("IntegerDeserializer") => Ok(Some(4)),
            Some("LongDeserializer") => Ok(Some(8)),
            Some(_) => bail!("{name} must be Kafka's String, ByteArray, Integer or Long deserializer"),
        };
        let fields = ["timestamp", "partition", "offset", "headers", "key", "value"];
        let separators = [("key.separator", "\t"), ("headers.separator", ","), ("line.separator", "\n")];
        Ok(Self {
            shown: fields.map(|field| properties.flag(&format!("print.{field}")).unwrap_or(field == "value")),
            separators: separators.map(|(name, default)| setting(&properties, name, default)),
            null: setting(&properties, "null.literal", "null"),
            key: number_bytes("key.deserializer")?,
            value: number_bytes("value.deserializer")?,
            is_escaped: std::io::stdout().is_terminal(),
        })
    }

    /// After an error, `out` is as it was.
    pub fn write(&self, consumed: &Consumed, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        let place = || format!("offset {} of {}-{}", consumed.offset, consumed.topic, consumed.partition);
        self.write_fields(consumed, out).inspect_err(|_| out.truncate(start)).with_context(place)
    }

    fn write_fields(&self, consumed: &Consumed, out: &mut Vec<u8>) -> Result<()> {
        let ([between, between_headers, end], record) = (&self.separators, &consumed.record);
        let clock = if consumed.has_log_append_time { "LogAppendTime" } else { "CreateTime" };
        for (position, field) in (0..self.shown.len()).filter(|field| self.shown[*field]).enumerate() {
            out.extend(between.bytes().filter(|_| position > 0));
            match field {
                0 => out.extend(format!("{clock}:{}", consumed.at_ms).bytes()),
                1 => out.extend(format!("Partition:{}", consumed.partition).bytes()),
                2 => out.extend(format!("Offset:{}", consumed.offset).bytes()),
                3 if record.headers.is_empty() => out.extend(b"NO_HEADERS"),
                3 => {
                    for (position, (key, value)) in record.headers.iter().enumerate() {
                        out.extend(between_headers.bytes().filter(|_| position > 0));
                        self.write_bytes(Some(key.as_bytes()), None, out)?;
                        out.push(b':');
                        self.write_bytes(value.as_deref(), None, out)?;
                    }
                }
                4 => self.write_bytes(record.key.as_deref(), self.key, out)?,
                _ => self.write_bytes(record.value.as_deref(), self.value, out)?,
            }
        }
        out.extend(end.bytes().filter(|_| self.shown.contains(&true)));
        Ok(())
    }

    fn write_bytes(&self, bytes: Option<&[u8]>, number_bytes: NumberBytes, out: &mut Vec<u8>) -> Result<()> {
        match (bytes, number_bytes) {
            (None, _) => out.extend(self.null.bytes()),
            (Some(mut bytes), Some(size)) => {
                ensure!(bytes.len() == size, "it has {} bytes where a number of {size} should be", bytes.len());
                out.extend(bytes::Buf::get_int(&mut bytes, size).to_string().bytes());
            }
            (Some(bytes), None) if self.is_escaped => escape_bytes(bytes, out),
            (Some(bytes), None) => out.extend_from_slice(bytes),
        }
        Ok(())
    }
}
