//! Streams a long reply in chunks, so that it is never whole in memory.

use std::{io, sync::Arc, time::Duration};

use axum::body::Body;
use bytes::Bytes;
use http_body_util::channel::Channel;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::ApiError;

/// A reply of up to this size is sent in one piece.
pub(super) const CHUNK_BYTES: usize = 64 * 1024;
/// Keeps stalled clients from holding all the permits.
const STREAM_TIMEOUT: Duration = Duration::from_mins(1);

/// Appends the next piece of a reply, and says whether another follows.
pub trait WriteNextItemFn:
    FnMut(&mut Vec<u8>) -> serde_json::Result<bool> + Send + 'static
{
}

impl<F: FnMut(&mut Vec<u8>) -> serde_json::Result<bool> + Send + 'static> WriteNextItemFn for F {}

pub struct StreamLimiter(Arc<Semaphore>);

impl StreamLimiter {
    /// Refuses a long reply while `max` others are being sent.
    pub fn new(max: usize) -> Self {
        Self(Arc::new(Semaphore::new(max)))
    }

    /// A body of all that `write_next` appends until it returns `false`.
    ///
    /// Short replies, such as an HPA's, are never refused because of long ones.
    pub fn build_body(&self, mut write_next: impl WriteNextItemFn) -> Result<Body, ApiError> {
        match next_chunk(4096, &mut write_next)? {
            (whole, false) => Ok(whole.into()),
            (first, true) => Ok(self.try_acquire()?.stream_body(first, write_next)),
        }
    }

    pub(super) fn try_acquire(&self) -> Result<StreamPermit, ApiError> {
        let permit = self.0.clone().try_acquire_owned();
        permit
            .map(StreamPermit)
            .map_err(|_| ApiError::too_many_requests())
    }
}

pub(super) struct StreamPermit(OwnedSemaphorePermit);

impl StreamPermit {
    pub fn stream_body(self, first: Vec<u8>, mut write_next: impl WriteNextItemFn) -> Body {
        let (mut sender, body) = Channel::<Bytes, io::Error>::new(1);
        tokio::spawn(async move {
            let send_all = async {
                let (mut chunk, mut more) = (first, true);
                while sender.send_data(chunk.into()).await.is_ok() && more {
                    (chunk, more) = next_chunk(CHUNK_BYTES + 4096, &mut write_next)?;
                    // A fast client would otherwise starve short requests on this thread.
                    tokio::task::yield_now().await;
                }
                io::Result::Ok(())
            };
            let sent = tokio::time::timeout(STREAM_TIMEOUT, send_all).await;
            if let Err(error) = sent.map_err(io::Error::from).flatten() {
                sender.abort(error);
            }
            drop(self.0);
        });
        Body::new(body)
    }
}

/// Also returns whether more chunks follow.
fn next_chunk(
    capacity: usize,
    write_next: &mut impl WriteNextItemFn,
) -> serde_json::Result<(Vec<u8>, bool)> {
    let (mut chunk, mut more) = (Vec::with_capacity(capacity), true);
    while more && chunk.len() < CHUNK_BYTES {
        more = write_next(&mut chunk)?;
    }
    Ok((chunk, more))
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    fn kibibytes(streams: &StreamLimiter, mut count: usize) -> Result<Body, ApiError> {
        streams.build_body(move |out| {
            out.extend([b'x'; 1024]);
            count -= 1;
            Ok(count > 0)
        })
    }

    #[tokio::test]
    async fn a_long_reply_arrives_whole() {
        let body = kibibytes(&StreamLimiter::new(2), 1000).unwrap();
        assert_eq!(body.collect().await.unwrap().to_bytes().len(), 1000 * 1024);
    }

    #[tokio::test(start_paused = true)]
    async fn stalled_readers_block_only_long_replies_and_only_for_a_time() {
        let streams = StreamLimiter::new(2);
        let mut stalled: Vec<_> = (0..2).map(|_| kibibytes(&streams, 1000).unwrap()).collect();
        assert!(kibibytes(&streams, 1000).is_err());
        assert!(kibibytes(&streams, 10).is_ok());

        tokio::time::sleep(STREAM_TIMEOUT * 2).await;
        assert!(kibibytes(&streams, 1000).is_ok());
        assert!(stalled.remove(0).collect().await.is_err());
    }
}
