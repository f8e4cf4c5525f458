//! The HPA controller must not undo a raise, and the two must not exceed a policy together.
//!
//! The kubelets here show a change within seconds, so a burst is gone from the live samples long
//! before the HPA's next evaluation.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use plimsoll_lab::{
    Cpu, Fleet, Lab, PATIENCE, PodPage, PodSpec, Program, ReplicaLog, Server, Usage, eventually,
    objects,
};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::await_acceleration;
use crate::{install::fixture::plimsoll, support::*};

const BURSTS: u32 = 24;
const HPA_PERIOD: Duration = Duration::from_secs(15);
const SCALE_DOWN_WINDOW: Duration = Duration::from_secs(40);
/// The watch shows each write a moment late.
const WATCH_DELAY: Duration = Duration::from_secs(2);

struct BurstScenarios<'a> {
    lab: &'a Lab,
    fleet: &'a Fleet,
    log: ReplicaLog,
}

#[tokio::test]
async fn no_raise_is_undone_and_no_policy_is_exceeded() -> Result<()> {
    let window =
        format!("--horizontal-pod-autoscaler-downscale-stabilization={SCALE_DOWN_WINDOW:?}");
    let lab = &Lab::builder()
        .controllers()
        .flag(Program::ControllerManager, window)
        .start()
        .await?;
    let fleet = &lab.fleet().nodes(3).start().await?;
    install_rights(lab, &[]).await?;
    let start_server = || lab.server(PLIMSOLL).flag(Server::SCRAPE_LOOPBACK).start();
    let leader = start_server().await?;
    await_gauge(lab, &leader, "plimsoll_leader", "1").await?;
    // The HPA reads the replica that did not decide.
    let other = start_server().await?;
    other
        .register(&[
            "metrics.k8s.io/v1beta1",
            "custom.metrics.k8s.io/v1beta1",
            "custom.metrics.k8s.io/v1beta2",
        ])
        .await?;
    kubectl(
        lab,
        &format!("label namespace {NAMESPACE} plimsoll.dev/accelerate=true"),
    )
    .await?;

    let scenarios = BurstScenarios {
        lab,
        fleet,
        log: ReplicaLog::start(lab, NAMESPACE),
    };
    concurrently![
        scenarios.cpu_bursts(),
        scenarios.custom_metric_burst("pods", objects::pods_metric("queue", 10)),
        scenarios.custom_metric_burst("object", objects::service_metric("object", "queue", 10)),
        scenarios.one_pod_a_minute(),
        scenarios.dry_run(),
    ]?;

    let explained = plimsoll(lab, &format!("explain hpa/burst-0 -n {NAMESPACE}")).await?;
    ensure!(explained.contains("Scaled up:    from ") && explained.contains("ago: cpu is "));
    let managers = kubectl(
        lab,
        "get hpa -A --show-managed-fields -o jsonpath={..manager}",
    )
    .await?;
    ensure!(!managers.contains("plimsoll"), "{managers}");
    let raises: u32 = own_metric(
        lab,
        &leader,
        r#"plimsoll_hpa_raises_total{result="raised"}"#,
    )
    .await?
    .parse()?;
    let gained: f64 = own_metric(
        lab,
        &leader,
        r#"plimsoll_hpa_gained_seconds_total{result="raised"}"#,
    )
    .await?
    .parse()?;
    println!("{raises} raises gained {gained:.0} s");
    ensure!(raises >= BURSTS && gained > 0.0);
    Ok(())
}

