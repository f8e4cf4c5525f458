//! From one metric's values to a number of replicas. All arithmetic is exact.

use std::{cmp::Ordering, fmt, sync::Arc};

use super::{
    Facts, Memory, Observed, PodFacts, Sample,
    memory::HPA_PERIOD,
    pods::{Standing, classify},
};
use crate::model::{
    Milli, Pod,
    scaling::{
        Behavior, LeftOut, Metric, MetricReport, Omission, Replicas, ScalingSpec, Source, Target,
    },
};

const MAX_PODS_NAMED: usize = 5;

pub struct Proposal {
    pub report: MetricReport,
    /// Its samples are from after the last change of the count.
    pub is_news: bool,
}

/// `at` is the metric's place in the spec.
pub fn propose(
    spec: &ScalingSpec,
    at: usize,
    metric: &Metric,
    facts: &Facts,
    memory: &mut Memory,
) -> Proposal {
    let target = match metric.target {
        Target::Utilization(percent) => format!("{percent}%"),
        Target::AverageValue(amount) | Target::Value(amount) => metric.exact(amount),
    };
    let report = MetricReport {
        name: metric.to_string(),
        target,
        ..MetricReport::default()
    };
    let mut work = Work {
        spec,
        metric,
        facts,
        memory,
        report,
        samples: Vec::new(),
    };
    let result = match &facts.metrics[at] {
        Observed::PerPod(samples) => work.per_pod(samples),
        Observed::Single(sample) => work.single(*sample),
        Observed::Failed(reason) => Err(reason.clone()),
    };
    let Work {
        mut report,
        samples,
        ..
    } = work;
    (report.proposal, report.failure) = (result.as_ref().ok().copied(), result.err());
    let (Some(raw), true) = (report.proposal, facts.is_guarded()) else {
        return Proposal {
            report,
            is_news: true,
        };
    };

    let proposal = memory.confirmed(at, &samples, raw, facts.replicas);
    if proposal != raw {
        report.arithmetic.push(format!(
            "the samples just before these bear out only {proposal}"
        ));
    }
    report.proposal = Some(proposal);
    // Growth cannot wait for a whole window. Load counted twice is caught by setting new pods aside.
    let is_after = |sample: &Sample, change| {
        if proposal > facts.replicas {
            sample.taken > change
        } else {
            sample.began_after(change)
        }
    };
    let is_news = memory
        .last_change()
        .is_none_or(|change| samples.iter().all(|it| is_after(it, change)));
    Proposal { report, is_news }
}

struct Work<'a> {
    spec: &'a ScalingSpec,
    metric: &'a Metric,
    facts: &'a Facts,
    memory: &'a Memory,
    report: MetricReport,
    /// Those that count.
    samples: Vec<Sample>,
}

/// Sums over the pods that a ratio includes.
#[derive(Clone, Copy, Default)]
struct Sums {
    pods: i128,
    values: i128,
    requests: i128,
}

impl Sums {
    fn add(&mut self, value: i128, request: i128) {
        *self = Self {
            pods: self.pods + 1,
            values: self.values + value,
            requests: self.requests + request,
        };
    }
}

