//! Keeps one task running for each `Autoscaler`, while this replica leads.

mod gather;
mod metrics;
mod publish;
mod quota;
mod rest;
mod rival;
mod status;
mod suggestions;
mod target;
mod worker;

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

pub use self::metrics::Metrics;
use self::worker::Worker;
use super::Context;
use crate::model::{Controller, Mode, Name, ObjectRef, Uid, custom::Inspect};

const TICK: Duration = Duration::from_millis(250);

pub struct Settings {
    /// The targets of proportional scaling, each with its namespace.
    pub taken: Vec<(Name, ObjectRef)>,
    /// `None` when custom metrics are switched off.
    pub inspect: Option<Inspect>,
    pub metrics: Metrics,
}

/// Runs for ever. A task that is dropped takes its history with it, so whoever starts next
/// begins with a whole scale-down window.
pub async fn run(context: Context, settings: Arc<Settings>) {
    let index = &context.index;
    tokio::join!(index.use_autoscalers(), index.synced());
    let mut changes = index.autoscalers.changes();
    // Those that were listed before this are news too.
    changes.mark_changed();
    let mut tasks: HashMap<Uid, AbortOnDropHandle<()>> = HashMap::new();
    loop {
        if context.mode(Controller::Autoscaler) == Mode::Off {
            tasks.clear();
            changes.mark_changed();
        } else if changes.has_changed().unwrap_or(false) {
            changes.mark_unchanged();
            let mut before = std::mem::take(&mut tasks);
            for autoscaler in index.autoscalers.scan(None, |_| true) {
                let start = || {
                    AbortOnDropHandle::new(tokio::spawn(
                        Worker::new(context.clone(), settings.clone()).run(autoscaler.clone()),
                    ))
                };
                let running = before
                    .remove(&autoscaler.uid)
                    .filter(|task| !task.is_finished());
                tasks.insert(autoscaler.uid.clone(), running.unwrap_or_else(start));
            }
        }
        if tasks.is_empty() && changes.changed().await.is_ok() {
            changes.mark_changed();
        }
        sleep(TICK).await;
    }
}