impl BurstScenarios<'_> {
    /// Its pods request 50m, and its target is 50m a pod.
    async fn create(
        &self,
        name: &str,
        millicores: u64,
        edit: impl FnOnce(&mut Value),
    ) -> Result<()> {
        self.fleet
            .spread_load("app", name, Cpu::millicores(millicores));
        let mut hpa = objects::hpa(NAMESPACE, name, &[objects::cpu_metric(100)]);
        edit(&mut hpa);
        self.lab.apply(&workload(DEPLOYMENT, name, 1)).await?;
        self.lab.backdate_app(NAMESPACE, name).await?;
        self.lab.apply(&hpa).await
    }

    /// Repeats a burst that the HPA was the first to see, so that each ends with a raise by Plimsoll.
    async fn burst_until_raised(&self, name: &str, set_busy: impl Fn(bool)) -> Result<()> {
        await_acceleration(self.lab, name, "state", "Active").await?;
        loop {
            let seen = self.log.changes(name).last().map(|it| it.at);
            set_busy(true);
            let raise = self
                .log
                .await_change(name, |it| Some(it.at) > seen && it.to > it.from)
                .await?;
            set_busy(false);
            let drop = self
                .log
                .await_change(name, |it| it.at > raise.at && it.to < raise.to)
                .await?;
            ensure!(
                drop.at - raise.at + WATCH_DELAY >= SCALE_DOWN_WINDOW,
                "{name} was scaled back after {:?}",
                drop.at - raise.at
            );
            if !events(self.lab, name, "AcceleratedRescale")
                .await?
                .is_empty()
            {
                return Ok(());
            }
            DEPLOYMENT.await_replicas(self.lab, name, 1).await?;
        }
    }

    async fn cpu_bursts(&self) -> Result<()> {
        let burst = async |number: u32| {
            let name = &format!("burst-{number}");
            // The controller has other code for an HPA that has a `behavior`.
            let behavior = (number % 2 == 1).then(|| json!({"scaleDown": {"stabilizationWindowSeconds": SCALE_DOWN_WINDOW.as_secs()}}));
            self.create(name, 1, |it| it["spec"]["behavior"] = json!(behavior))
                .await?;
            await_acceleration(self.lab, name, "state", "Active").await?;
            // It has just been evaluated. This spreads the bursts over most of the time until the next.
            sleep(HPA_PERIOD * number / BURSTS / 2).await;
            let set_busy = |is_busy| {
                self.fleet
                    .spread_load("app", name, Cpu::millicores(if is_busy { 140 } else { 1 }));
            };
            self.burst_until_raised(name, set_busy).await
        };
        try_join_all((0..BURSTS).map(burst)).await.map(drop)
    }

    /// The Deployment is paused, since the pods that it would start have no page.
    async fn custom_metric_burst(&self, name: &str, metric: Value) -> Result<()> {
        let pod = PodSpec::new(NAMESPACE, name)
            .label("app", name)
            .container("app", Usage::new(1, 16));
        let pod = self
            .fleet
            .node(0)
            .run(pod.scraped_at(self.fleet.port()))
            .await?;
        let page = pod.serve(PodPage::text("queue 1")).await?;
        let mut deployment = workload(DEPLOYMENT, name, 1);
        deployment["spec"]["paused"] = true.into();
        let service = objects::service(NAMESPACE, name, self.fleet.port());
        self.lab
            .apply(&json!([
                deployment,
                service,
                objects::hpa(NAMESPACE, name, &[metric])
            ]))
            .await?;
        let set_busy =
            |is_busy| page.set_page(PodPage::text(if is_busy { "queue 30" } else { "queue 1" }));
        self.burst_until_raised(name, set_busy).await
    }

    async fn one_pod_a_minute(&self) -> Result<()> {
        let policy =
            json!({"scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}]}});
        self.create("strict", 1000, |it| it["spec"]["behavior"] = policy)
            .await?;
        await_acceleration(self.lab, "strict", "reason", "StrictScaleUpPolicy").await?;
        await_event(
            self.lab,
            "strict",
            "NotAccelerated",
            "and only the HPA scales",
        )
        .await?;
        let first = self.log.await_change("strict", |_| true).await?;
        let second = self
            .log
            .await_change("strict", |it| it.at > first.at)
            .await?;
        assert_eq!([first.to, second.to], [2, 3]);
        ensure!(second.at - first.at + WATCH_DELAY >= Duration::from_mins(1));
        Ok(())
    }

    async fn dry_run(&self) -> Result<()> {
        let annotations = json!({"plimsoll.dev/accelerate": "dry-run"});
        self.create("trial", 1, |it| it["metadata"]["annotations"] = annotations)
            .await?;
        await_acceleration(self.lab, "trial", "state", "DryRun").await?;
        self.fleet.spread_load("app", "trial", Cpu::millicores(140));
        await_event(
            self.lab,
            "trial",
            "AcceleratedRescaleDryRun",
            "reason: cpu is",
        )
        .await?;
        await_event(self.lab, "trial", "SuccessfulRescale", "New size: 3").await?;
        ensure!(
            events(self.lab, "trial", "AcceleratedRescale")
                .await?
                .is_empty()
        );

        // The label works as the annotation does.
        kubectl(
            self.lab,
            &format!("-n {NAMESPACE} annotate hpa trial plimsoll.dev/accelerate-"),
        )
        .await?;
        kubectl(
            self.lab,
            &format!("-n {NAMESPACE} label hpa trial plimsoll.dev/accelerate=false"),
        )
        .await?;
        eventually("its report is deleted", PATIENCE, async || {
            ensure!(!names(&self.lab.get(&ACCELERATION.collection()).await?).contains(&"trial"));
            Ok(())
        })
        .await
    }
}
