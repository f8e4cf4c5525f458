//! From one metric's values to a number of replicas. All arithmetic is exact.

use std::{cmp::Ordering, fmt, sync::Arc};

use super::{
    MetricSample, ObservedMetric, PodSampleResult, ScalingHistory, ScalingInput,
    pods::{SampleOrExclusion, classify_pods},
};
use crate::model::{
    Milli, Pod,
    scaling::{
        ExcludedPods, ExclusionReason, HPA_PERIOD, MetricReport, MetricSourceSpec, Replicas,
        ScalingBehavior, ScalingMetric, ScalingSpec, TargetValue,
    },
};

const MAX_PODS_NAMED: usize = 5;

pub struct MetricProposal {
    pub report: MetricReport,
    /// Its samples were taken after the last change of the replica count.
    pub has_fresh_samples: bool,
}

/// A report with only the metric's name and target.
pub fn new_report(metric: &ScalingMetric) -> MetricReport {
    let target = match metric.target {
        TargetValue::Utilization(percent) => format!("{percent}%"),
        TargetValue::AverageValue(amount) | TargetValue::Value(amount) => {
            metric.format_exact(amount)
        }
    };
    MetricReport {
        name: metric.to_string(),
        target,
        ..MetricReport::default()
    }
}

/// `at` is the metric's index in the spec.
pub fn propose_replicas(
    spec: &ScalingSpec,
    at: usize,
    metric: &ScalingMetric,
    observed: &ObservedMetric,
    input: &ScalingInput,
    history: &mut ScalingHistory,
) -> MetricProposal {
    let mut calculator = ReplicaCalculator {
        spec,
        metric,
        input,
        history,
        report: new_report(metric),
        samples: Vec::new(),
    };
    let result = match observed {
        ObservedMetric::PerPod(samples) => calculator.replicas_from_pod_values(samples),
        single => (single.single_sample().map_err(String::from))
            .and_then(|it| calculator.replicas_from_single_value(it)),
    };
    let ReplicaCalculator {
        mut report,
        samples,
        ..
    } = calculator;
    (report.proposal, report.failure) = (result.as_ref().ok().copied(), result.err());
    let (Some(raw), true) = (report.proposal, input.evaluates_every_sample()) else {
        return MetricProposal {
            report,
            has_fresh_samples: true,
        };
    };

    let proposal = history.confirm_proposal(at, &samples, raw, input.replicas);
    report.awaits_confirmation = proposal != raw;
    if report.awaits_confirmation {
        report.arithmetic.push(format!(
            "the previous samples confirm a replica count of only {proposal}"
        ));
    }
    report.proposal = Some(proposal);
    // A scale-up cannot wait for a whole window. Excluding new pods keeps load from counting twice.
    let is_after = |sample: &MetricSample, change| {
        if proposal > input.replicas {
            sample.taken > change
        } else {
            sample.window_starts_after(change)
        }
    };
    // A queue's length asks for the same count however many replicas there were when it was read.
    let is_absolute =
        metric.trigger().is_some() && matches!(metric.target, TargetValue::AverageValue(_));
    let has_fresh_samples = is_absolute
        || history
            .last_change()
            .is_none_or(|change| samples.iter().all(|it| is_after(it, change)));
    MetricProposal {
        report,
        has_fresh_samples,
    }
}

struct ReplicaCalculator<'a> {
    spec: &'a ScalingSpec,
    metric: &'a ScalingMetric,
    input: &'a ScalingInput,
    history: &'a ScalingHistory,
    report: MetricReport,
    /// The samples that were not excluded.
    samples: Vec<MetricSample>,
}

/// Sums over the pods that a ratio includes.
#[derive(Clone, Copy, Default)]
struct PodTotals {
    pods: i128,
    values: i128,
    requests: i128,
}

impl PodTotals {
    fn add(&mut self, value: i128, request: i128) {
        *self = Self {
            pods: self.pods + 1,
            values: self.values + value,
            requests: self.requests + request,
        };
    }
}

