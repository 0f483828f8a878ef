//! The memory that all connections share. Each may hold [`OWN_BYTES`] of requests and of replies without asking.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use kohort_settings::{Settings, keys};
use tokio::sync::{Mutex, Notify, Semaphore, SemaphorePermit};

use crate::clock::millis;

/// Enough for a heartbeat or an ordinary commit, which therefore never wait for memory.
pub const OWN_BYTES: usize = 4 << 10;
/// Frames wait only behind those of about their own size. These are the largest frame, and the memory, of the two
/// smaller classes. Larger frames share `queued.max.request.bytes`.
const SMALL: (usize, usize) = (64 << 10, 16 << 20);
const MEDIUM: (usize, usize) = (LARGE_BYTES, 48 << 20);
pub const LARGE_BYTES: usize = 2 << 20;
/// Lent to busy connections so that they can read many frames at once. Nobody waits for it.
const READ_AHEAD_BYTES: usize = 16 << 20;
/// With this much waiting for the disk, no connection starts a write behind another.
const MAX_PIPELINED_BYTES: usize = 32 << 20;
const KIB: usize = 1 << 10;

pub struct Limits {
    pub frame_bytes: usize,
    pub idle: Duration,
    pools: [Pool; 3],
    pub read_ahead: Pool,
    /// Requests that have started behind another on their connection.
    pub pipelined: Tally,
    /// Replies that sockets have yet to take.
    pub unsent: Tally,
    max_unsent_bytes: usize,
    /// Held by the first of the fetches that wait for memory, so that only one is woken at a time.
    reply_turn: Mutex<()>,
}

impl Limits {
    pub fn new(settings: &Settings) -> Self {
        let idle_ms = settings.get(keys::CONNECTIONS_MAX_IDLE_MS);
        let max_unsent_bytes = settings.get(keys::KOHORT_QUEUED_MAX_RESPONSE_BYTES) as usize;
        Self {
            frame_bytes: settings.get(keys::SOCKET_REQUEST_MAX_BYTES) as usize,
            idle: millis(if idle_ms > 0 { idle_ms } else { i64::MAX }),
            pools: [SMALL.1, MEDIUM.1, settings.request_memory_bytes()].map(Pool::new),
            read_ahead: Pool::new(READ_AHEAD_BYTES),
            pipelined: Tally::new(MAX_PIPELINED_BYTES),
            unsent: Tally::new(max_unsent_bytes / 2),
            max_unsent_bytes,
            reply_turn: Mutex::default(),
        }
    }

    pub fn pool_for(&self, frame_bytes: usize) -> &Pool {
        &self.pools[usize::from(frame_bytes > SMALL.0) + usize::from(frame_bytes > MEDIUM.0)]
    }

    pub fn may_pipeline(&self) -> bool {
        !self.pipelined.is_over()
    }

    /// Whether replies should be kept small, and clients that have long not read should go.
    pub fn is_short_of_reply_memory(&self) -> bool {
        self.is_short_besides(0)
    }

    pub fn is_short_besides(&self, own_bytes: usize) -> bool {
        self.unsent.bytes().saturating_sub(own_bytes) > self.max_unsent_bytes / 4
    }

    /// Whether fetches should wait, and clients that do not read should go at once.
    pub fn is_out_of_reply_memory(&self) -> bool {
        self.unsent.is_over()
    }

    pub async fn await_reply_memory(&self) {
        let _turn = self.reply_turn.lock().await;
        while self.unsent.is_over() {
            self.unsent.is_back_under.notified().await;
        }
    }

    /// Whether a connection may keep the `bytes` that it has counted. While others hold little, any one reply fits.
    pub fn may_keep_unsent(&self, bytes: usize) -> bool {
        self.unsent.bytes() <= self.max_unsent_bytes || !self.is_short_besides(bytes)
    }
}

/// Memory that is given out in turn.
pub struct Pool {
    free_kib: Semaphore,
}

pub type Share<'a> = SemaphorePermit<'a>;

impl Pool {
    fn new(bytes: usize) -> Self {
        // One more, for the size in front of the largest frame.
        Self { free_kib: Semaphore::new(bytes.div_ceil(KIB) + 1) }
    }

    pub fn try_take(&self, bytes: usize) -> Option<Share<'_>> {
        self.free_kib.try_acquire_many(bytes.div_ceil(KIB) as u32).ok()
    }

    pub async fn take(&self, bytes: usize) -> Share<'_> {
        self.free_kib.acquire_many(bytes.div_ceil(KIB) as u32).await.expect("the semaphore is never closed")
    }

    /// The first who waits is given all that is free.
    pub fn is_awaited(&self) -> bool {
        self.free_kib.available_permits() == 0
    }
}

/// Memory that is counted once it is in use.
pub struct Tally {
    bytes: AtomicUsize,
    limit_bytes: usize,
    is_back_under: Notify,
}

impl Tally {
    fn new(limit_bytes: usize) -> Self {
        Self { bytes: AtomicUsize::new(0), limit_bytes, is_back_under: Notify::new() }
    }

    fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    fn is_over(&self) -> bool {
        self.bytes() > self.limit_bytes
    }

    pub fn part(&self) -> Part<'_> {
        Part { tally: self, bytes: 0 }
    }
}

/// One connection's part of a [`Tally`].
pub struct Part<'a> {
    tally: &'a Tally,
    bytes: usize,
}

impl Part<'_> {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn set(&mut self, bytes: usize) {
        if bytes != self.bytes {
            let (tally, change) = (self.tally, bytes.wrapping_sub(self.bytes));
            let before = tally.bytes.fetch_add(change, Relaxed);
            if before > tally.limit_bytes && before.wrapping_add(change) <= tally.limit_bytes {
                tally.is_back_under.notify_one();
            }
            self.bytes = bytes;
        }
    }
}

impl Drop for Part<'_> {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[test]
fn those_who_wait_for_reply_memory_go_on_in_turn_once_it_is_freed() {
    let limits = Limits::new(&kohort_settings::Sources::default().load().unwrap());
    let mut held = limits.unsent.part();
    let mut waits = [(); 2].map(|()| Box::pin(limits.await_reply_memory()));
    let context = &mut std::task::Context::from_waker(std::task::Waker::noop());
    let half = limits.max_unsent_bytes / 2;
    for (bytes, go_on) in [(2 * half, false), (half + 1, false), (half, true)] {
        held.set(bytes);
        assert_eq!(waits.each_mut().map(|wait| wait.as_mut().poll(context).is_ready()), [go_on; 2]);
    }
}
