//! Polls Azure's Scheduled Events, which also lists other VMs' events. The agent never approves an
//! event, because that would start it for every VM that it names.

use std::time::Duration;

use http::Method;
use serde::Deserialize;
use serde_json::Value;

use super::{
    fields::{parse_one_of, parse_time, truncate_id},
    poller::{NoticePoller, PolledNotices},
    service::{MetadataClient, MetadataError, MetadataResponse, TIMEOUT},
};
use crate::model::{
    WallTime,
    notice::{NoticeSource, TerminationNotice},
};

const EVENTS_PATH: &str = "/metadata/scheduledevents?api-version=2020-07-01";
const VM_NAME_PATH: &str = "/metadata/instance/compute/name?api-version=2021-02-01&format=text";
/// The first request switches the service on, which may take two minutes.
const FIRST_TIMEOUT: Duration = Duration::from_secs(130);

pub struct AzurePoller {
    timeout: Duration,
    /// The name that events use for this VM. In a scale set, it differs from the Node's name.
    vm_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct EventsDocument {
    events: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ScheduledEvent {
    #[serde(rename = "EventId")]
    id: String,
    #[serde(rename = "EventType")]
    kind: String,
    #[serde(rename = "EventStatus")]
    status: String,
    resources: Vec<String>,
    not_before: Option<String>,
}

pub fn pollers() -> Vec<AzurePoller> {
    vec![AzurePoller {
        timeout: FIRST_TIMEOUT,
        vm_name: None,
    }]
}

impl NoticePoller for AzurePoller {
    fn source(&self) -> NoticeSource {
        NoticeSource::ScheduledEvents
    }

    /// A preemption can come with only seconds to spare. Azure allows five requests a second.
    fn period(&self) -> Duration {
        Duration::from_millis(500)
    }

    async fn read(&mut self, client: &MetadataClient) -> Result<PolledNotices, MetadataError> {
        // The name is fetched only after a valid document, and again after any error.
        let known = self.vm_name.take();
        let document: EventsDocument = get(client, EVENTS_PATH, self.timeout).await?.json()?;
        self.timeout = TIMEOUT;
        let machine = match known {
            Some(known) => known,
            None => parse_vm_name(get(client, VM_NAME_PATH, TIMEOUT).await?.text()?)?,
        };
        let machine = self.vm_name.insert(machine);
        Ok(event_notices(document.events, machine, WallTime::now()))
    }
}

async fn get(
    client: &MetadataClient,
    path: &str,
    timeout: Duration,
) -> Result<MetadataResponse, MetadataError> {
    (client.request(Method::GET, path, ("metadata", "true"), timeout)).await
}

fn parse_vm_name(text: &str) -> Result<String, MetadataError> {
    let is_allowed = |it: char| it.is_alphanumeric() || "-_.".contains(it);
    if text.is_empty() || !text.chars().all(is_allowed) {
        return Err(MetadataError::invalid_body(format_args!(
            "{text:?} is not a valid machine name"
        )));
    }
    Ok(text.to_owned())
}

fn event_notices(events: Vec<Value>, machine: &str, now: WallTime) -> PolledNotices {
    let read = |entry| {
        event_notice(
            &serde_json::from_value(entry).map_err(MetadataError::invalid_body)?,
            machine,
            now,
        )
    };
    let notices = events.into_iter().map(read);
    notices.filter_map(Result::transpose).collect()
}

fn event_notice(
    event: &ScheduledEvent,
    machine: &str,
    now: WallTime,
) -> Result<Option<TerminationNotice>, MetadataError> {
    if !(event.resources.iter()).any(|it| it.eq_ignore_ascii_case(machine)) {
        return Ok(None);
    }
    let kinds = ["Preempt", "Terminate", "Redeploy", "Reboot", "Freeze"];
    let kind = parse_one_of(&event.kind, &kinds)?;
    // A freeze lasts seconds, which is less disruptive than a drain.
    if kind == "Freeze" {
        return Ok(None);
    }
    let has_started = parse_one_of(&event.status, &["Scheduled", "Started"])? == "Started";
    let deadline = if has_started {
        now
    } else {
        parse_time(event.not_before.as_deref().unwrap_or_default())?
    };
    Ok(Some(TerminationNotice {
        id: truncate_id(&event.id),
        may_be_over: has_started && matches!(kind, "Reboot" | "Redeploy"),
        ..TerminationNotice::new(kind, Some(deadline))
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_event_counts_if_it_names_this_machine_and_stops_it() {
        let (later, now) = (
            "Mon, 11 Apr 2022 22:26:58 GMT",
            parse_time("2022-04-11T22:00:00Z").unwrap(),
        );
        let (due, failure) = (Some(parse_time(later).ok()), Some(None));
        for (kind, status, not_before, machine, expected) in [
            ("Reboot", "Scheduled", later, "POOL_1", due),
            ("Reboot", "Started", "", "pool_1", Some(Some(now))),
            ("Reboot", "Scheduled", later, "pool_10", None),
            ("Freeze", "Scheduled", later, "pool_1", None),
            ("Thaw", "Scheduled", later, "pool_2", None),
            ("Thaw", "Scheduled", later, "pool_1", failure),
            ("Reboot", "Scheduled", "", "pool_1", failure),
        ] {
            let event = json!({
                "EventId": "A", "EventType": kind, "EventStatus": status,
                "NotBefore": not_before, "Resources": ["pool_0", machine],
            });
            let found = event_notices(vec![event.clone()], "pool_1", now).pop();
            assert_eq!(found.map(|it| it.ok()?.deadline), expected, "{event}");
        }
    }
}
