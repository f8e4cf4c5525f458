//! Polls EC2's `IMDSv2` for spot interruptions, scheduled events, Auto Scaling terminations and
//! rebalance recommendations. A path with no notice returns 404.

use std::time::Duration;

use http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use super::{
    MetadataConfig,
    fields::{parse_one_of, parse_time, truncate_id},
    poller::{NoticePoller, PolledNotices},
    service::{MetadataClient, MetadataError, MetadataResponse, TIMEOUT},
};
use crate::model::{
    WallTime,
    notice::{NoticeSource, TerminationNotice},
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

pub struct AwsPoller {
    endpoint: MetadataEndpoint,
    token: Option<String>,
    /// Whether the last answer was other than a 404.
    had_body: bool,
}

#[derive(Clone, Copy)]
enum MetadataEndpoint {
    Spot,
    Events,
    /// Carries the time for which the group's lifecycle hook holds the instance.
    Lifecycle(Duration),
    Rebalance,
}

#[derive(Deserialize)]
struct SpotInstanceAction {
    action: String,
    time: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct MaintenanceEvent {
    code: String,
    state: String,
    #[serde(rename = "EventId", default)]
    id: String,
    #[serde(default)]
    not_before: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RebalanceRecommendation {
    notice_time: String,
}

pub fn pollers(config: &MetadataConfig) -> Vec<AwsPoller> {
    let lifecycle = MetadataEndpoint::Lifecycle(config.timeouts.regular);
    [MetadataEndpoint::Spot, MetadataEndpoint::Events, lifecycle]
        .into_iter()
        .chain(
            config
                .polls_rebalance
                .then_some(MetadataEndpoint::Rebalance),
        )
        .map(|topic| AwsPoller {
            endpoint: topic,
            token: None,
            had_body: false,
        })
        .collect()
}

impl NoticePoller for AwsPoller {
    fn source(&self) -> NoticeSource {
        match self.endpoint {
            MetadataEndpoint::Spot => NoticeSource::SpotInterruption,
            MetadataEndpoint::Events => NoticeSource::ScheduledEvents,
            MetadataEndpoint::Lifecycle(_) => NoticeSource::AutoScaling,
            MetadataEndpoint::Rebalance => NoticeSource::Rebalance,
        }
    }

    fn period(&self) -> Duration {
        match self.endpoint {
            MetadataEndpoint::Spot => Duration::from_millis(500),
            MetadataEndpoint::Events
            | MetadataEndpoint::Lifecycle(_)
            | MetadataEndpoint::Rebalance => Duration::from_secs(1),
        }
    }

    async fn read(&mut self, client: &MetadataClient) -> Result<PolledNotices, MetadataError> {
        let had_token = self.token.is_some();
        let mut reply = self.get(client).await;
        let wants_new_token = match &reply {
            Err(failure) => *failure == MetadataError::Status(StatusCode::UNAUTHORIZED),
            // A 404 withdraws a notice only if the service still issues tokens.
            Ok(body) => body.is_none() && self.had_body,
        };
        if had_token && wants_new_token {
            self.token = None;
            reply = self.get(client).await;
        }
        let reply = reply?;
        self.had_body = reply.is_some();
        let Some(reply) = reply else {
            return Ok(Vec::new());
        };
        Ok(match self.endpoint {
            MetadataEndpoint::Spot => vec![spot_notice(&reply.json()?)],
            MetadataEndpoint::Events => event_notices(reply.json()?),
            MetadataEndpoint::Lifecycle(hook) => {
                Vec::from_iter(lifecycle_notice(reply.text()?, hook).transpose())
            }
            MetadataEndpoint::Rebalance => vec![rebalance_notice(&reply.json()?)],
        })
    }
}

impl AwsPoller {
    /// `None` is a 404. The token is kept only if it worked.
    async fn get(
        &mut self,
        client: &MetadataClient,
    ) -> Result<Option<MetadataResponse>, MetadataError> {
        let token = match self.token.take() {
            Some(token) => token,
            None => new_token(client).await?,
        };
        let path = match self.endpoint {
            MetadataEndpoint::Spot => "/latest/meta-data/spot/instance-action",
            MetadataEndpoint::Events => "/latest/meta-data/events/maintenance/scheduled",
            MetadataEndpoint::Lifecycle(_) => {
                "/latest/meta-data/autoscaling/target-lifecycle-state"
            }
            MetadataEndpoint::Rebalance => "/latest/meta-data/events/recommendations/rebalance",
        };
        let header = ("x-aws-ec2-metadata-token", token.as_str());
        let reply = match client.request(Method::GET, path, header, TIMEOUT).await {
            Err(MetadataError::Status(StatusCode::NOT_FOUND)) => None,
            reply => Some(reply?),
        };
        self.token = Some(token);
        Ok(reply)
    }
}

async fn new_token(client: &MetadataClient) -> Result<String, MetadataError> {
    let lifetime = ("x-aws-ec2-metadata-token-ttl-seconds", TOKEN_SECONDS);
    let reply = client.request(Method::PUT, "/latest/api/token", lifetime, TIMEOUT);
    match reply.await?.text()? {
        "" => Err(MetadataError::invalid_body("an empty token")),
        token => Ok(token.to_owned()),
    }
}

fn spot_notice(
    SpotInstanceAction { action, time: at }: &SpotInstanceAction,
) -> Result<TerminationNotice, MetadataError> {
    let action = parse_one_of(action, &["terminate", "stop", "hibernate"])?;
    Ok(TerminationNotice::new(action, Some(parse_time(at)?)))
}

fn event_notices(entries: Vec<Value>) -> PolledNotices {
    let notice =
        |entry| event_notice(&serde_json::from_value(entry).map_err(MetadataError::invalid_body)?);
    let notices = entries.into_iter().map(notice);
    notices.filter_map(Result::transpose).collect()
}

fn event_notice(event: &MaintenanceEvent) -> Result<Option<TerminationNotice>, MetadataError> {
    if parse_one_of(&event.state, &["active", "canceled", "completed"])? != "active" {
        return Ok(None);
    }
    let deadline = parse_time(&event.not_before)?;
    let code = parse_one_of(&event.code, EVENT_CODES)?;
    Ok(Some(TerminationNotice {
        // An event stays active for a while after the machine is back.
        may_be_over: deadline <= WallTime::now()
            && !matches!(code, "instance-stop" | "instance-retirement"),
        // The owner can reschedule an event. That withdraws this notice and creates a new one.
        id: truncate_id(&format!("{deadline}/{}", event.id)),
        ..TerminationNotice::new(code, Some(deadline))
    }))
}

fn lifecycle_notice(
    state: &str,
    hook: Duration,
) -> Result<Option<TerminationNotice>, MetadataError> {
    let state = parse_one_of(state, LIFECYCLE_STATES)?;
    let notice = TerminationNotice::new(state, Some(WallTime::now() + hook));
    let keeps_running = matches!(
        state,
        "InService" | "Detached" | "Standby" | "Warmed:Running"
    );
    Ok((!keeps_running).then_some(notice))
}

fn rebalance_notice(advice: &RebalanceRecommendation) -> Result<TerminationNotice, MetadataError> {
    parse_time(&advice.notice_time).map(|_issued| TerminationNotice::new("recommendation", None))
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
    fn only_active_events_count_and_an_invalid_one_hides_no_other() {
        let answer = event_notices(vec![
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
    fn a_rescheduled_event_is_a_new_notice() {
        let id_on = |day| {
            event_notices(vec![scheduled("system-reboot", "active", day)])
                .remove(0)
                .unwrap()
                .id
        };
        assert_eq!(id_on(8), id_on(8));
        assert_ne!(id_on(8), id_on(9));
    }

    #[test]
    fn only_a_state_in_which_the_machine_does_not_run_is_a_notice() {
        let is_notice = |state: &&str| lifecycle_notice(state, Duration::ZERO).unwrap().is_some();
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
