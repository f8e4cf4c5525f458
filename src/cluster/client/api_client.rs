//! The client through which controllers write. Each sees only the traits of it that it needs.

use kube::{Client, runtime::events::Recorder};

use super::{
    error::RequestError,
    write_queue::{Priority, WriteQueue},
};
use crate::cluster::election::lease::Leadership;

#[derive(Clone)]
pub struct ApiClient {
    pub(super) recorder: Recorder,
    pub(super) queue: WriteQueue,
    client: Client,
    leadership: Leadership,
}

impl ApiClient {
    pub fn new(client: Client, leadership: Leadership) -> Self {
        Self {
            recorder: Recorder::new(client.clone(), "plimsoll".into()),
            queue: WriteQueue::default(),
            client,
            leadership,
        }
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// Sends a write when its turn comes, unless the Lease was lost in the meantime. A Lease does
    /// not stop a frozen leader, so the write must also be conditional on what was read.
    pub(in crate::cluster) async fn write<T>(
        &self,
        priority: Priority,
        write: impl Future<Output = Result<T, RequestError>>,
    ) -> Result<T, RequestError> {
        let _permit = self.queue.acquire(priority).await;
        if !self.leadership.is_held() {
            return Err(RequestError::Conflict);
        }
        write.await.inspect_err(|error| {
            if let Some(delay) = error.retry_after() {
                self.queue.throttle(priority, delay);
            }
        })
    }
}
