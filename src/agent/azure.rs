//! Azure's Scheduled Events. A machine is told of its neighbours' events too. None is ever
//! approved: that would start it for every machine that it names.

use std::time::Duration;

use http::Method;
use serde::Deserialize;
use serde_json::Value;

use super::{
    feed::{Answer, Feed},
    fields::{id, time, word},
    service::{Fault, Reply, Service, TIMEOUT},
};
use crate::model::{
    WallTime,
    notice::{Notice, Source},
};

const EVENTS: &str = "/metadata/scheduledevents?api-version=2020-07-01";
const NAME: &str = "/metadata/instance/compute/name?api-version=2021-02-01&format=text";
/// The first request switches the service on, which may take two minutes.
const FIRST_TIMEOUT: Duration = Duration::from_secs(130);

pub struct Azure {
    timeout: Duration,
    /// As events name this machine. In a scale set, that is not the Node's name.
    machine: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Document {
    events: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    #[serde(rename = "EventId")]
    id: String,
    #[serde(rename = "EventType")]
    kind: String,
    #[serde(rename = "EventStatus")]
    status: String,
    resources: Vec<String>,
    not_before: Option<String>,
}

pub fn feeds() -> Vec<Azure> {
    vec![Azure {
        timeout: FIRST_TIMEOUT,
        machine: None,
    }]
}

impl Feed for Azure {
    fn source(&self) -> Source {
        Source::ScheduledEvents
    }

    /// A preemption can come with only seconds to spare. A machine may ask five times a second.
    fn period(&self) -> Duration {
        Duration::from_millis(500)
    }

    async fn read(&mut self, service: &Service) -> Result<Answer, Fault> {
        // A name is believed only after a sound document, and only until the next fault.
        let known = self.machine.take();
        let document: Document = get(service, EVENTS, self.timeout).await?.json()?;
        self.timeout = TIMEOUT;
        let machine = match known {
            Some(known) => known,
            None => machine_name(get(service, NAME, TIMEOUT).await?.text()?)?,
        };
        let machine = self.machine.insert(machine);
        Ok(notices(document.events, machine, WallTime::now()))
    }
}

async fn get(service: &Service, path: &str, timeout: Duration) -> Result<Reply, Fault> {
    (service.ask(Method::GET, path, ("metadata", "true"), timeout)).await
}

fn machine_name(text: &str) -> Result<String, Fault> {
    let is_allowed = |it: char| it.is_alphanumeric() || "-_.".contains(it);
    if text.is_empty() || !text.chars().all(is_allowed) {
        return Err(Fault::odd(format_args!("{text:?} is no machine's name")));
    }
    Ok(text.to_owned())
}

fn notices(events: Vec<Value>, machine: &str, now: WallTime) -> Answer {
    let read = |entry| {
        notice(
            &serde_json::from_value(entry).map_err(Fault::odd)?,
            machine,
            now,
        )
    };
    let notices = events.into_iter().map(read);
    notices.filter_map(Result::transpose).collect()
}

fn notice(event: &Event, machine: &str, now: WallTime) -> Result<Option<Notice>, Fault> {
    if !(event.resources.iter()).any(|it| it.eq_ignore_ascii_case(machine)) {
        return Ok(None);
    }
    let kinds = ["Preempt", "Terminate", "Redeploy", "Reboot", "Freeze"];
    let kind = word(&event.kind, &kinds)?;
    // A pause of seconds costs less than a drain.
    if kind == "Freeze" {
        return Ok(None);
    }
    let has_started = word(&event.status, &["Scheduled", "Started"])? == "Started";
    let deadline = if has_started {
        now
    } else {
        time(event.not_before.as_deref().unwrap_or_default())?
    };
    Ok(Some(Notice {
        id: id(&event.id),
        may_be_over: has_started && matches!(kind, "Reboot" | "Redeploy"),
        ..Notice::new(kind, Some(deadline))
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
            time("2022-04-11T22:00:00Z").unwrap(),
        );
        let (due, fault) = (Some(time(later).ok()), Some(None));
        for (kind, status, not_before, machine, expected) in [
            ("Reboot", "Scheduled", later, "POOL_1", due),
            ("Reboot", "Started", "", "pool_1", Some(Some(now))),
            ("Reboot", "Scheduled", later, "pool_10", None),
            ("Freeze", "Scheduled", later, "pool_1", None),
            ("Thaw", "Scheduled", later, "pool_2", None),
            ("Thaw", "Scheduled", later, "pool_1", fault),
            ("Reboot", "Scheduled", "", "pool_1", fault),
        ] {
            let event = json!({
                "EventId": "A", "EventType": kind, "EventStatus": status,
                "NotBefore": not_before, "Resources": ["pool_0", machine],
            });
            let found = notices(vec![event.clone()], "pool_1", now).pop();
            assert_eq!(found.map(|it| it.ok()?.deadline), expected, "{event}");
        }
    }
}
