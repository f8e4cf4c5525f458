//! `/metrics`, and the count of requests in it.

use std::time::Duration;

use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::reply::ApiError;
use crate::model::self_metrics::{REQUEST_DURATION, REQUESTS};

type GroupLabel = (&'static str, &'static str);

/// The `group` label for discovery, probes and unknown paths.
pub(super) const OTHER_GROUP: &str = "other";
/// Every status that the server answers with.
const STATUS_CODES: [u16; 13] = [
    200, 201, 400, 401, 403, 404, 405, 406, 413, 414, 429, 500, 503,
];

pub struct ServerTelemetry {
    registry: Registry,
    requests: Family<[(&'static str, String); 2], Counter>,
    durations: Family<[GroupLabel; 1], Histogram>,
}

impl ServerTelemetry {
    /// `registry` holds the metrics of the other components.
    pub fn new(mut registry: Registry) -> Self {
        let requests = Family::default();
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.00025, 4.0, 8));
        let durations = Family::new_with_constructor(histogram);
        REQUESTS.register(&mut registry, requests.clone());
        REQUEST_DURATION.register(&mut registry, durations.clone());
        Self {
            registry,
            requests,
            durations,
        }
    }

    /// A series that first appears at 1 hides that request from `rate()`.
    pub(super) fn init_series(&self, groups: impl Iterator<Item = &'static str>) {
        for group in groups.chain([OTHER_GROUP]) {
            self.durations.get_or_create_owned(&[("group", group)]);
            for code in STATUS_CODES {
                let labels = [("group", group.into()), ("code", code.to_string())];
                self.requests.get_or_create_owned(&labels);
            }
        }
    }

    /// `group` is one of the served groups, never the caller's text, which bounds the series.
    pub(super) fn record_request(&self, group: &'static str, status: StatusCode, took: Duration) {
        self.requests
            .get_or_create(&[("group", group.into()), ("code", status.as_str().into())])
            .inc();
        self.durations
            .get_or_create(&[("group", group)])
            .observe(took.as_secs_f64());
    }

    pub(super) fn serve_metrics(&self) -> Response {
        let mut page = String::new();
        let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        match encode(&mut page, &self.registry) {
            Ok(()) => ([(header::CONTENT_TYPE, content_type)], page).into_response(),
            Err(_) => ApiError::internal("cannot encode the metrics").into_response(),
        }
    }
}
