//! `MetricValueList` on the wire.

use axum::response::Response;
use serde_json::json;

use crate::{
    api::{
        reply::{ApiError, StreamLimiter, json_clauses, stream_json_list},
        request::{RequestInfo, ResourcePath},
    },
    model::{Name, Quantity, custom::SeriesRequest},
    store::custom::CustomMetricValue,
};

pub struct MetricListRenderer {
    api_version: String,
    is_v1beta1: bool,
    request: SeriesRequest,
}

impl MetricListRenderer {
    pub fn negotiate(
        call: &RequestInfo,
        path: &ResourcePath,
        request: &SeriesRequest,
    ) -> Result<Self, ApiError> {
        if !json_clauses(&call.accept)
            .iter()
            .any(|clause| clause.kind.is_none())
        {
            return Err(ApiError::not_acceptable(
                "only application/json is accepted",
            ));
        }
        let api_version = format!("{}/{}", path.group, path.version);
        Ok(Self {
            api_version,
            is_v1beta1: path.version == "v1beta1",
            request: request.clone(),
        })
    }

    pub fn render_list(
        self,
        values: Vec<(Name, CustomMetricValue)>,
        streams: &StreamLimiter,
    ) -> Result<Response, ApiError> {
        let head =
            json!({"kind": "MetricValueList", "apiVersion": self.api_version, "metadata": {}});
        let write = move |out: &mut Vec<u8>, (name, value): &(Name, CustomMetricValue)| {
            serde_json::to_writer(out, &self.render_item(name, value))
        };
        stream_json_list(&head, "items", values.into_iter(), write, streams)
    }

    fn render_item(&self, name: &Name, value: &CustomMetricValue) -> serde_json::Value {
        let SeriesRequest { scope, query } = &self.request;
        let mut object = json!({"kind": scope.kind.name(), "apiVersion": scope.kind.api_version(), "name": name});
        if scope.kind.is_namespaced() {
            object["namespace"] = json!(scope.namespace);
        }
        let mut item = json!({"describedObject": object, "timestamp": value.at, "value": Quantity::format_float(value.number)});
        let selector = query.selector().to_label_selector();
        if self.is_v1beta1 {
            (item["metricName"], item["selector"]) = (json!(query.metric()), json!(selector));
        } else {
            item["metric"] = json!({"name": query.metric(), "selector": selector});
        }
        if !value.window.is_zero() {
            let seconds = (value.window.as_millis() + 500) / 1000;
            let field = if self.is_v1beta1 {
                "window"
            } else {
                "windowSeconds"
            };
            item[field] = json!(seconds.max(1));
        }
        item
    }
}
