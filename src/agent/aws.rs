//! EC2, through version 2 of its metadata service: spot interruptions, scheduled events, Auto
//! Scaling's terminations and rebalance advice. A path that has nothing to say is a 404.

use std::time::Duration;

use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Listening,
    feed::{Answer, Feed},
    fields::{id, time, word},
    service::{Fault, Reply, Service, TIMEOUT},
};
use crate::model::{
    WallTime,
    notice::{Notice, Source},
};

/// The longest that EC2 grants. A token is replaced when it is refused.
const TOKEN_SECONDS: &str = "21600";

const EVENT_CODES: &[&str] = &[
    "instance-stop",
    "instance-retirement",
    "instance-reboot",
    "system-reboot",
    "system-maintenance",
];
const LIFECYCLE_STATES: &[&str] = &[
    "InService",
    "Terminated",
    "Detached",
    "Standby",
    "Warmed:Hibernated",
    "Warmed:Running",
    "Warmed:Stopped",
    "Warmed:Terminated",
];

pub struct Aws {
    topic: Topic,
    token: Option<String>,
    /// Whether the last answer was other than a 404.
    had_body: bool,
}

#[derive(Clone, Copy)]
enum Topic {
    Spot,
    Events,
    /// With how long the group's lifecycle hook holds the machine.
    Lifecycle(Duration),
    Rebalance,
}

#[derive(Deserialize)]
struct Interruption {
    action: String,
    time: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    code: String,
    state: String,
    #[serde(rename = "EventId", default)]
    id: String,
    #[serde(default)]
    not_before: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Advice {
    notice_time: String,
}

pub fn feeds(listening: &Listening) -> Vec<Aws> {
    let lifecycle = Topic::Lifecycle(listening.timeouts.regular);
    [Topic::Spot, Topic::Events, lifecycle]
        .into_iter()
        .chain(listening.heeds_rebalance.then_some(Topic::Rebalance))
        .map(|topic| Aws {
            topic,
            token: None,
            had_body: false,
        })
        .collect()
}

impl Feed for Aws {
    fn source(&self) -> Source {
        match self.topic {
            Topic::Spot => Source::SpotInterruption,
            Topic::Events => Source::ScheduledEvents,
            Topic::Lifecycle(_) => Source::AutoScaling,
            Topic::Rebalance => Source::Rebalance,
        }
    }

    fn period(&self) -> Duration {
        match self.topic {
            Topic::Spot => Duration::from_millis(500),
            Topic::Events | Topic::Lifecycle(_) | Topic::Rebalance => Duration::from_secs(1),
        }
    }

