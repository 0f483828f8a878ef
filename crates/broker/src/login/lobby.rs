//! Threads for handshakes and logins, so that a flood of them takes no turn from those who are already in.

use std::sync::OnceLock;

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;

/// Its threads start with its first visitor.
#[derive(Default)]
pub(super) struct Lobby {
    runtime: OnceLock<Runtime>,
    yields: bool,
}

impl Lobby {
    /// One whose threads give way to the broker's others when processors are short.
    pub fn yielding() -> Self {
        Self { runtime: OnceLock::new(), yields: true }
    }

    /// `work` ends if the caller stops waiting. `None` if it panicked, or no thread could be had.
    pub async fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Option<T> {
        let runtime = match self.runtime.get() {
            Some(runtime) => runtime,
            None => {
                let mut built = self.build().inspect_err(|error| tracing::warn!("cannot take logins: {error}")).ok();
                built.as_ref()?;
                let runtime = self.runtime.get_or_init(|| built.take().expect("it was built"));
                built.into_iter().for_each(Runtime::shutdown_background);
                runtime
            }
        };
        let mut task = JoinSet::new();
        task.spawn_on(work, runtime.handle());
        task.join_next().await?.ok()
    }

    fn build(&self) -> std::io::Result<Runtime> {
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(4));
        let mut builder = Builder::new_multi_thread();
        // Elsewhere a priority belongs to the whole process.
        if self.yields && cfg!(target_os = "linux") {
            builder.on_thread_start(|| _ = rustix::process::nice(5));
        }
        // Sockets stay with the runtime that accepted them, so this one needs no descriptor.
        builder.worker_threads(threads).max_blocking_threads(4).thread_name("kohort-login").enable_time().build()
    }
}

impl Drop for Lobby {
    fn drop(&mut self) {
        // It may be dropped within a runtime, where it must not wait.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
