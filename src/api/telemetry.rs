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

type GroupLabel = (&'static str, &'static str);

pub struct Telemetry {
    registry: Registry,
    requests: Family<[(&'static str, String); 2], Counter>,
    durations: Family<[GroupLabel; 1], Histogram>,
}

impl Telemetry {
    /// `registry` holds the metrics of the other parts.
    pub fn new(mut registry: Registry) -> Self {
        let requests = Family::default();
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.00025, 4.0, 8));
        let durations = Family::new_with_constructor(histogram);
        registry.register(
            "plimsoll_requests",
            "Requests, by API group and status code",
            requests.clone(),
        );
        let help = "Time until a reply begins, by API group";
        registry.register("plimsoll_request_duration_seconds", help, durations.clone());
        Self {
            registry,
            requests,
            durations,
        }
    }

    /// `group` is one of the served groups, never the caller's text, which bounds the series.
    pub(super) fn count(&self, group: &'static str, status: StatusCode, took: Duration) {
        self.requests
            .get_or_create(&[("group", group.into()), ("code", status.as_str().into())])
            .inc();
        self.durations
            .get_or_create(&[("group", group)])
            .observe(took.as_secs_f64());
    }

    pub(super) fn respond(&self) -> Response {
        let mut page = String::new();
        let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        match encode(&mut page, &self.registry) {
            Ok(()) => ([(header::CONTENT_TYPE, content_type)], page).into_response(),
            Err(_) => ApiError::internal("cannot encode the metrics").into_response(),
        }
    }
}
