//! Asks the API server for a TokenReview or a SubjectAccessReview, and remembers the answer.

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

use crate::{api::reply::ApiError, model::with_causes};

const MAX_REMEMBERED: u64 = 8192;
/// Callers beyond this get 429, which bounds what a flood of new questions can hold in memory.
const MAX_WAITING: usize = 1024;
/// What Plimsoll will ask of the API server at once.
const MAX_ASKING: usize = 32;
const TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];

/// A digest, so that an entry's size does not depend on the question and no token is kept.
type Key = [u8; 32];

pub trait Review:
    Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + Sync
{
    type Answer: Clone + Send + Sync + 'static;

    fn answer(self) -> Self::Answer;

    fn is_positive(answer: &Self::Answer) -> bool;
}

/// How long each sort of answer is remembered. Failures never are.
#[derive(Clone, Copy)]
pub struct Lifetimes {
    pub positive: Duration,
    pub negative: Duration,
}

pub struct Reviewer<R: Review> {
    api: Api<R>,
    lifetimes: Lifetimes,
    answers: Cache<Key, (R::Answer, Duration)>,
    waiting: Semaphore,
    asking: Semaphore,
}

impl<R: Review> Reviewer<R> {
    pub fn new(client: Client, lifetimes: Lifetimes) -> Self {
        let answers = Cache::builder()
            .max_capacity(MAX_REMEMBERED)
            .eviction_policy(EvictionPolicy::lru())
            .expire_after(OwnLifetime)
            .build();
        let (waiting, asking) = (Semaphore::new(MAX_WAITING), Semaphore::new(MAX_ASKING));
        Self {
            api: Api::all(client),
            lifetimes,
            answers,
            waiting,
            asking,
        }
    }

    /// Callers with the same question share one review.
    pub async fn review(&self, question: R) -> Result<R::Answer, ApiError> {
        let mut key = Key::default();
        key.copy_from_slice(digest(&SHA256, &serde_json::to_vec(&question)?).as_ref());
        if let Some((answer, _)) = self.answers.get(&key).await {
            return Ok(answer);
        }
        let _waiting = self
            .waiting
            .try_acquire()
            .map_err(|_| ApiError::too_many_requests())?;
        let asked = self
            .answers
            .try_get_with(key, Box::pin(self.ask(&question)))
            .await;
        asked
            .map(|(answer, _)| answer)
            .map_err(Arc::unwrap_or_clone)
    }

    async fn ask(&self, question: &R) -> Result<(R::Answer, Duration), ApiError> {
        let error = match timeout(TIMEOUT, self.create(question)).await {
            Ok(Ok(review)) => {
                let answer = review.answer();
                let Lifetimes { positive, negative } = self.lifetimes;
                let life = if R::is_positive(&answer) {
                    positive
                } else {
                    negative
                };
                return Ok((answer, life));
            }
            Ok(Err(kube::Error::Api(status))) if status.code == 403 => {
                "Plimsoll needs the role system:auth-delegator".to_owned()
            }
            Ok(Err(error)) => with_causes(&error),
            Err(_) => format!("no answer in {TIMEOUT:?}"),
        };
        let kind = R::kind(&());
        warn!(error, "a {kind} failed, so its request is refused");
        Err(ApiError::internal(format!(
            "the {kind} for this request failed; Plimsoll's log has the cause"
        )))
    }

    async fn create(&self, question: &R) -> kube::Result<R> {
        let _asking = self.asking.acquire().await;
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            let result = self.api.create(&PostParams::default(), question).await;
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

struct OwnLifetime;

impl<A> Expiry<Key, (A, Duration)> for OwnLifetime {
    fn expire_after_create(
        &self,
        _: &Key,
        (_, life): &(A, Duration),
        _: Instant,
    ) -> Option<Duration> {
        Some(*life)
    }

    fn expire_after_update(
        &self,
        key: &Key,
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
    fn reviewer(code: u16) -> (Reviewer<TokenReview>, Arc<AtomicUsize>) {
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
        let lifetimes = Lifetimes {
            positive: hour,
            negative: hour,
        };
        (
            Reviewer::new(Client::new(service, "default"), lifetimes),
            asked,
        )
    }

    fn question(n: u64) -> TokenReview {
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
    async fn a_repeated_question_is_asked_once_and_new_ones_cannot_outgrow_the_cache() {
        let (reviewer, asked) = reviewer(201);
        futures::future::try_join_all((0..50).map(|_| reviewer.review(question(0))))
            .await
            .unwrap();
        assert_eq!(asked.load(Relaxed), 1);

        for n in 0..MAX_REMEMBERED + 500 {
            reviewer.review(question(n)).await.unwrap();
        }
        reviewer.answers.run_pending_tasks().await;
        assert_eq!(reviewer.answers.entry_count(), MAX_REMEMBERED);
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_is_retried_then_refused_and_not_remembered() {
        let (reviewer, asked) = reviewer(500);
        for attempts in [3, 6] {
            assert!(reviewer.review(question(0)).await.is_err());
            assert_eq!(asked.load(Relaxed), attempts);
        }
    }
}
