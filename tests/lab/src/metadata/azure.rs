//! Azure's Scheduled Events, which a machine also gets for its neighbours.

use http::{Method, StatusCode, request::Parts};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Notice, Response, State, header, ok, parameter, refusal};

/// As in a scale set: no Node has this name.
const MACHINE: &str = "pool_1";
const NEIGHBOUR: &str = "pool_10";

pub(super) fn respond(request: &Parts, state: &State) -> Response {
    // A POST would approve an event.
    if request.method != Method::GET
        || header(request, "metadata") != Some("true")
        || parameter(request, "api-version").is_none()
    {
        return refusal(StatusCode::BAD_REQUEST);
    }
    match (request.uri.path(), parameter(request, "format")) {
        ("/metadata/instance/compute/name", Some("text")) => ok(MACHINE),
        ("/metadata/scheduledevents", _) => {
            let events = state.notices.iter().flat_map(|(it, at)| events(*it, *at));
            let events: Value = events.collect();
            ok(json!({"DocumentIncarnation": state.version, "Events": events}).to_string())
        }
        _ => refusal(StatusCode::NOT_FOUND),
    }
}

fn events(notice: Notice, deadline: Timestamp) -> Vec<Value> {
    let event = |kind: &str, machine: &str| {
        json!({
            "EventId": format!("{kind}-{:X}", deadline.as_second()),
            "EventType": kind,
            "ResourceType": "VirtualMachine",
            "Resources": [machine],
            "EventStatus": "Scheduled",
            "NotBefore": deadline.strftime("%a, %d %b %Y %T GMT").to_string(),
            "Description": "",
            "EventSource": "Platform",
            "DurationInSeconds": -1,
        })
    };
    match notice {
        Notice::Preemption => vec![event("Preempt", MACHINE)],
        Notice::Maintenance(_) => vec![event("Redeploy", MACHINE)],
        Notice::ScaleIn => vec![event("Terminate", MACHINE)],
        Notice::Harmless => vec![event("Freeze", MACHINE), event("Preempt", NEIGHBOUR)],
        Notice::PastReboot => {
            let mut reboot = event("Reboot", MACHINE);
            (reboot["EventStatus"], reboot["NotBefore"]) = ("Started".into(), "".into());
            vec![reboot]
        }
        Notice::Rebalance | Notice::WarmPool(_) => Vec::new(),
    }
}