    async fn read(&mut self, service: &Service) -> Result<Answer, Fault> {
        let had_token = self.token.is_some();
        let mut reply = self.get(service).await;
        let wants_new_token = match &reply {
            Err(fault) => *fault == Fault::Status(StatusCode::UNAUTHORIZED),
            // A 404 ends a notice only if it comes from a service that still issues tokens.
            Ok(body) => body.is_none() && self.had_body,
        };
        if had_token && wants_new_token {
            self.token = None;
            reply = self.get(service).await;
        }
        let reply = reply?;
        self.had_body = reply.is_some();
        let Some(reply) = reply else {
            return Ok(Vec::new());
        };
        Ok(match self.topic {
            Topic::Spot => vec![interruption(&reply.json()?)],
            Topic::Events => events(reply.json()?),
            Topic::Lifecycle(hook) => Vec::from_iter(lifecycle(reply.text()?, hook).transpose()),
            Topic::Rebalance => vec![advice(&reply.json()?)],
        })
    }
}

impl Aws {
    /// `None` is a 404. The token is kept only if it worked.
    async fn get(&mut self, service: &Service) -> Result<Option<Reply>, Fault> {
        let token = match self.token.take() {
            Some(token) => token,
            None => new_token(service).await?,
        };
        let path = match self.topic {
            Topic::Spot => "/latest/meta-data/spot/instance-action",
            Topic::Events => "/latest/meta-data/events/maintenance/scheduled",
            Topic::Lifecycle(_) => "/latest/meta-data/autoscaling/target-lifecycle-state",
            Topic::Rebalance => "/latest/meta-data/events/recommendations/rebalance",
        };
        let header = ("x-aws-ec2-metadata-token", token.as_str());
        let reply = match service.ask(Method::GET, path, header, TIMEOUT).await {
            Err(Fault::Status(StatusCode::NOT_FOUND)) => None,
            reply => Some(reply?),
        };
        self.token = Some(token);
        Ok(reply)
    }
}

async fn new_token(service: &Service) -> Result<String, Fault> {
    let lifetime = ("x-aws-ec2-metadata-token-ttl-seconds", TOKEN_SECONDS);
    let reply = service.ask(Method::PUT, "/latest/api/token", lifetime, TIMEOUT);
    match reply.await?.text()? {
        "" => Err(Fault::odd("an empty token")),
        token => Ok(token.to_owned()),
    }
}

fn interruption(Interruption { action, time: at }: &Interruption) -> Result<Notice, Fault> {
    let action = word(action, &["terminate", "stop", "hibernate"])?;
    Ok(Notice::new(action, Some(time(at)?)))
}

fn events(entries: Vec<Value>) -> Answer {
    let notice = |entry| event(&serde_json::from_value(entry).map_err(Fault::odd)?);
    let notices = entries.into_iter().map(notice);
    notices.filter_map(Result::transpose).collect()
}

fn event(event: &Event) -> Result<Option<Notice>, Fault> {
    if word(&event.state, &["active", "canceled", "completed"])? != "active" {
        return Ok(None);
    }
    let deadline = time(&event.not_before)?;
    let code = word(&event.code, EVENT_CODES)?;
    Ok(Some(Notice {
        // An event stays active for a while after the machine is back.
        may_be_over: deadline <= WallTime::now()
            && !matches!(code, "instance-stop" | "instance-retirement"),
        // Its owner can put an event off. That ends this notice, and gives a new one.
        id: id(&format!("{deadline}/{}", event.id)),
        ..Notice::new(code, Some(deadline))
    }))
}

fn lifecycle(state: &str, hook: Duration) -> Result<Option<Notice>, Fault> {
    let state = word(state, LIFECYCLE_STATES)?;
    let notice = Notice::new(state, Some(WallTime::now() + hook));
    let keeps_running = matches!(
        state,
        "InService" | "Detached" | "Standby" | "Warmed:Running"
    );
    Ok((!keeps_running).then_some(notice))
}

fn advice(advice: &Advice) -> Result<Notice, Fault> {
    time(&advice.notice_time).map(|_issued| Notice::new("recommendation", None))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scheduled(code: &str, state: &str, day: u8) -> Value {
        let not_before = format!("{day} May 2030 16:00:00 GMT");
        json!({"EventId": "instance-event-1", "Code": code, "State": state, "NotBefore": not_before})
    }

    #[test]
    fn only_active_events_count_and_an_odd_one_hides_no_other() {
        let answer = events(vec![
            scheduled("instance-stop", "completed", 1),
            scheduled("instance-stop", "canceled", 2),
            scheduled("instance-party", "active", 3),
            json!(7),
            scheduled("instance-retirement", "active", 8),
        ]);
        let [Err(_), Err(_), Ok(notice)] = &answer[..] else {
            panic!("{answer:?}")
        };
        assert_eq!(notice.deadline.unwrap().to_string(), "2030-05-08T16:00:00Z");
    }

    #[test]
    fn an_event_that_is_put_off_is_another_notice() {
        let id_on = |day| {
            events(vec![scheduled("system-reboot", "active", day)])
                .remove(0)
                .unwrap()
                .id
        };
        assert_eq!(id_on(8), id_on(8));
        assert_ne!(id_on(8), id_on(9));
    }

    #[test]
    fn only_a_state_in_which_the_machine_does_not_run_is_a_notice() {
        let is_notice = |state: &&str| lifecycle(state, Duration::ZERO).unwrap().is_some();
        let notices: Vec<_> = LIFECYCLE_STATES.iter().copied().filter(is_notice).collect();
        assert_eq!(
            notices,
            [
                "Terminated",
                "Warmed:Hibernated",
                "Warmed:Stopped",
                "Warmed:Terminated"
            ]
        );
    }
}
