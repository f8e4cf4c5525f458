//! EC2, with session tokens required. What has nothing to say is a 404.

use http::{Method, StatusCode, request::Parts};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Notice, Response, State, header, ok, refusal};

pub(super) fn respond(request: &Parts, state: &State) -> Response {
    let token = format!("token-{}==", state.token_generation);
    if request.uri.path() == "/latest/api/token" {
        let lifetime = header(request, "x-aws-ec2-metadata-token-ttl-seconds");
        return match (&request.method, lifetime.and_then(|it| it.parse().ok())) {
            (&Method::PUT, Some(1..=21_600)) => ok(token),
            _ => refusal(StatusCode::BAD_REQUEST),
        };
    }
    if header(request, "x-aws-ec2-metadata-token") != Some(&token) {
        return refusal(StatusCode::UNAUTHORIZED);
    }
    body(request.uri.path(), state).map_or_else(|| refusal(StatusCode::NOT_FOUND), ok)
}

fn body(path: &str, state: &State) -> Option<String> {
    Some(match path.strip_prefix("/latest/meta-data/")? {
        "spot/instance-action" => {
            let time = state.deadline_of(|it| it == Notice::Preemption)?;
            json!({"action": "terminate", "time": time}).to_string()
        }
        "events/recommendations/rebalance" => {
            let time = state.deadline_of(|it| it == Notice::Rebalance)?;
            json!({"noticeTime": time - jiff::SignedDuration::from_mins(5)}).to_string()
        }
        "events/maintenance/scheduled" => {
            let events = state.notices.iter().filter_map(|(it, at)| event(*it, *at));
            events.collect::<Value>().to_string()
        }
        "autoscaling/target-lifecycle-state" => {
            let target = state.notices.iter().find_map(|(it, _)| match it {
                Notice::ScaleIn => Some("Terminated".into()),
                Notice::WarmPool(pool_state) => Some(format!("Warmed:{pool_state}")),
                _ => None,
            });
            target.unwrap_or_else(|| "InService".into())
        }
        _ => return None,
    })
}

fn event(notice: Notice, deadline: Timestamp) -> Option<Value> {
    let state = match notice {
        Notice::Maintenance(_) | Notice::PastReboot => "active",
        Notice::Harmless => "canceled",
        _ => return None,
    };
    Some(json!({
        "EventId": format!("instance-event-{:017x}", deadline.as_second()),
        "Code": "system-reboot",
        "State": state,
        "Description": "scheduled reboot",
        "NotBefore": deadline.strftime("%-d %b %Y %T GMT").to_string(),
    }))
}
