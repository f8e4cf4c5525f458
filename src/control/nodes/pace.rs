//! When the next plan is due.

use std::{hash::BuildHasher, time::Duration};

use foldhash::fast::FixedState;
use futures::future::select_all;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};

use crate::{
    cluster::ClusterApi,
    control::Context,
    model::{Controller, Mode, Scheduling},
};

/// The least time between two looks at the pods, and so between two plans.
const REST: Duration = Duration::from_secs(1);
/// The pods of one burst are packed together, if that is over this soon.
const LONGEST_BURST: Duration = Duration::from_secs(2);
const END_OF_BURST: Duration = Duration::from_millis(400);

pub struct Pace {
    context: Context,
    mode: Mode,
    /// Of the groups, and then of Machines and nodes.
    news: [watch::Receiver<bool>; 3],
    pods: watch::Receiver<bool>,
    /// A digest of the pods that the scheduler has refused.
    refused: u64,
    last_look: Option<Instant>,
}

impl Pace {
    pub fn new(context: &Context, api: &ClusterApi) -> Self {
        let index = &context.index;
        Self {
            context: context.clone(),
            mode: context.mode(Controller::Nodes),
            news: [
                api.groups.changes(),
                api.machines.changes(),
                index.nodes.changes(),
            ],
            pods: index.pods.changes(),
            refused: 0,
            last_look: None,
        }
    }

    /// Ends after `wait`, or at news that may change the plan. With no `wait` there is no group,
    /// and only news of one counts.
    pub async fn next(&mut self, wait: Option<Duration>) {
        let due = wait.map(|it| Instant::now() + it);
        loop {
            if let Some(last_look) = self.last_look {
                sleep_until(last_look + REST).await;
            }
            let is_due = self.await_news(due).await;
            let has_other_pods = due.is_some() && self.await_end_of_burst().await;
            self.last_look = Some(Instant::now());
            if is_due || has_other_pods {
                self.news
                    .iter_mut()
                    .for_each(watch::Receiver::mark_unchanged);
                return;
            }
        }
    }

    /// False if the news is only that some pod has changed.
    async fn await_news(&mut self, due: Option<Instant>) -> bool {
        let (mut leadership, mut switches) = (
            self.context.leadership.clone(),
            self.context.switches.clone(),
        );
        let kinds = if due.is_some() { self.news.len() } else { 1 };
        loop {
            let mode = self.context.mode(Controller::Nodes);
            if std::mem::replace(&mut self.mode, mode) != mode {
                return true;
            }
            let news = select_all(
                self.news[..kinds]
                    .iter_mut()
                    .map(|it| Box::pin(it.changed())),
            );
            tokio::select! {
                biased;
                _ = news => return true,
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => return true,
                _ = self.pods.changed(), if due.is_some() => return false,
                () = leadership.changed() => {}
                () = switches.changed() => {}
            }
        }
    }

    /// Says whether other pods are refused than at the last look.
    async fn await_end_of_burst(&mut self) -> bool {
        let (before, limit) = (self.refused, Instant::now() + LONGEST_BURST);
        while self.look() && Instant::now() < limit {
            sleep(END_OF_BURST).await;
        }
        self.refused != before
    }

    fn look(&mut self) -> bool {
        self.pods.mark_unchanged();
        let pods = &self.context.index.pods;
        let refused = pods.scan(None, |it| it.scheduling == Scheduling::Refused);
        let digest = refused.fold(0, |all, it| all ^ FixedState::default().hash_one(&it.uid));
        std::mem::replace(&mut self.refused, digest) != digest
    }
}
