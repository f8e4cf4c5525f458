//! Waits on several caches at once.

use futures::future::select_all;
use tokio::sync::watch;

/// Never empty.
pub struct ChangeReceiver(Vec<watch::Receiver<()>>);

impl<const N: usize> From<[watch::Receiver<()>; N]> for ChangeReceiver {
    fn from(receivers: [watch::Receiver<()>; N]) -> Self {
        Self(receivers.into())
    }
}

impl ChangeReceiver {
    /// Ends after a change to any of the caches since it last ended, or was marked as seen.
    pub async fn next(&mut self) {
        drop(select_all(self.0.iter_mut().map(|it| Box::pin(it.changed()))).await);
        self.mark_seen();
    }

    pub fn mark_seen(&mut self) {
        self.0.iter_mut().for_each(watch::Receiver::mark_unchanged);
    }
}
