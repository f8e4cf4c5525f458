//! Simulates quotas on a running cluster, with the user's rights and nothing installed.

mod scalers;
mod snapshot;
mod terminal;

use anyhow::Result;
use kube::Client;
use serde::Serialize;
use serde_json::{Value, json};

use self::snapshot::ClusterSnapshot;
use crate::{
    model::{
        Name, SanitizedText, Selector,
        quota::{Amount, Amounts, ClaimPhase, QuotaClaim, QuotaConfig, Ratio},
    },
    policy::quota::{NamespaceRequests, ProposedClaim, QuotaAccounting, plan_claims},
};

const IMPLAUSIBLE_MARGIN: f64 = 5.0;

pub struct PlanOptions {
    pub config: QuotaConfig,
    pub margin: Ratio,
    pub namespaces: Selector,
}

/// Amounts are in millicores and bytes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanReport {
    /// In the order in which to claim.
    namespaces: Vec<NamespaceRow>,
    nodes: usize,
    allocatable: Amounts,
    committed: Amounts,
    max_per_namespace: Amounts,
    /// The sum of the specs.
    total: Amounts,
    missing: Amounts,
    pub feasible: bool,
    pub notes: Vec<SanitizedText>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NamespaceRow {
    name: Name,
    pods: usize,
    requests: Amounts,
    /// With each HPA and `Autoscaler` at its `maxReplicas`.
    peak_requests: Amounts,
    /// `None` unless it is known for every running pod.
    usage: Option<Amounts>,
    fits_default: bool,
    respects_max: bool,
    spec: Amounts,
    phase: ClaimPhase,
    details: String,
}

pub async fn simulate_quotas(client: Client, settings: &PlanOptions) -> Result<PlanReport> {
    let snapshot = Box::pin(ClusterSnapshot::fetch(client, &settings.namespaces)).await?;
    let accounting = QuotaAccounting::new(&settings.config, snapshot.nodes, snapshot.quotas);
    let at_peak = |name: &Name, now: Amounts| {
        now + snapshot
            .headroom
            .by_namespace
            .get(name)
            .copied()
            .unwrap_or_default()
    };
    let requests = snapshot.namespaces.iter().map(|(name, tenant)| {
        let (now, at_peak) = (tenant.requests, at_peak(name, tenant.requests));
        (name.clone(), NamespaceRequests { now, at_peak })
    });
    let plan = plan_claims(&accounting, settings.margin, requests.collect());
    let row = |proposal: &ProposedClaim| {
        let tenant = snapshot.namespaces.get(&proposal.namespace);
        let tenant = tenant.copied().unwrap_or_default();
        NamespaceRow {
            name: proposal.namespace.clone(),
            pods: tenant.pods,
            requests: proposal.requests,
            peak_requests: at_peak(&proposal.namespace, proposal.requests),
            usage: tenant.usage,
            fits_default: proposal.fits_default,
            respects_max: proposal.respects_max,
            spec: proposal.spec,
            phase: proposal.verdict.phase(),
            details: proposal.verdict.to_string(),
        }
    };
    let mut report = PlanReport {
        namespaces: plan.proposals.iter().map(row).collect(),
        nodes: accounting.capacity.workers,
        allocatable: accounting.capacity.allocatable,
        committed: accounting.capacity.total_limit,
        max_per_namespace: accounting.capacity.namespace_limit,
        total: plan.proposals.iter().map(|it| it.spec).sum(),
        missing: plan.missing_capacity,
        feasible: plan.proposals.iter().all(ProposedClaim::is_accepted),
        notes: Vec::new(),
    };
    report.notes = report.build_notes(snapshot.usage_error, &settings.namespaces);
    let warnings = settings
        .warnings()
        .into_iter()
        .chain(snapshot.headroom.notes);
    report.notes.extend(warnings.map(SanitizedText::new));
    Ok(report)
}

impl PlanOptions {
    fn warnings(&self) -> Vec<String> {
        let mut warnings = self.config.warnings();
        let margin = self.margin.as_float();
        if margin >= IMPLAUSIBLE_MARGIN {
            warnings.push(format!(
                "--margin multiplies the requests by {margin}; for {margin} % more, write {}",
                (100.0 + margin) / 100.0
            ));
        }
        warnings
    }
}

impl PlanReport {
    /// A claim for each namespace, named after it as kotaplan's are.
    pub fn claim_manifests(&self) -> impl Iterator<Item = Value> {
        self.namespaces.iter().map(|row| {
            json!({
                "apiVersion": QuotaClaim::API_VERSION,
                "kind": QuotaClaim::KIND,
                "metadata": {"namespace": row.name, "name": row.name},
                "spec": row.spec.format_lossless(),
            })
        })
    }

    fn build_notes(&self, usage_error: Option<String>, selector: &Selector) -> Vec<SanitizedText> {
        let count =
            |test: fn(&NamespaceRow) -> bool| self.namespaces.iter().filter(|it| test(it)).count();
        let mut notes = Vec::new();
        if self.namespaces.is_empty() {
            notes.push(format!("no namespace matches {selector}; see --labels"));
        }
        match (usage_error, count(|it| it.usage.is_none())) {
            (_, 0) => {}
            (Some(fault), _) => notes.push(format!(
                "usage is unavailable, and the plan does not depend on it: metrics.k8s.io: {fault}"
            )),
            (None, count) => notes.push(format!(
                "usage is unavailable for {count} of the namespaces, where a running pod has no metrics"
            )),
        }
        let empty = count(|it| it.spec.cpu.min(it.spec.memory) == Amount(0));
        if empty > 0 {
            notes.push(format!(
                "{empty} of the specs have a zero, which admits no pod that requests anything; see --default-claim-cpu and --default-claim-memory"
            ));
        }
        notes.into_iter().map(SanitizedText::new).collect()
    }
}
