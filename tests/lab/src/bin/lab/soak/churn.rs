//! The nodes and pods that come and go, and the truth about each.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use anyhow::Result;
use jiff::Timestamp;
use parking_lot::Mutex;
use plimsoll_lab::{Fleet, Lab, Node, Pod, PodSpec, SeededRng, Usage};
use tokio::time::sleep;

use super::Size;

pub const NAMESPACE: &str = "churn";
const CHURN_PERIOD: Duration = Duration::from_secs(1);
/// The visiting node comes or goes once in so many replacements of a pod.
const VISIT_ODDS: u64 = 20;

pub struct ChurningFleet {
    fleet: Fleet,
    pods: Vec<Pod>,
    /// By the name of a node or pod, oldest first.
    lives: Mutex<HashMap<String, Vec<ObjectLifetime>>>,
    sick: Mutex<Vec<Node>>,
    replaced: AtomicUsize,
    /// Held to stop the churn while the API server cannot take writes.
    pub turn: tokio::sync::Mutex<()>,
}

/// One holder of a name.
#[derive(Clone, Debug)]
pub struct ObjectLifetime {
    pub node: String,
    pub usage: Usage,
    /// From just before it was made until just after it was removed.
    pub from: Timestamp,
    pub until: Option<Timestamp>,
    /// When the last of those two changes was complete. `None` during one.
    pub settled: Option<Timestamp>,
}

impl ChurningFleet {
    pub async fn start(lab: &Lab, size: Size) -> Result<Self> {
        let mut this = Self {
            fleet: lab.fleet().nodes(size.nodes + 1).start().await?,
            pods: Vec::new(),
            lives: Mutex::default(),
            sick: Mutex::default(),
            replaced: AtomicUsize::default(),
            turn: tokio::sync::Mutex::default(),
        };
        for node in this.fleet.nodes() {
            (this.begin(node.name(), node, node.usage(), async { Ok(()) })).await?;
        }
        for number in 0..this.permanent_nodes().len() * size.pods_per_node {
            let node = &this.permanent_nodes()[number % this.permanent_nodes().len()];
            let pod = this.run(&format!("pod-{number}"), node, number).await?;
            this.pods.push(pod);
        }
        Ok(this)
    }

    /// The nodes that stay.
    pub fn permanent_nodes(&self) -> &[Node] {
        &self.fleet.nodes()[1..]
    }

    pub fn transient_node(&self) -> &Node {
        self.fleet.node(0)
    }

    /// Replaces the pods in turn, each under its old name, for ever.
    pub async fn churn(&self, mut dice: SeededRng) -> Result<()> {
        let (mut pods, visitor, mut is_visiting) = (self.pods.clone(), self.transient_node(), true);
        loop {
            sleep(CHURN_PERIOD).await;
            let _turn = self.turn.lock().await;
            let serial = pods.len() + self.replaced.fetch_add(1, Relaxed);
            let old = &mut pods[serial % self.pods.len()];
            self.end(old.name(), old.delete()).await?;
            let elsewhere = dice.pick(&self.permanent_nodes().iter().collect::<Vec<_>>());
            let node = dice.pick(&[old.node(), elsewhere]);
            *old = self.run(old.name(), node, serial).await?;

            if dice.below(VISIT_ODDS) == 0 {
                let name = visitor.name();
                if is_visiting {
                    self.end(name, visitor.leave()).await?;
                } else {
                    (self.begin(name, visitor, visitor.usage(), visitor.rejoin())).await?;
                }
                is_visiting = !is_visiting;
            }
        }
    }

    /// How often the least replaced pod has been.
    pub fn turnover(&self) -> usize {
        self.replaced.load(Relaxed) / self.pods.len()
    }

    pub fn lifetimes_of(&self, name: &str) -> Vec<ObjectLifetime> {
        self.lives.lock().get(name).cloned().unwrap_or_default()
    }

    /// The last life of each name, if nothing has happened to it since `time`.
    pub fn settled_before(&self, time: Timestamp) -> Vec<(String, ObjectLifetime)> {
        let lives = self.lives.lock();
        let last = (lives.iter()).filter_map(|(name, it)| Some((name.clone(), it.last()?.clone())));
        last.filter(|(_, it)| it.settled.is_some_and(|at| at <= time))
            .collect()
    }

    pub fn broken_nodes(&self) -> parking_lot::MutexGuard<'_, Vec<Node>> {
        self.sick.lock()
    }

    /// Neighbours and successors differ in usage, so that a mix-up shows.
    async fn run(&self, name: &str, node: &Node, serial: usize) -> Result<Pod> {
        let step = serial as u64 % 23;
        let usage = Usage::new(100 + 20 * step, 64 + 8 * step);
        let spec = PodSpec::new(NAMESPACE, name).label("serial", &serial.to_string());
        let run = node.run(spec.container("app", usage));
        self.begin(name, node, usage, run).await
    }

    async fn begin<T>(
        &self,
        name: &str,
        node: &Node,
        usage: Usage,
        make: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let life = ObjectLifetime {
            node: node.name().to_owned(),
            usage,
            from: Timestamp::now(),
            until: None,
            settled: None,
        };
        self.lives.lock().entry(name.into()).or_default().push(life);
        let created = make.await?;
        self.amend(name, |life| life.settled = Some(Timestamp::now()));
        Ok(created)
    }

    async fn end(&self, name: &str, remove: impl Future<Output = Result<()>>) -> Result<()> {
        self.amend(name, |life| life.settled = None);
        remove.await?;
        let now = Some(Timestamp::now());
        self.amend(name, |life| (life.until, life.settled) = (now, now));
        Ok(())
    }

    fn amend(&self, name: &str, change: impl FnOnce(&mut ObjectLifetime)) {
        if let Some(life) = self.lives.lock().get_mut(name).and_then(|it| it.last_mut()) {
            change(life);
        }
    }
}
