//! A request to the API server, with a deadline.

use std::time::Duration;

use crate::model::with_causes;

/// Well within the time that a leader has left after its last renewal.
pub const TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error("the object has changed since it was read")]
    Conflict,
    #[error("{0}")]
    Failed(String),
}

impl From<kube::Error> for CallError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.code == 409 => Self::Conflict,
            kube::Error::Api(status) => Self::Failed(status.message),
            error => Self::Failed(with_causes(&error)),
        }
    }
}

pub async fn call<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, CallError> {
    call_within(TIMEOUT, request).await
}

pub async fn call_within<T>(
    patience: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, CallError> {
    let late = |_| CallError::Failed("the API server did not answer in time".into());
    Ok(tokio::time::timeout(patience, request)
        .await
        .map_err(late)??)
}
