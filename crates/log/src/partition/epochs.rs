//! Where each leader epoch starts in a partition.

use serde::{Deserialize, Serialize};

/// Epochs that wrote something, with their first offsets, in order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Epochs(Vec<(i32, i64)>);

impl Epochs {
    pub fn note(&mut self, epoch: i32, offset: i64) {
        if self.0.last().is_none_or(|&(last, _)| last < epoch) {
            self.0.push((epoch, offset));
        }
    }

    pub fn forget_before(&mut self, log_start_offset: i64) {
        let started = self.0.partition_point(|&(_, start)| start <= log_start_offset);
        if let Some(first) = started.checked_sub(1) {
            self.0.drain(..first);
            self.0[0].1 = log_start_offset;
        }
    }

    pub fn at(&self, offset: i64) -> Option<i32> {
        self.0[..self.0.partition_point(|&(_, start)| start <= offset)].last().map(|&(epoch, _)| epoch)
    }

    /// The last epoch up to `epoch`, and the offset at which the next one began, if one has written.
    pub fn end_of(&self, epoch: i32) -> (i32, Option<i64>) {
        let (until, later) = self.0.split_at(self.0.partition_point(|&(known, _)| known <= epoch));
        (until.last().map_or(epoch, |&(known, _)| known), later.first().map(|&(_, start)| start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_epoch_ends_where_the_next_that_wrote_begins() {
        let mut epochs = Epochs::default();
        for (epoch, offset) in [(0, 0), (0, 3), (2, 5)] {
            epochs.note(epoch, offset);
        }
        assert_eq!([0, 1, 2].map(|epoch| epochs.end_of(epoch)), [(0, Some(5)), (0, Some(5)), (2, None)]);
        assert_eq!([4, 5].map(|offset| epochs.at(offset)), [Some(0), Some(2)]);
        epochs.forget_before(7);
        assert_eq!(epochs.end_of(0), (0, Some(7)));
    }
}
