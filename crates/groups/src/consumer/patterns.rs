//! Regex subscriptions. Kafka's syntax is RE2's; like it, the `regex` crate has no look-around and runs in linear time.

use regex::bytes::{Regex, RegexBuilder};

use crate::config::MAX_STRING_BYTES;

/// Bounds the compiled size, and with it the time that compiling takes. A list of a thousand topics fits.
const MAX_COMPILED_BYTES: usize = 2 << 20;
const MAX_CACHE_BYTES: usize = 256 << 10;

pub(super) struct Pattern(Regex);

impl Pattern {
    /// The error is a reason to show to the client.
    pub fn compile(regex: &str) -> Result<Self, String> {
        if regex.len() > MAX_STRING_BYTES {
            return Err(format!("it is longer than {MAX_STRING_BYTES} bytes"));
        }
        let regex = unquote(regex);
        // Topic names are ASCII, and so are RE2's `\w` and `\d`, which keeps them small. Only `\p` and the like
        // need Unicode.
        let unicode = !regex.is_ascii() || regex.contains("\\p") || regex.contains("\\P");
        let build = |regex: &str| {
            let mut builder = RegexBuilder::new(regex);
            builder.unicode(unicode).size_limit(MAX_COMPILED_BYTES).dfa_size_limit(MAX_CACHE_BYTES).build()
        };
        // It must be valid by itself too, or `a)(b` would pass inside the brackets.
        let whole = build(&regex).and_then(|_| build(&format!("^(?:{regex})$")));
        whole.map(Self).map_err(|error| {
            let error = error.to_string();
            error.lines().last().unwrap_or("").trim_start_matches("error: ").trim_end_matches('.').to_owned()
        })
    }

    pub fn matches(&self, topic: &str) -> bool {
        self.0.is_match(topic.as_bytes())
    }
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
