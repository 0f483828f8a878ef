//! Regex subscriptions. Kafka's syntax is RE2's; like it, the `regex` crate has no look-around and runs in linear time.

use kafka_protocol::messages::ConsumerGroupHeartbeatRequest;
use kafka_protocol::protocol::StrBytes;
use regex::bytes::{Regex, RegexBuilder};

use crate::config::MAX_STRING_BYTES;

/// A regex is compiled under each of these size limits in turn, since the `regex` crate tells its size in no other
/// way. The last bounds the time that compiling takes; a list of a thousand topics fits.
const SIZES_BYTES: [usize; 4] = [4 << 10, 32 << 10, 256 << 10, 2 << 20];
/// An ASCII regex this short is parsed in microseconds.
const MAX_QUICK_BYTES: usize = 256;
const MAX_CACHE_BYTES: usize = 256 << 10;

/// A heartbeat's regex, compiled or refused. A host makes it before it takes its lock.
pub struct CompiledRegex(pub(super) Result<Pattern, String>);

impl CompiledRegex {
    /// Gives `None` if the request has no regex. It can take many milliseconds.
    pub fn of(request: &ConsumerGroupHeartbeatRequest) -> Option<Self> {
        let regex = request.subscribed_topic_regex.as_ref().filter(|regex| !regex.is_empty())?;
        Some(Self(Pattern::compile(regex)))
    }

    /// For other names that Kafka matches in the same way. `None` if the regex is refused.
    pub fn matcher(regex: &str) -> Option<impl Fn(&str) -> bool + use<>> {
        Pattern::compile(regex).ok().map(|pattern| move |name: &str| pattern.matches(name))
    }
}

#[derive(Clone)]
pub(super) struct Pattern {
    regex: Regex,
    /// No less than its compiled size.
    size_bytes: usize,
}

impl Pattern {
    /// The error is a reason to show to the client.
    pub fn compile(regex: &str) -> Result<Self, String> {
        if regex.len() > MAX_STRING_BYTES {
            return Err(format!("it is longer than {MAX_STRING_BYTES} bytes"));
        }
        Self::compile_within(regex, &SIZES_BYTES).map_err(|error| {
            let error = error.to_string();
            error.lines().last().unwrap_or("").trim_start_matches("error: ").trim_end_matches('.').to_owned()
        })
    }

    /// Gives up on a regex that a step should not spend its time on.
    pub fn compile_if_quick(regex: &str) -> Option<Self> {
        let is_plain = regex.len() <= MAX_QUICK_BYTES && !needs_unicode(regex);
        is_plain.then(|| Self::compile_within(regex, &SIZES_BYTES[..2]).ok())?
    }

    fn compile_within(regex: &str, sizes_bytes: &[usize]) -> Result<Self, regex::Error> {
        let regex = unquote(regex);
        let (unicode, size_bytes) = (needs_unicode(&regex), sizes_bytes[0]);
        let build = |regex: &str| {
            RegexBuilder::new(regex).unicode(unicode).size_limit(size_bytes).dfa_size_limit(MAX_CACHE_BYTES).build()
        };
        // It must be valid by itself too, or `a)(b` would pass inside the brackets.
        match build(&regex).and_then(|_| build(&format!("^(?:{regex})$"))) {
            Err(regex::Error::CompiledTooBig(_)) if sizes_bytes.len() > 1 => {
                Self::compile_within(&regex, &sizes_bytes[1..])
            }
            built => built.map(|regex| Self { regex, size_bytes }),
        }
    }

    pub fn matches(&self, topic: &str) -> bool {
        self.regex.is_match(topic.as_bytes())
    }

    /// At worst, each byte of a name and its end visit the whole compiled regex.
    pub fn work(&self, names: &[StrBytes]) -> usize {
        self.size_bytes.saturating_mul(names.iter().map(|name| name.len() + 1).sum())
    }
}

/// Topic names are ASCII, and so are RE2's `\w` and `\d`, which keeps them small. Only `\p` and the like need Unicode.
fn needs_unicode(regex: &str) -> bool {
    !regex.is_ascii() || regex.contains("\\p") || regex.contains("\\P")
}

/// Spells out `\Q...\E`, which Java's `Pattern.quote` writes and the `regex` crate lacks.
fn unquote(mut rest: &str) -> String {
    let mut plain = String::new();
    while let Some((before, escaped)) = rest.split_once('\\') {
        plain += before;
        if let Some(quoted) = escaped.strip_prefix('Q') {
            let (literal, after) = quoted.split_once("\\E").unwrap_or((quoted, ""));
            plain += &regex::escape(literal);
            rest = after;
        } else {
            let mut chars = escaped.chars();
            plain.extend(std::iter::once('\\').chain(chars.next()));
            rest = chars.as_str();
        }
    }
    plain + rest
}
