//! Threads for work that must not share those of the APIs and the Lease.

use std::sync::OnceLock;

use tokio::runtime::{Builder, Handle, Runtime};
use tracing::error;

/// Belongs in a static, since a runtime cannot be dropped from within another.
pub struct DedicatedRuntime {
    thread_name: &'static str,
    thread_count: fn() -> usize,
    runtime: OnceLock<Option<Runtime>>,
}

impl DedicatedRuntime {
    pub const fn new(thread_name: &'static str, thread_count: fn() -> usize) -> Self {
        Self {
            thread_name,
            thread_count,
            runtime: OnceLock::new(),
        }
    }

    /// The threads start with the first call. If they cannot, this is the caller's own runtime.
    pub fn handle(&self) -> Handle {
        let name = self.thread_name;
        let runtime = self.runtime.get_or_init(|| {
            (Builder::new_multi_thread().worker_threads((self.thread_count)()))
                .thread_name(name)
                .enable_all()
                .build()
                .inspect_err(|error| error!(%error, "{name} shares the threads of the APIs"))
                .ok()
        });
        (runtime.as_ref()).map_or_else(Handle::current, |it| it.handle().clone())
    }
}
