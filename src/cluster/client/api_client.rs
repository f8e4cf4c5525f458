//! The handle through which controllers write, and their Events.
//!
//! Each kind's module adds its own requests. Every change is conditional on what was read.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Client,
    runtime::events::{Event, EventType, Recorder},
};
use tokio::{sync::Semaphore, time::timeout};
use tracing::warn;

use crate::cluster::call;

/// The API server takes 1,024 bytes.
const MAX_NOTE_BYTES: usize = 1000;
/// A burst of Events must not slow down the writes that they tell of.
const EVENTS_AT_ONCE: usize = 2;
/// An Event that has queued for so long is dropped, which bounds the queue.
const EVENT_PATIENCE: Duration = Duration::from_mins(1);

#[derive(Clone)]
pub struct Writer {
    client: Client,
    events: Recorder,
    event_turns: Arc<Semaphore>,
}

impl Writer {
    pub fn new(client: Client) -> Self {
        Self {
            events: Recorder::new(client.clone(), "plimsoll".into()),
            event_turns: Arc::new(Semaphore::new(EVENTS_AT_ONCE)),
            client,
        }
    }

    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// An Event that cannot be written is logged, and holds nothing up.
    pub fn event(&self, about: ObjectReference, kind: EventType, reason: &str, note: &str) {
        let note = note[..note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned();
        // The recorder merges Events with the same reason and action, and would keep the first note.
        let action = format!("{reason}-{:08x}", fingerprint(&note));
        let event = Event {
            type_: kind,
            reason: reason.to_owned(),
            note: Some(note),
            action,
            secondary: None,
        };
        let (events, turns) = (self.events.clone(), self.event_turns.clone());
        tokio::spawn(async move {
            let Ok(_turn) = timeout(EVENT_PATIENCE, turns.acquire()).await else {
                return warn!("dropping an Event: they come faster than the API server takes them");
            };
            if let Err(error) = call(events.publish(&event, &about)).await {
                warn!(error = error.to_string(), "cannot write an Event");
            }
        });
    }
}

fn fingerprint(text: &str) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::fast::FixedState::default(), text) >> 32
}