impl Work<'_> {
    fn per_pod(&mut self, samples: &[PodFacts]) -> Result<Replicas, String> {
        let standings = classify(self.spec, self.metric, samples, self.facts, self.memory);
        self.report_standings(&standings);
        let request = |(pod, standing): (&Arc<Pod>, &Standing)| match standing {
            // The HPA fails on a missing request even in a pod that it does not count.
            Err(Omission::Ended) if self.facts.is_guarded() => Ok(0),
            _ => self.request(pod),
        };
        let pods = self.facts.pods.iter().zip(&standings);
        let requests: Vec<i128> = pods.map(request).collect::<Result<_, _>>()?;
        let mut sums = Sums::default();
        for (sample, request) in standings
            .iter()
            .zip(&requests)
            .filter_map(|(it, request)| Some((it.ok()?, request)))
        {
            sums.add(sample.value.0.into(), *request);
            self.samples.push(sample);
        }
        if sums.pods == 0 {
            return Err(self.why_no_pod_counts(samples, &standings));
        }
        let first = self.ratio(sums)?;
        self.report.amount = Some(Milli::saturating(sums.values / sums.pods));
        self.report.utilization = self
            .is_utilization()
            .then(|| Milli::saturating(first.usage).0);
        self.report.current = Some(self.show(first.usage));

        // Pods without a value are assumed to do whatever speaks against the change.
        let counted = sums.pods;
        for (standing, request) in standings.iter().zip(&requests) {
            match (standing, first.direction(), self.metric.target) {
                (Ok(_) | Err(Omission::Ended), ..)
                | (_, Ordering::Equal, _)
                | (Err(Omission::Unready), Ordering::Less, _) => {}
                (_, Ordering::Greater, _) => sums.add(0, *request),
                (_, _, Target::Utilization(percent)) => {
                    sums.add(request * i128::from(percent.max(100)) / 100, *request);
                }
                (_, _, Target::AverageValue(amount) | Target::Value(amount)) => {
                    sums.add(amount.0.into(), *request);
                }
            }
        }
        let ratio = self.ratio(sums)?;
        let was_filled = sums.pods > counted;
        if was_filled {
            let assumed = if first.direction().is_gt() {
                "idle"
            } else {
                "fully used"
            };
            self.note(format!(
                "with {} more pods taken as {assumed}, it is {}",
                sums.pods - counted,
                self.show(ratio.usage)
            ));
        }
        if was_filled && ratio.direction() == first.direction().reverse() {
            self.note("that points the other way, so nothing changes".into());
            return Ok(self.facts.replicas);
        }
        Ok(self.apply(ratio, sums.pods, was_filled))
    }

    fn single(&mut self, sample: Sample) -> Result<Replicas, String> {
        self.samples.push(sample);
        let (usage, current) = (i128::from(sample.value.0), i128::from(self.facts.replicas));
        let (amount, ratio, pods) = match self.metric.target {
            Target::AverageValue(target) => (
                usage / current,
                Ratio {
                    usage,
                    target: i128::from(target.0) * current,
                },
                current,
            ),
            Target::Value(target) => {
                let ratio = Ratio {
                    usage,
                    target: target.0.into(),
                };
                (usage, ratio, self.ready_pods(ratio, sample).into())
            }
            Target::Utilization(_) => return Err("only a resource has a utilization".into()),
        };
        if amount != usage {
            self.note(format!(
                "{} ÷ {current} replicas is {}",
                self.show(usage),
                self.show(amount)
            ));
        }
        self.report.amount = Some(Milli::saturating(amount));
        self.report.current = Some(self.show(amount));
        if pods == 0 && !ratio.is_tolerated(&self.spec.behavior) {
            return Err("no pod is Ready".into());
        }
        Ok(self.apply(ratio, pods, false))
    }

    /// A value that has not felt the newest pods yet must not be multiplied by them.
    fn ready_pods(&self, ratio: Ratio, sample: Sample) -> Replicas {
        let Facts { now, .. } = *self.facts;
        let ready = self.facts.ready_pods();
        let recent = self.memory.ready_counts(
            now,
            HPA_PERIOD.max(now.duration_since(sample.taken) + sample.window),
        );
        match ratio.direction() {
            _ if !self.facts.is_guarded() || ready == 0 => ready,
            Ordering::Greater => recent.fold(ready, Replicas::min).max(1),
            _ => recent.fold(ready, Replicas::max),
        }
    }

    /// The count that brings `ratio` to one. The HPA lets that contradict the ratio, as it can
    /// during a rollout, unless pods were filled in. At this speed, that would feed on itself.
    fn apply(&mut self, ratio: Ratio, pods: i128, was_filled: bool) -> Replicas {
        let current = self.facts.replicas;
        if ratio.is_tolerated(&self.spec.behavior) {
            self.note(format!("{ratio} of the target is within the tolerance"));
            return current;
        }
        let needed = ratio.times(pods);
        self.note(format!(
            "{ratio} of the target × {pods} pods, rounded up, is {needed}"
        ));
        if (was_filled || self.facts.is_guarded())
            && needed.cmp(&current) == ratio.direction().reverse()
        {
            self.note(format!(
                "that would move the wrong way from {current}, so nothing changes"
            ));
            return current;
        }
        needed
    }

    fn ratio(&self, sums: Sums) -> Result<Ratio, String> {
        Ok(match self.metric.target {
            Target::Utilization(percent) => {
                let usage = (sums.values * 100)
                    .checked_div(sums.requests)
                    .ok_or("the pods' requests are zero")?;
                Ratio {
                    usage,
                    target: percent.into(),
                }
            }
            Target::AverageValue(amount) | Target::Value(amount) => Ratio {
                usage: sums.values / sums.pods,
                target: amount.0.into(),
            },
        })
    }

    /// Zero where the target needs none.
    fn request(&self, pod: &Pod) -> Result<i128, String> {
        let (
            Source::Resource {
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

    fn why_no_pod_counts(&self, samples: &[PodFacts], standings: &[Standing]) -> String {
        let mut all = self.facts.pods.iter().zip(samples).zip(standings);
        match all.find(|(_, standing)| matches!(standing, Err(Omission::NoSample))) {
            Some(((pod, Err(reason)), _)) => format!("no pod has a value; {}: {reason}", pod.name),
            _ if self.facts.pods.is_empty() => "the target has no pod".into(),
            _ => "no pod is Ready and measured yet".into(),
        }
    }

    fn report_standings(&mut self, standings: &[Standing]) {
        let mut counted = 0;
        for (pod, standing) in self.facts.pods.iter().zip(standings) {
            let Err(reason) = *standing else {
                counted += 1;
                continue;
            };
            let groups = &mut self.report.left_out;
            let at = groups
                .iter()
                .position(|group| group.reason == reason)
                .unwrap_or_else(|| {
                    groups.push(LeftOut {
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
        matches!(self.metric.target, Target::Utilization(_))
    }

    fn show(&self, usage: i128) -> String {
        if self.is_utilization() {
            format!("{usage}%")
        } else {
            self.metric.rounded(Milli::saturating(usage))
        }
    }

    fn note(&mut self, step: String) {
        self.report.arithmetic.push(step);
    }
}

#[derive(Clone, Copy)]
struct Ratio {
    usage: i128,
    /// Positive.
    target: i128,
}

impl Ratio {
    fn direction(self) -> Ordering {
        self.usage.cmp(&self.target)
    }

    fn is_tolerated(self, behavior: &Behavior) -> bool {
        let rules = if self.direction().is_gt() {
            &behavior.up
        } else {
            &behavior.down
        };
        (self.usage - self.target)
            .abs()
            .saturating_mul(1_000_000_000)
            <= rules.tolerance.nanos().saturating_mul(self.target)
    }

    fn times(self, pods: i128) -> Replicas {
        let product = self.usage.max(0).saturating_mul(pods).unsigned_abs();
        i32::try_from(product.div_ceil(self.target.unsigned_abs()))
            .unwrap_or(i32::MAX)
            .unsigned_abs()
    }
}

impl fmt::Display for Ratio {
    #[expect(clippy::cast_precision_loss, reason = "only shown")]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2}", self.usage as f64 / self.target as f64)
    }
}
