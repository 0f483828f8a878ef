//! What keeps a late write out of a transaction that has ended, and a late marker out of the next one.

use serde::{Deserialize, Serialize};

use crate::entry::{AppendError, Marker, Origin};

/// A producer's standing on one partition. A writer that must know what the partition will say to its proposal can
/// try it on a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence {
    pub epoch: i16,
    /// The producer has written here since its last marker.
    pub is_open: bool,
    /// How many markers it has had. It wraps.
    pub markers: u32,
    pub coordinator_epoch: i32,
    /// The coordinator epoch and the serial of the last decision.
    decided: (i32, u64),
}

impl Default for Fence {
    fn default() -> Self {
        Self { epoch: -1, is_open: false, markers: 0, coordinator_epoch: -1, decided: (-1, 0) }
    }
}

impl Fence {
    pub(super) fn check_epoch(&self, epoch: i16) -> Result<(), AppendError> {
        if epoch < self.epoch { Err(AppendError::StaleProducerEpoch { epoch, current: self.epoch }) } else { Ok(()) }
    }

    /// Takes a batch of a transaction that was known to be under way when the producer had had `markers`.
    pub fn admit_write(&mut self, epoch: i16, markers: u32) -> Result<(), AppendError> {
        self.check_epoch(epoch)?;
        if markers != self.markers {
            // The count went with an expired producer, so only its coordinator can tell whether the transaction ended.
            let has_expired = *self == Self::default();
            return Err(if has_expired { AppendError::ProducerExpired } else { AppendError::TransactionEnded });
        }
        (self.epoch, self.is_open) = (epoch, true);
        Ok(())
    }

    /// Returns whether the marker goes into the log.
    pub fn admit_marker(&mut self, marker: &Marker) -> Result<bool, AppendError> {
        let is_needed = match marker.origin {
            Origin::Coordinator { serial, .. } if (marker.coordinator_epoch, serial) <= self.decided => {
                return Ok(false);
            }
            Origin::Coordinator { serial, is_resent } => {
                self.decided = (marker.coordinator_epoch, serial);
                self.is_open || !is_resent
            }
            Origin::Operator { raises_epoch } => {
                self.check_epoch(marker.producer_epoch.saturating_sub((raises_epoch && self.is_open).into()))?;
                if marker.coordinator_epoch < self.coordinator_epoch {
                    return Err(AppendError::StaleCoordinatorEpoch);
                }
                true
            }
        };
        self.epoch = self.epoch.max(marker.producer_epoch);
        self.coordinator_epoch = marker.coordinator_epoch;
        self.markers = self.markers.wrapping_add(1);
        self.is_open = false;
        Ok(is_needed)
    }
}
