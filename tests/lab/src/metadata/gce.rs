//! Compute Engine: plain text, and requests that wait for a change.

use std::time::Duration;

use http::{HeaderValue, StatusCode, header::ETAG, request::Parts};
use tokio::{sync::watch, time::timeout};

use super::{Notice, Response, State, header, ok, parameter, refusal};

/// Returns when a request with `wait_for_change` is due its answer.
pub(super) async fn hold(request: &Parts, states: &mut watch::Receiver<State>) {
    if parameter(request, "wait_for_change") != Some("true") {
        return;
    }
    let current = |state: &State| value(request, state).map(etag);
    let known = parameter(request, "last_etag").map(str::to_owned);
    let known = known.or_else(|| current(&states.borrow()));
    let patience = parameter(request, "timeout_sec").and_then(|it| it.parse().ok());
    let changed = states.wait_for(|state| state.fault.is_some() || current(state) != known);
    // A timeout is answered with the unchanged value.
    drop(timeout(patience.map_or(Duration::MAX, Duration::from_secs), changed).await);
}

pub(super) fn respond(request: &Parts, state: &State) -> Response {
    if header(request, "metadata-flavor") != Some("Google") {
        return refusal(StatusCode::FORBIDDEN);
    }
    let Some(value) = value(request, state) else {
        return refusal(StatusCode::NOT_FOUND);
    };
    let mut response = ok(value);
    let etag = HeaderValue::try_from(etag(value)).expect("digits are a valid header");
    response.headers_mut().insert(ETAG, etag);
    response
}

fn value(request: &Parts, state: &State) -> Option<&'static str> {
    let flag = |is_set| if is_set { "TRUE" } else { "FALSE" };
    let stop = state.deadline_of(|it| matches!(it, Notice::Maintenance(_)));
    let path = request.uri.path();
    Some(match path.strip_prefix("/computeMetadata/v1/instance/")? {
        "preempted" => flag(state.has(Notice::Preemption)),
        "scheduling/preemptible" => flag(state.is_preemptible),
        "maintenance-event" if stop.is_some() => "TERMINATE_ON_HOST_MAINTENANCE",
        "maintenance-event" if state.has(Notice::Harmless) => "MIGRATE_ON_HOST_MAINTENANCE",
        "maintenance-event" => "NONE",
        _ => return None,
    })
}

fn etag(value: &str) -> String {
    format!("{:016x}", value.bytes().map(u64::from).sum::<u64>())
}
