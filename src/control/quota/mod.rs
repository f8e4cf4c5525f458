//! Decides claims. The watches say when there is work; a round then does it on fresh facts.

mod counters;
mod desk;
mod round;

use std::{sync::Arc, time::Duration};

use kube::runtime::events::EventType;
use tokio::time::{Instant, sleep, sleep_until};

pub use self::counters::Counters;
use self::desk::Desk;
use super::Context;
use crate::model::Controller;

/// Changes come in bursts, and each look costs a scan of the quotas.
const PACE: Duration = Duration::from_millis(200);
/// For what no watch announces: a retry, the numbers of a waiting claim, a grace period's end.
const SECOND_LOOK: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Settings {
    /// Where the ledger is.
    pub home: String,
    pub counters: Arc<Counters>,
}

/// Runs for ever.
pub async fn run(context: Context, settings: Settings) {
    let (index, watched) = (&context.index, &context.index.quota);
    tokio::join!(
        index.synced(),
        watched.use_quotas(),
        watched.use_namespaces(),
        watched.use_claims()
    );
    let mut desk = Desk::new(&context, &settings);
    let (mut complained, mut switches) = (None, context.switches.clone());
    loop {
        context.until_active(Controller::Quota).await;
        // Taken before the look, so that what changes during it wakes the next one.
        let (mut claims, mut quotas) = (watched.claims.changes(), watched.quotas.changes());
        let (mut namespaces, mut config) = (watched.namespaces.changes(), watched.config_changes());
        let (mut pods, mut nodes) = (index.pods.changes(), index.nodes.changes());

        let complaint = watched.complaint();
        if let Some(it) = complaint.as_ref().filter(|_| complaint != complained) {
            (context.writer).event(it.about.clone(), EventType::Warning, it.reason, &it.note);
        }
        complained = complaint;
        let has_work = match watched.config() {
            Some(config) => desk.look(&config).await,
            None => false,
        };

        let second_look = Instant::now() + SECOND_LOOK;
        sleep(PACE).await;
        tokio::select! {
            _ = claims.changed() => {}
            _ = quotas.changed() => {}
            _ = namespaces.changed() => {}
            _ = config.changed() => {}
            () = switches.changed() => {}
            _ = pods.changed(), if has_work => {}
            _ = nodes.changed(), if has_work => {}
            () = sleep_until(second_look), if has_work => {}
        }
    }
}
