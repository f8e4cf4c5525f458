//! The quota controller's loop. It tells from the caches whether a batch is needed.

use std::{collections::HashSet, time::Duration};

use kube::runtime::events::EventType;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tracing::warn;

use super::{
    batch::ClaimBatch,
    context::{FailedNamespaces, QuotaController},
};
use crate::{
    cluster::{
        ChangeReceiver, RequestError, Suspension,
        quota::{ConfigProblem, ConfigState},
    },
    model::{
        ControllerMode, Uid,
        quota::{ClaimPhase, QuotaConfig},
    },
    policy::quota::{
        ClaimDecision, NamespaceAwaitingDefault, QueuedClaim, QuotaAccounting,
        namespaces_awaiting_default, queue_undecided_claims,
    },
    runner::{Reconciler, Requeue, Runner},
};

/// Changes come in bursts, and each costs a scan of the quotas.
const MIN_RECONCILE_INTERVAL: Duration = Duration::from_millis(200);
/// For what no watch announces: a retry, the numbers of a waiting claim, a grace period's end.
const RECHECK_INTERVAL: Duration = Duration::from_secs(5);

impl QuotaController {
    /// Runs for ever.
    pub async fn run(mut self, runner: Runner) {
        let (quota, pods) = (&self.quota, &self.pods);
        // On every replica, for the quota API and the gauges.
        let first_lists = async {
            tokio::join!(
                pods.wait_for_sync(),
                quota.wait_for_quota_sync(),
                quota.namespaces.wait_for_sync(),
                quota.claims.wait_for_sync()
            )
        };
        runner.pause_until(&self.gate, first_lists).await;
        // A batch reads claims, quotas and pods again from the API server.
        self.gate = self
            .gate
            .with_required_watches([&self.nodes.status, &quota.config_status]);
        let new_reconciler = || QuotaReconciler {
            controller: &self,
            objects: [
                quota.claims.changes(),
                quota.quotas.changes(),
                quota.namespaces.changes(),
            ]
            .into(),
            config: quota.config_changes(),
            pods_and_nodes: [pods.changes(), self.nodes.changes()].into(),
            has_open_work: false,
            last_pass: Instant::now(),
            failed: FailedNamespaces::new(),
            reported_config_problem: None,
            reported_in_dry_run: HashSet::new(),
        };
        runner
            .run_controller(self.gate.clone(), new_reconciler)
            .await;
    }
}

struct QuotaReconciler<'a> {
    controller: &'a QuotaController,
    objects: ChangeReceiver,
    config: watch::Receiver<Option<ConfigState>>,
    pods_and_nodes: ChangeReceiver,
    /// Whether a claim is open, or a namespace lacks its default.
    has_open_work: bool,
    last_pass: Instant,
    failed: FailedNamespaces,
    reported_config_problem: Option<ConfigProblem>,
    /// Each claim's UID and generation, with the phase that it would get.
    reported_in_dry_run: HashSet<(Uid, i64, &'static str)>,
}

impl Reconciler for QuotaReconciler<'_> {
    async fn reconcile(&mut self, mode: ControllerMode) -> Requeue {
        self.objects.mark_seen();
        self.pods_and_nodes.mark_seen();
        self.config.mark_unchanged();
        let QuotaController { quota, client, .. } = self.controller;
        let problem = quota.config_problem();
        if let Some(it) = problem
            .as_ref()
            .filter(|_| problem != self.reported_config_problem)
        {
            client.publish_event(it.about.clone(), EventType::Warning, it.reason, &it.note);
        }
        (self.reported_config_problem, self.has_open_work) = (problem, false);
        let Some(config) = quota.config() else {
            return Requeue::OnChange;
        };
        match self.process_claims(mode, &config).await {
            Ok(()) | Err(RequestError::Conflict) if self.has_open_work => {
                Requeue::After(RECHECK_INTERVAL)
            }
            Ok(()) | Err(RequestError::Conflict) => Requeue::OnChange,
            Err(error) => {
                warn!(error = error.to_string(), "cannot decide quota claims");
                Requeue::WithBackoff
            }
        }
    }

    async fn changed(&mut self) {
        sleep(MIN_RECONCILE_INTERVAL).await;
        tokio::select! {
            () = self.objects.next() => {}
            _ = self.config.changed() => {}
            () = self.pods_and_nodes.next(), if self.has_open_work => {}
        }
    }

    async fn suspend(&mut self, _: &Suspension) {}
}

impl QuotaReconciler<'_> {
    async fn process_claims(
        &mut self,
        mode: ControllerMode,
        config: &QuotaConfig,
    ) -> Result<(), RequestError> {
        let (controller, cache) = (self.controller, &self.controller.quota);
        let claims: Vec<_> = cache.claims.scan(None, |_| true).collect();
        // The nodes matter only once there is a claim.
        let nodes = (!claims.is_empty()).then(|| controller.nodes.scan(None, |_| true));
        let quotas = cache.quotas.scan(None, |_| true);
        let accounting = QuotaAccounting::new(config, nodes.into_iter().flatten(), quotas);
        let steps = queue_undecided_claims(&claims, &accounting);
        let lacking = namespaces_awaiting_default(
            cache.namespaces.scan(None, |_| true),
            &claims,
            &accounting,
        );
        self.has_open_work = !steps.is_empty() || !lacking.is_empty();

        if mode == ControllerMode::DryRun {
            self.report_dry_run(&steps, accounting);
            return Ok(());
        }
        self.failed.retain(|_, at| at.elapsed() < RECHECK_INTERVAL);
        let is_due = |step: &QueuedClaim| {
            let Some((ClaimPhase::Pending, details)) = &step.claim.decision else {
                return true;
            };
            let verdict = step.decide(
                &accounting,
                controller.cached_requests(&step.claim.namespace),
            );
            verdict.is_none_or(|it| {
                it.phase() != ClaimPhase::Pending
                    || self.last_pass.elapsed() >= RECHECK_INTERVAL && it.to_string() != *details
            })
        };
        let mut steps = (steps.iter())
            .filter(|it| controller.should_process(&it.claim.namespace, &self.failed));
        let is_default_due = |it: &NamespaceAwaitingDefault| {
            let name = &it.namespace;
            let verdict =
                || accounting.decide_default_claim(name, controller.cached_requests(name));
            controller.should_process(name, &self.failed)
                && (!it.has_claim
                    || !accounting.has_provisional_limit(name)
                    || verdict().phase() == ClaimPhase::Accepted)
        };
        if steps.any(is_due) || lacking.iter().any(is_default_due) {
            self.last_pass = Instant::now();
            Box::pin(ClaimBatch::run(controller, &mut self.failed, config)).await?;
        }
        Ok(())
    }

    /// Reports what would become of each claim, once.
    fn report_dry_run(&mut self, steps: &[QueuedClaim], mut accounting: QuotaAccounting) {
        let before = std::mem::take(&mut self.reported_in_dry_run);
        for step in steps {
            let claim = &step.claim;
            let requests = self.controller.cached_requests(&claim.namespace);
            let Some(verdict) = step.decide(&accounting, requests) else {
                continue;
            };
            if let ClaimDecision::Accepted(amounts) = verdict {
                accounting.record_grant(&claim.namespace, amounts);
            }
            let phase = verdict.phase().name();
            let key = (claim.uid.clone(), claim.generation, phase);
            if !before.contains(&key) {
                let note = format!("would be {phase}: {verdict}");
                self.controller
                    .publish_claim_event(claim, EventType::Normal, "DryRun", &note);
            }
            self.reported_in_dry_run.insert(key);
        }
    }
}
