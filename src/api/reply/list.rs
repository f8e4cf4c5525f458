//! JSON replies, and lists that are written as they are sent.

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use http::header;
use serde_json::Value;

use super::{ApiError, StreamLimiter};

/// The object `head`, which has at least one field, with the array `key` of all `items` added.
pub fn stream_json_list<T>(
    head: &Value,
    key: &str,
    mut items: impl Iterator<Item = T> + Send + 'static,
    write: impl Fn(&mut Vec<u8>, &T) -> serde_json::Result<()> + Send + 'static,
    streams: &StreamLimiter,
) -> Result<Response, ApiError> {
    let mut opening = Some(list_prefix(head, key)?);
    let body = streams.build_body(move |out| {
        let next = items.next();
        match opening.take() {
            Some(opening) => out.extend(opening),
            None if next.is_some() => out.push(b','),
            None => {}
        }
        match &next {
            Some(item) => write(out, item)?,
            None => out.extend(LIST_SUFFIX),
        }
        Ok(next.is_some())
    });
    body.map(json_response)
}

pub(super) const LIST_SUFFIX: &[u8] = b"]}";

pub(super) fn list_prefix(head: &Value, key: &str) -> serde_json::Result<Vec<u8>> {
    let mut opening = serde_json::to_vec(head)?;
    opening.pop();
    opening.extend(format!(",\"{key}\":[").bytes());
    Ok(opening)
}

pub(super) fn json_response(body: Body) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], body).into_response()
}
