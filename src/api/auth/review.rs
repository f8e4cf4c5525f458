//! Creates `TokenReviews` and `SubjectAccessReviews`, and caches the results.

use std::{
    fmt::Debug,
    sync::Arc,
    time::{Duration, Instant},
};

use kube::{Api, Client, Resource, api::PostParams};
use moka::{Expiry, future::Cache, policy::EvictionPolicy};
use ring::digest::{SHA256, digest};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    sync::Semaphore,
    time::{sleep, timeout},
};
use tracing::warn;

use crate::{api::reply::ApiError, model::format_error_chain};

const MAX_CACHED: u64 = 8192;
/// Callers beyond this get 429, which bounds the memory that a flood of uncached reviews can hold.
const MAX_WAITING: usize = 1024;
const MAX_IN_FLIGHT: usize = 32;
const TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];

/// A digest, so that an entry's size does not depend on the review and no token is kept.
type ReviewDigest = [u8; 32];

pub trait AuthReview:
    Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + Sync
{
    type Answer: Clone + Send + Sync + 'static;

    fn answer(self) -> Self::Answer;

    fn is_positive(answer: &Self::Answer) -> bool;
}

/// How long allowed and denied results are cached. Errors are never cached.
#[derive(Clone, Copy)]
pub struct CacheTtls {
    pub positive: Duration,
    pub negative: Duration,
}

pub struct CachingReviewer<R: AuthReview> {
    api: Api<R>,
    ttls: CacheTtls,
    answers: Cache<ReviewDigest, (R::Answer, Duration)>,
    waiting: Semaphore,
    in_flight: Semaphore,
}

impl<R: AuthReview> CachingReviewer<R> {
    pub fn new(client: Client, lifetimes: CacheTtls) -> Self {
        let answers = Cache::builder()
            .max_capacity(MAX_CACHED)
            .eviction_policy(EvictionPolicy::lru())
            .expire_after(PerEntryTtl)
            .build();
        let (waiting, asking) = (Semaphore::new(MAX_WAITING), Semaphore::new(MAX_IN_FLIGHT));
        Self {
            api: Api::all(client),
            ttls: lifetimes,
            answers,
            waiting,
            in_flight: asking,
        }
    }

    /// Concurrent callers with an equal review share one request.
    pub async fn review(&self, request: R) -> Result<R::Answer, ApiError> {
        let mut key = ReviewDigest::default();
        key.copy_from_slice(digest(&SHA256, &serde_json::to_vec(&request)?).as_ref());
        if let Some((answer, _)) = self.answers.get(&key).await {
            return Ok(answer);
        }
        let _waiting = self
            .waiting
            .try_acquire()
            .map_err(|_| ApiError::too_many_requests())?;
        let asked = self
            .answers
            .try_get_with(key, Box::pin(self.review_uncached(&request)))
            .await;
        asked
            .map(|(answer, _)| answer)
            .map_err(Arc::unwrap_or_clone)
    }

    async fn review_uncached(&self, request: &R) -> Result<(R::Answer, Duration), ApiError> {
        let error = match timeout(TIMEOUT, self.create_with_retries(request)).await {
            Ok(Ok(review)) => {
                let answer = review.answer();
                let CacheTtls { positive, negative } = self.ttls;
                let ttl = if R::is_positive(&answer) {
                    positive
                } else {
                    negative
                };
                return Ok((answer, ttl));
            }
            Ok(Err(kube::Error::Api(status))) if status.code == 403 => {
                "Plimsoll needs the role system:auth-delegator".to_owned()
            }
            Ok(Err(error)) => format_error_chain(&error),
            Err(_) => format!("no answer in {TIMEOUT:?}"),
        };
        let kind = R::kind(&());
        warn!(error, "a {kind} failed, so its request is refused");
        Err(ApiError::internal(format!(
            "the {kind} for this request failed; Plimsoll's log has the cause"
        )))
    }

    async fn create_with_retries(&self, request: &R) -> kube::Result<R> {
        let _permit = self.in_flight.acquire().await;
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            let result = self.api.create(&PostParams::default(), request).await;
            let is_final = match &result {
                Ok(_) => true,
                Err(kube::Error::Api(status)) => status.code < 500 && status.code != 429,
                Err(_) => false,
            };
            match pauses.next() {
                Some(pause) if !is_final => sleep(pause).await,
                _ => return result,
            }
        }
    }
}

struct PerEntryTtl;

impl<A> Expiry<ReviewDigest, (A, Duration)> for PerEntryTtl {
    fn expire_after_create(
        &self,
        _: &ReviewDigest,
        (_, ttl): &(A, Duration),
        _: Instant,
    ) -> Option<Duration> {
        Some(*ttl)
    }

    fn expire_after_update(
        &self,
        key: &ReviewDigest,
        value: &(A, Duration),
        now: Instant,
        _: Option<Duration>,
    ) -> Option<Duration> {
        self.expire_after_create(key, value, now)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};

    use super::*;

    /// A reviewer whose every review ends with `code`, and the number of reviews so far.
    fn reviewer(code: u16) -> (CachingReviewer<TokenReview>, Arc<AtomicUsize>) {
        let asked = Arc::new(AtomicUsize::new(0));
        let counter = asked.clone();
        let service = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            counter.fetch_add(1, Relaxed);
            let body = if code == 201 {
                request.into_body()
            } else {
                b"busy".to_vec().into()
            };
            std::future::ready(http::Response::builder().status(code).body(body))
        });
        let hour = Duration::from_hours(1);
        let lifetimes = CacheTtls {
            positive: hour,
            negative: hour,
        };
        (
            CachingReviewer::new(Client::new(service, "default"), lifetimes),
            asked,
        )
    }

    fn token_review(n: u64) -> TokenReview {
        let spec = TokenReviewSpec {
            token: Some(n.to_string()),
            audiences: None,
        };
        TokenReview {
            spec,
            ..TokenReview::default()
        }
    }

    #[tokio::test]
    async fn a_repeated_review_is_sent_once_and_the_cache_is_bounded() {
        let (reviewer, asked) = reviewer(201);
        futures::future::try_join_all((0..50).map(|_| reviewer.review(token_review(0))))
            .await
            .unwrap();
        assert_eq!(asked.load(Relaxed), 1);

        for n in 0..MAX_CACHED + 500 {
            reviewer.review(token_review(n)).await.unwrap();
        }
        reviewer.answers.run_pending_tasks().await;
        assert_eq!(reviewer.answers.entry_count(), MAX_CACHED);
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_is_retried_then_refused_and_not_cached() {
        let (reviewer, asked) = reviewer(500);
        for attempts in [3, 6] {
            assert!(reviewer.review(token_review(0)).await.is_err());
            assert_eq!(asked.load(Relaxed), attempts);
        }
    }
}