impl ReplicaCalculator<'_> {
    fn replicas_from_pod_values(
        &mut self,
        samples: &[PodSampleResult],
    ) -> Result<Replicas, String> {
        let statuses = classify_pods(self.spec, self.metric, samples, self.input, self.history);
        self.report_excluded_pods(&statuses);
        let request = |(pod, status): (&Arc<Pod>, &SampleOrExclusion)| match status {
            // The HPA fails on a missing request even in a pod that it does not count.
            Err(ExclusionReason::Ended) if self.input.evaluates_every_sample() => Ok(0),
            _ => self.pod_request(pod),
        };
        let pods = self.input.pods.iter().zip(&statuses);
        let requests: Vec<i128> = pods.map(request).collect::<Result<_, _>>()?;
        let mut sums = PodTotals::default();
        for (sample, request) in statuses
            .iter()
            .zip(&requests)
            .filter_map(|(it, request)| Some((it.ok()?, request)))
        {
            sums.add(sample.value.0.into(), *request);
            self.samples.push(sample);
        }
        if sums.pods == 0 {
            return Err(self.explain_no_usable_pods(samples, &statuses));
        }
        let first = self.usage_ratio(sums)?;
        self.report.amount = Some(Milli::saturating_from(sums.values / sums.pods));
        self.report.utilization = self
            .is_utilization()
            .then(|| Milli::saturating_from(first.usage).0);
        self.report.current = Some(self.format_usage(first.usage));

        // As in the HPA, a missing value is assumed to be the one that most dampens the change.
        let counted = sums.pods;
        for (status, request) in statuses.iter().zip(&requests) {
            match (status, first.compare_to_target(), self.metric.target) {
                (Ok(_) | Err(ExclusionReason::Ended), ..)
                | (_, Ordering::Equal, _)
                | (Err(ExclusionReason::Unready), Ordering::Less, _) => {}
                (_, Ordering::Greater, _) => sums.add(0, *request),
                (_, _, TargetValue::Utilization(percent)) => {
                    sums.add(request * i128::from(percent.max(100)) / 100, *request);
                }
                (_, _, TargetValue::AverageValue(amount) | TargetValue::Value(amount)) => {
                    sums.add(amount.0.into(), *request);
                }
            }
        }
        let ratio = self.usage_ratio(sums)?;
        let was_filled = sums.pods > counted;
        if was_filled {
            let assumed = if first.compare_to_target().is_gt() {
                "idle"
            } else {
                "fully used"
            };
            self.explain_step(format!(
                "with {} more pods taken as {assumed}, it is {}",
                sums.pods - counted,
                self.format_usage(ratio.usage)
            ));
        }
        if was_filled && ratio.compare_to_target() == first.compare_to_target().reverse() {
            self.explain_step("that reverses the direction of scaling, so nothing changes".into());
            return Ok(self.input.replicas);
        }
        Ok(self.replicas_for_ratio(ratio, sums.pods, was_filled))
    }

    fn replicas_from_single_value(&mut self, sample: MetricSample) -> Result<Replicas, String> {
        self.samples.push(sample);
        let (usage, current) = (i128::from(sample.value.0), i128::from(self.input.replicas));
        let (amount, ratio, pods) = match self.metric.target {
            TargetValue::AverageValue(target) => (
                usage / current,
                UsageRatio {
                    usage,
                    target: i128::from(target.0) * current,
                },
                current,
            ),
            TargetValue::Value(target) => {
                let ratio = UsageRatio {
                    usage,
                    target: target.0.into(),
                };
                (
                    usage,
                    ratio,
                    self.conservative_ready_count(ratio, sample).into(),
                )
            }
            TargetValue::Utilization(_) => {
                return Err(
                    "only a Resource or ContainerResource metric can have a Utilization target"
                        .into(),
                );
            }
        };
        if amount != usage {
            self.explain_step(format!(
                "{} ÷ {current} replicas is {}",
                self.format_usage(usage),
                self.format_usage(amount)
            ));
        }
        self.report.amount = Some(Milli::saturating_from(amount));
        self.report.current = Some(self.format_usage(amount));
        if pods == 0 && !ratio.is_within_tolerance(&self.spec.behavior) {
            return Err("no pod is Ready".into());
        }
        Ok(self.replicas_for_ratio(ratio, pods, false))
    }

    /// A value that was measured before the newest pods took traffic must not be multiplied by them.
    fn conservative_ready_count(&self, ratio: UsageRatio, sample: MetricSample) -> Replicas {
        let ScalingInput { now, .. } = *self.input;
        let ready = self.input.ready_pod_count();
        let recent = self.history.ready_counts_within(
            now,
            HPA_PERIOD.max(now.duration_since(sample.taken) + sample.window),
        );
        match ratio.compare_to_target() {
            _ if !self.input.evaluates_every_sample() || ready == 0 => ready,
            Ordering::Greater => recent.fold(ready, Replicas::min).max(1),
            _ => recent.fold(ready, Replicas::max),
        }
    }

    /// The count that brings `ratio` to one. The HPA lets it move against the ratio, as in a
    /// rollout, unless values were assumed. On every sample, that would be a feedback loop.
    fn replicas_for_ratio(&mut self, ratio: UsageRatio, pods: i128, was_filled: bool) -> Replicas {
        let current = self.input.replicas;
        if ratio.is_within_tolerance(&self.spec.behavior) {
            self.explain_step(format!("{ratio} of the target is within the tolerance"));
            return current;
        }
        let needed = ratio.replicas_needed(pods);
        self.explain_step(format!(
            "{ratio} of the target × {pods} pods, rounded up, is {needed}"
        ));
        if (was_filled || self.input.evaluates_every_sample())
            && needed.cmp(&current) == ratio.compare_to_target().reverse()
        {
            self.explain_step(format!(
                "that would move the wrong way from {current}, so nothing changes"
            ));
            return current;
        }
        needed
    }

    fn usage_ratio(&self, sums: PodTotals) -> Result<UsageRatio, String> {
        Ok(match self.metric.target {
            TargetValue::Utilization(percent) => {
                let usage = (sums.values * 100)
                    .checked_div(sums.requests)
                    .ok_or("the pods' requests are zero")?;
                UsageRatio {
                    usage,
                    target: percent.into(),
                }
            }
            TargetValue::AverageValue(amount) | TargetValue::Value(amount) => UsageRatio {
                usage: sums.values / sums.pods,
                target: amount.0.into(),
            },
        })
    }

    /// Returns zero unless the target is a utilization.
    fn pod_request(&self, pod: &Pod) -> Result<i128, String> {
        let (
            MetricSourceSpec::Resource {
                resource,
                container,
            },
            true,
        ) = (&self.metric.source, self.is_utilization())
        else {
            return Ok(0);
        };
        let request = pod.requests.total(*resource, container.as_deref());
        request.map(|it| it.0.into()).map_err(|container| {
            format!(
                "missing request for {} in container {container} of pod {}",
                resource.name(),
                pod.name
            )
        })
    }

    fn explain_no_usable_pods(
        &self,
        samples: &[PodSampleResult],
        statuses: &[SampleOrExclusion],
    ) -> String {
        let mut all = self.input.pods.iter().zip(samples).zip(statuses);
        match all.find(|(_, status)| matches!(status, Err(ExclusionReason::NoSample))) {
            Some(((pod, Err(reason)), _)) => format!("no pod has a value; {}: {reason}", pod.name),
            _ if self.input.pods.is_empty() => "the target has no pod".into(),
            _ => "no pod is Ready and measured yet".into(),
        }
    }

    fn report_excluded_pods(&mut self, statuses: &[SampleOrExclusion]) {
        let mut counted = 0;
        for (pod, status) in self.input.pods.iter().zip(statuses) {
            let Err(reason) = *status else {
                counted += 1;
                continue;
            };
            let groups = &mut self.report.left_out;
            let at = groups
                .iter()
                .position(|group| group.reason == reason)
                .unwrap_or_else(|| {
                    groups.push(ExcludedPods {
                        reason,
                        count: 0,
                        pods: Vec::new(),
                    });
                    groups.len() - 1
                });
            groups[at].count += 1;
            if groups[at].pods.len() < MAX_PODS_NAMED {
                groups[at].pods.push(pod.name.clone());
            }
        }
        self.report.counted_pods = Some(counted);
    }

    fn is_utilization(&self) -> bool {
        matches!(self.metric.target, TargetValue::Utilization(_))
    }

    fn format_usage(&self, usage: i128) -> String {
        if self.is_utilization() {
            format!("{usage}%")
        } else {
            self.metric.format_rounded(Milli::saturating_from(usage))
        }
    }

    fn explain_step(&mut self, step: String) {
        self.report.arithmetic.push(step);
    }
}

#[derive(Clone, Copy)]
struct UsageRatio {
    usage: i128,
    /// Positive.
    target: i128,
}

impl UsageRatio {
    fn compare_to_target(self) -> Ordering {
        self.usage.cmp(&self.target)
    }

    fn is_within_tolerance(self, behavior: &ScalingBehavior) -> bool {
        let rules = if self.compare_to_target().is_gt() {
            &behavior.up
        } else {
            &behavior.down
        };
        (self.usage - self.target)
            .abs()
            .saturating_mul(1_000_000_000)
            <= rules.tolerance.nanos().saturating_mul(self.target)
    }

    fn replicas_needed(self, pods: i128) -> Replicas {
        let product = self.usage.max(0).saturating_mul(pods).unsigned_abs();
        i32::try_from(product.div_ceil(self.target.unsigned_abs()))
            .unwrap_or(i32::MAX)
            .unsigned_abs()
    }
}

impl fmt::Display for UsageRatio {
    #[expect(clippy::cast_precision_loss, reason = "only shown")]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2}", self.usage as f64 / self.target as f64)
    }
}
