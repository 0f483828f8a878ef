//! The log of denied requests, or of refused nodes. A client may retry for ever, or try a million names, and must not flood it.

use std::hash::{BuildHasher, Hash};
use std::time::{Duration, Instant};

use foldhash::HashSet;

const WINDOW: Duration = Duration::from_secs(60);
/// In one window. A denial that was already logged in it is only counted.
const MAX_LINES: usize = 100;
const MAX_SHOWN_CHARS: usize = 250;

#[derive(Default)]
pub struct Denials {
    window_start: Option<Instant>,
    logged: HashSet<u64>,
    left_out: u64,
}

impl Denials {
    /// If this denial is to be logged, how many were left out since the last that was.
    pub fn admit(&mut self, now: Instant, denial: impl Hash) -> Option<u64> {
        if self.window_start.is_none_or(|start| now - start >= WINDOW) {
            self.window_start = Some(now);
            self.logged.clear();
        }
        if self.logged.len() < MAX_LINES && self.logged.insert(self.logged.hasher().hash_one(denial)) {
            return Some(std::mem::take(&mut self.left_out));
        }
        self.left_out += 1;
        None
    }
}

/// A client's text, cut short. It is still to be escaped.
pub(super) fn shown(text: &str) -> &str {
    text.char_indices().nth(MAX_SHOWN_CHARS).map_or(text, |(end, _)| &text[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_and_floods_are_counted_and_not_logged() {
        let (mut denials, start) = (Denials::default(), Instant::now());
        let repeats: Vec<_> = ["a", "a", "a", "b"].map(|denial| denials.admit(start, denial)).into();
        assert_eq!(repeats, [Some(0), None, None, Some(2)]);
        assert_eq!((0..1_000).filter_map(|denial| denials.admit(start, denial)).count(), MAX_LINES - 2);
        assert_eq!(denials.admit(start + WINDOW, "a"), Some(902));
    }
}
