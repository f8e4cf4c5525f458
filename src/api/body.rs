//! A request's body, within limits of size and time. It is read only once the caller is authorized.

use std::time::Duration;

use axum::body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::reply::ApiError;

const MAX_BYTES: usize = 64 * 1024;
const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// The parser limits nesting to 128 levels.
pub async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T, ApiError> {
    let bytes = match timeout(READ_TIMEOUT, Limited::new(body, MAX_BYTES).collect()).await {
        Ok(Ok(whole)) => whole.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            return Err(ApiError::body_too_large(MAX_BYTES));
        }
        _ => return Err(ApiError::bad_request("the body did not arrive in full")),
    };
    serde_json::from_slice(&bytes).map_err(|error| {
        ApiError::bad_request(format!(
            "the body is not a JSON object of the expected kind: {error}"
        ))
    })
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use axum::response::IntoResponse;
    use serde_json::Value;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_body_that_is_too_large_deep_or_slow_is_refused() {
        let endless = futures::stream::pending::<Result<String, Infallible>>();
        for (body, code) in [
            (Body::from(" ".repeat(MAX_BYTES + 1)), 413),
            (Body::from("[".repeat(MAX_BYTES)), 400),
            (Body::from_stream(endless), 400),
        ] {
            let error = read_json::<Value>(body).await.unwrap_err();
            assert_eq!(error.into_response().status(), code);
        }
    }
}
