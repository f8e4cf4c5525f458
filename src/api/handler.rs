//! What the handler of a resource is given.

use axum::{body::Body, response::Response};
use futures::future::BoxFuture;

use super::{
    CustomMetrics, Sources,
    reply::{ApiError, Streams},
    request::{Call, ResourcePath},
};

pub type Handler = for<'a> fn(ResourceRequest<'a>) -> BoxFuture<'a, Result<Response, ApiError>>;

/// A request that is authorized, and whose verb the resource offers.
pub struct ResourceRequest<'a> {
    pub call: &'a Call,
    pub path: &'a ResourcePath,
    pub body: Body,
    pub sources: &'a Sources,
    pub streams: &'a Streams,
    pub(super) custom: Option<&'a CustomMetrics>,
}

impl<'a> ResourceRequest<'a> {
    pub fn custom_metrics(&self) -> Result<&'a CustomMetrics, ApiError> {
        let message = "custom metrics are switched off by --custom-metrics=false";
        self.custom.ok_or_else(|| ApiError::missing(message.into()))
    }
}
