//! Keeps a connection to each agent that reads usage, and tells it which containers to read.

mod connection;
mod plan;

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

pub use self::connection::AgentConnector;
use self::plan::{find_agents, watched_containers_by_node};
use crate::{
    cluster::ClusterCache,
    model::Selector,
    runner::{KeyedTasks, Runner},
    store::AgentConnection,
};

/// A container has no sample for its first window anyway, so a second's delay costs little.
const MIN_PLAN_INTERVAL: Duration = Duration::from_secs(1);
const MAX_PLAN_INTERVAL: Duration = Duration::from_secs(10);
/// Under churn, this keeps planning to 2 % of a core.
const IDLE_TO_BUSY_RATIO: u32 = 50;

pub struct AgentSupervisor {
    pub cache: Arc<ClusterCache>,
    pub connector: Arc<AgentConnector>,
    pub nodes: Selector,
    pub runner: Runner,
}

impl AgentSupervisor {
    /// Runs for ever. Sets `has_agents` when it first finds one.
    pub async fn run(self, has_agents: watch::Sender<bool>) {
        let (cache, connector) = (&*self.cache, &self.connector);
        cache.wait_for_sync().await;
        let (mut scalers, mut targets) = (cache.scaler_changes(), cache.scrape_target_changes());
        let mut tasks = KeyedTasks::new(&self.runner, "agent-connection");
        loop {
            let began = Instant::now();
            let agents = find_agents(cache, &connector.namespace, &self.nodes);
            tasks.retain(|agent| {
                let is_kept = agents.contains(agent);
                if !is_kept {
                    connector
                        .store
                        .set_agent_connection(&agent.node, AgentConnection::Absent);
                }
                is_kept
            });
            if !agents.is_empty() {
                has_agents.send_if_modified(|it| !std::mem::replace(it, true));
                let mut watched = watched_containers_by_node(cache);
                for agent in agents {
                    let (connector, containers) = (
                        connector.clone(),
                        watched.remove(&agent.node).unwrap_or_default(),
                    );
                    tasks.upsert(agent.clone(), containers, move |containers| {
                        connector.clone().stay_connected(agent.clone(), containers)
                    });
                }
            }
            sleep(
                (began.elapsed() * IDLE_TO_BUSY_RATIO).clamp(MIN_PLAN_INTERVAL, MAX_PLAN_INTERVAL),
            )
            .await;
            tokio::select! {
                () = scalers.next() => {}
                () = targets.next() => {}
            }
        }
    }
}
