//! The faults, and the wait for service to be whole after each.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use plimsoll_lab::{
    Fault, Lab, PATIENCE, SeededRng, Server, ServingCertificate, Signal, eventually,
};
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    Size,
    churn::ChurningFleet,
    credentials::Keys,
    observer::{Observer, SKEW},
    tenants::Tenants,
};

/// How long a controller is given to go wrong: over the shortest scale-down window.
const TEMPTATION: Duration = Duration::from_secs(18);

#[derive(Clone, Copy)]
pub enum InjectedFault {
    Rotation,
    ApiServerDown,
    EtcdFrozen,
    WatchesExpired,
    LeaderFrozen,
    LeaderKilled,
    ClocksSkewed,
    /// Begins with the round, and so lasts through the faults before it.
    KubeletsSick,
}

/// From the end of a fault.
pub struct Recovery {
    /// Until both replicas serve everything, from new samples.
    pub metrics: Duration,
    /// Until a count is written and a claim is granted.
    pub controllers: Duration,
}

pub struct FaultInjector<'a> {
    pub replicas: [Server; 2],
    pub lab: Lab,
    pub observers: &'a [Observer<'a>; 2],
    pub population: &'a ChurningFleet,
    pub tenants: Tenants,
    pub keys: Keys,
    pub dice: SeededRng,
    pub size: Size,
    /// Since when one leader has been at work, on the same data.
    pub calm_since: Instant,
}

impl InjectedFault {
    pub const ROUND: [Self; 8] = [
        Self::Rotation,
        Self::ApiServerDown,
        Self::EtcdFrozen,
        Self::WatchesExpired,
        Self::LeaderFrozen,
        Self::LeaderKilled,
        Self::ClocksSkewed,
        Self::KubeletsSick,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rotation => "credentials rotated",
            Self::ApiServerDown => "API server down",
            Self::EtcdFrozen => "etcd frozen",
            Self::WatchesExpired => "watches expired",
            Self::LeaderFrozen => "leader frozen",
            Self::LeaderKilled => "leader killed",
            Self::ClocksSkewed => "clocks skewed",
            Self::KubeletsSick => "kubelets sick",
        }
    }
}

impl FaultInjector<'_> {
    pub async fn inject_and_recover(&mut self, trouble: InjectedFault) -> Result<Recovery> {
        self.keys.revoke_old_tokens(&self.lab).await?;
        let recovery = match trouble {
            InjectedFault::Rotation => self.rotate().await,
            InjectedFault::ApiServerDown => self.stop_api_server().await,
            InjectedFault::EtcdFrozen => self.freeze_etcd().await,
            InjectedFault::WatchesExpired => self.expire_watches().await,
            InjectedFault::LeaderFrozen => self.freeze_leader().await,
            InjectedFault::LeaderKilled => self.kill_leader().await,
            InjectedFault::ClocksSkewed => self.skew_clocks().await,
            InjectedFault::KubeletsSick => self.restore_kubelets().await,
        };
        if matches!(
            trouble,
            InjectedFault::ApiServerDown
                | InjectedFault::EtcdFrozen
                | InjectedFault::WatchesExpired
        ) {
            self.calm_since = Instant::now();
        }
        recovery.context(trouble.name())
    }

    /// To be called as a fault ends.
    pub async fn recover(&mut self) -> Result<Recovery> {
        self.recover_from(Instant::now(), Timestamp::now()).await
    }

    async fn recover_from(&mut self, ended: Instant, now: Timestamp) -> Result<Recovery> {
        let (observers, tenants) = (self.observers, &mut self.tenants);
        let metrics = async {
            await_all_served(observers, now, now).await?;
            Ok(ended.elapsed())
        };
        let controllers = async {
            tenants.ensure_unharmed().await?;
            tenants.order().await?;
            tenants.await_order().await?;
            anyhow::Ok(ended.elapsed())
        };
        let (metrics, controllers) = tokio::try_join!(metrics, controllers)?;
        self.tenants.ensure_unharmed().await?;
        for replica in &self.replicas {
            ensure!(replica.exit_status()?.is_none(), "a replica has exited");
        }
        Ok(Recovery {
            metrics,
            controllers,
        })
    }

    pub async fn break_kubelets(&mut self) -> Result<()> {
        let nodes = self.population.permanent_nodes();
        for tenth in nodes.chunks(10) {
            let node = self.dice.pick(&tenth.iter().collect::<Vec<_>>());
            self.population.broken_nodes().push(node.clone());
            let faults = [Fault::Hang, Fault::Status(500), Fault::Html, Fault::Refuse];
            node.set_fault(self.dice.pick(&faults)).await?;
        }
        Ok(())
    }

    async fn restore_kubelets(&mut self) -> Result<Recovery> {
        let sick = self.population.broken_nodes().clone();
        let (observers, calm_since) = (self.observers, &mut self.calm_since);
        eventually("the sick nodes' values expire", PATIENCE, async || {
            for node in &sick {
                if observers.iter().any(|it| it.serves(node.name())) {
                    *calm_since = Instant::now();
                    bail!("{} is served", node.name());
                }
            }
            Ok(())
        })
        .await?;
        sleep_until(self.calm_since + TEMPTATION).await;
        for node in sick {
            node.clear_fault().await?;
        }
        self.population.broken_nodes().clear();
        self.recover().await
    }

    async fn rotate(&mut self) -> Result<Recovery> {
        self.keys.rotate(&self.lab, &self.replicas).await?;
        for node in self.population.permanent_nodes() {
            node.set_certificate(ServingCertificate::Valid).await?;
        }
        self.recover().await
    }

    async fn stop_api_server(&mut self) -> Result<Recovery> {
        let turn = self.population.turn.lock().await;
        self.lab.stop_api_server();
        sleep(self.outage()).await;
        self.lab.restart_api_server().await?;
        drop(turn);
        self.recover().await
    }

    async fn freeze_etcd(&mut self) -> Result<Recovery> {
        let turn = self.population.turn.lock().await;
        self.lab.freeze_etcd()?;
        sleep(self.outage()).await;
        self.lab.thaw_etcd().await?;
        drop(turn);
        self.recover().await
    }

    /// The leader has its Lease, but an old picture of nodes and pods.
    async fn expire_watches(&mut self) -> Result<Recovery> {
        let turn = self.population.turn.lock().await;
        let cut_off = Timestamp::now();
        await_all_served(self.observers, cut_off, cut_off).await?;
        self.lab.cut_off_watches().await?;
        drop(turn);
        self.leader().await?;
        let newcomer = self.tenants.make_caches_stale().await?;
        sleep(self.size.resolution + TEMPTATION).await;
        self.tenants.return_the_load()?;
        for _ in ["a sample", "a whole window"] {
            await_all_served(self.observers, cut_off, Timestamp::now()).await?;
        }
        newcomer.delete().await?;
        self.tenants.ensure_unharmed().await?;
        self.lab.restore_watches().await?;
        let recovery = self.recover().await?;
        self.tenants.await_refusal().await?;
        Ok(recovery)
    }

    /// It stops in the midst of one order, and wakes when its successor has carried out another.
    async fn freeze_leader(&mut self) -> Result<Recovery> {
        let leader = self.leader().await?;
        self.tenants.ensure_unharmed().await?;
        self.tenants.order().await?;
        sleep(Duration::from_millis(self.dice.below(100))).await;
        self.replicas[leader].signal(Signal::STOP)?;
        self.await_lead(1 - leader).await?;
        self.tenants.await_order().await?;
        self.tenants.order().await?;
        self.tenants.await_order().await?;
        self.replicas[leader].signal(Signal::CONT)?;
        let (woke, now) = (Instant::now(), Timestamp::now());
        await_all_served(self.observers, now, now).await?;
        let metrics = woke.elapsed();
        let recovery = self.recover().await?;
        Ok(Recovery {
            metrics,
            ..recovery
        })
    }

    /// The first replica is spared, so that its memory can be followed to the end.
    async fn kill_leader(&mut self) -> Result<Recovery> {
        if self.leader().await? == 0 {
            self.replicas[0].signal(Signal::STOP)?;
            self.await_lead(1).await?;
            self.replicas[0].signal(Signal::CONT)?;
        }
        self.replicas[1].signal(Signal::KILL)?;
        self.await_lead(0).await?;
        let (ended, now) = (Instant::now(), Timestamp::now());
        self.replicas[1].restart().await?;
        self.recover_from(ended, now).await
    }

    /// A third go ahead and a third behind. Service must be whole while they are off, too.
    async fn skew_clocks(&mut self) -> Result<Recovery> {
        let mut offsets = [SKEW, -SKEW, SignedDuration::ZERO];
        offsets.rotate_left(self.dice.pick(&[0, 1, 2]));
        let nodes = self.population.permanent_nodes();
        for (node, offset) in nodes.iter().zip(offsets.into_iter().cycle()) {
            node.set_clock_offset(offset);
        }
        let skewed = self.recover().await?;
        for node in nodes {
            node.set_clock_offset(SignedDuration::ZERO);
        }
        let righted = self.recover().await?;
        Ok(Recovery {
            metrics: skewed.metrics.max(righted.metrics),
            ..righted
        })
    }

    fn outage(&mut self) -> Duration {
        let (shortest, longest) = self.size.outage;
        Duration::from_secs(shortest + self.dice.below(longest - shortest))
    }

    async fn leader(&self) -> Result<usize> {
        eventually("a replica leads", PATIENCE, async || {
            for replica in 0..self.replicas.len() {
                if self.leads(replica).await? {
                    return Ok(replica);
                }
            }
            bail!("neither does")
        })
        .await
    }

    async fn await_lead(&mut self, replica: usize) -> Result<()> {
        eventually("the other replica leads", PATIENCE, async || {
            ensure!(self.leads(replica).await?);
            Ok(())
        })
        .await?;
        self.calm_since = Instant::now();
        Ok(())
    }

    async fn leads(&self, replica: usize) -> Result<bool> {
        let admin = (self.replicas[replica].https()).identity(&self.lab.pki().admin);
        let page = admin.get("/metrics").await?.success()?;
        Ok(page.text().lines().any(|it| it == "plimsoll_leader 1"))
    }
}

async fn await_all_served(
    observers: &[Observer<'_>],
    settled: Timestamp,
    sampled: Timestamp,
) -> Result<()> {
    eventually("service is whole", PATIENCE, async || {
        (observers.iter()).try_for_each(|it| it.ensure_all_served(settled, sampled))
    })
    .await
}
