//! One node's samples from its agent, and whether each can be believed.

use std::{
    ops::RangeInclusive,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    snapshot::{NodeSnapshot, PodUsage},
    tracker::{Reading, ResourceUsage},
};
use crate::{
    model::{
        AgentState, AgentStatus, Bytes, ContainerId, CpuTime, Nanocores, Pod, PodPhase,
        RunningContainer, SanitizedText, UsageSource, WallTime,
    },
    usage_protocol::{ContainerReport, FULL_REPORT_PERIOD, UsageReport},
};

/// Two full reports have been missed by then.
const LATE_AFTER: Duration = FULL_REPORT_PERIOD
    .saturating_mul(2)
    .saturating_add(Duration::from_secs(2));
/// A busy kubelet stamps a sample well after it has read the counter.
const TIMESTAMP_SLACK: Duration = Duration::from_secs(2);
const COUNTER_SLACK: CpuTime = CpuTime(10_000_000);
/// Not every report can show a contradiction, so one is remembered for this long.
const DISTRUST_PERIOD: Duration = Duration::from_mins(5);
/// The agent aims at 15 s, and starts again after a longer pause.
const WINDOWS: RangeInclusive<Duration> = Duration::from_secs(14)..=Duration::from_secs(20);
const MAX_ERROR_CHARS: usize = 300;

/// A container that a scaler's pod runs.
#[derive(Clone, PartialEq, Eq)]
pub struct WatchedContainer {
    pub id: ContainerId,
    pub pod: Arc<Pod>,
}

#[derive(Clone, Default)]
pub struct AgentSnapshot {
    connection: AgentConnection,
    /// Sorted by id.
    containers: Arc<[AgentContainer]>,
}

#[derive(Clone, Default)]
pub enum AgentConnection {
    #[default]
    Absent,
    Connecting,
    Reporting {
        last_report: Instant,
    },
    Failed(Arc<str>),
}

#[derive(Clone, Copy)]
struct AgentContainer {
    id: ContainerId,
    sample: Result<AgentSample, NoAgentSample>,
}

#[derive(Clone, Copy)]
struct AgentSample {
    at: WallTime,
    seen: Instant,
    window_milliseconds: u32,
    cpu: Nanocores,
    memory: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
enum NoAgentSample {
    #[error("it has not been measured for a whole window yet")]
    Pending,
    #[error("the kubelet has no sample yet to check the agent's against")]
    Unchecked,
    #[error("a container has no cgroup on the node, as under a sandboxed runtime")]
    NoCgroup,
    #[error("a cgroup's CPU counter contradicts the kubelet's, as under a sandboxed runtime")]
    Contradicted { until: Instant },
}

impl AgentSnapshot {
    /// The samples stay, until they expire or the kubelet's are newer.
    pub fn with_connection(&self, connection: AgentConnection) -> Self {
        Self {
            connection,
            containers: self.containers.clone(),
        }
    }

    /// `watched` is sorted by id. The agent is not believed about any other container.
    pub fn with_report(
        &self,
        mut report: UsageReport,
        watched: &[WatchedContainer],
        kubelet: &NodeSnapshot,
        max_cpu: Nanocores,
        now: Instant,
    ) -> Self {
        let Some(at) =
            WallTime::from_millis(report.unix_milliseconds).filter(|_| report.error.is_empty())
        else {
            let error = SanitizedText::truncated(
                format_args!("it cannot read the cgroups: {}", report.error),
                MAX_ERROR_CHARS,
            );
            return self.with_connection(AgentConnection::Failed(error.as_str().into()));
        };
        report.containers.sort_unstable_by_key(|it| it.id);
        report.without_cgroup.sort_unstable();
        let update = |WatchedContainer { id, pod }: &WatchedContainer| {
            let reported = report
                .containers
                .binary_search_by_key(&id.0.get(), |it| it.id);
            let sample = match (self.find(*id), reported) {
                (before @ Err(NoAgentSample::Contradicted { until }), _) if now < until => before,
                _ if report.without_cgroup.binary_search(&id.0.get()).is_ok() => {
                    Err(NoAgentSample::NoCgroup)
                }
                (before, Ok(position)) => {
                    let container = pod.running_containers.iter().find(|it| it.id == Some(*id));
                    let reading = container.and_then(|it| kubelet.latest_reading(pod, it));
                    // An older reading could not show a counter that is too high.
                    let can_confirm = reading
                        .is_some_and(|it| at.since(it.at) + TIMESTAMP_SLACK < *WINDOWS.start());
                    if matches!(before, Err(NoAgentSample::Contradicted { .. })) && !can_confirm {
                        before
                    } else {
                        check_sample(
                            &report.containers[position],
                            at,
                            reading.as_ref(),
                            max_cpu,
                            now,
                        )
                    }
                }
                (before, Err(_)) => before,
            };
            AgentContainer { id: *id, sample }
        };
        Self {
            connection: AgentConnection::Reporting { last_report: now },
            containers: watched.iter().map(update).collect(),
        }
    }

    /// The agent's values while they keep coming. After that its last ones, until the kubelet's are as
    /// new, so that a pod's usage never goes back in time.
    pub fn newer_pod_usage(
        &self,
        pod: &Pod,
        from_kubelet: Option<PodUsage>,
        now: Instant,
        max_age: Duration,
    ) -> Option<PodUsage> {
        if self.containers.is_empty() || pod.phase != PodPhase::Running {
            return from_kubelet;
        }
        let container_usage = |(position, container): (usize, &RunningContainer)| {
            let sample = self
                .find(container.id?)
                .ok()
                .filter(|it| now.duration_since(it.seen) <= max_age)?;
            let usage = ResourceUsage {
                at: sample.at,
                seen: sample.seen,
                window: Duration::from_millis(sample.window_milliseconds.into()),
                cpu: sample.cpu,
                memory: sample.memory,
                swap: from_kubelet
                    .as_ref()
                    .and_then(|it| it.containers().get(position)?.1.swap),
            };
            Some((container.name.clone(), usage))
        };
        let containers: Option<_> = pod
            .running_containers
            .iter()
            .enumerate()
            .map(container_usage)
            .collect();
        let Some(from_agent) = containers.and_then(PodUsage::from_agent) else {
            return from_kubelet;
        };
        let total = from_agent.total();
        let keeps_coming = matches!(self.connection, AgentConnection::Reporting { .. })
            && now.duration_since(total.seen) <= LATE_AFTER;
        from_kubelet
            .filter(|it| !keeps_coming && it.total().at >= total.at)
            .or(Some(from_agent))
    }

    /// `pods` are the node's running pods, each with whether its values are the agent's.
    pub fn status<'a>(
        &self,
        pods: impl Iterator<Item = (&'a Pod, bool)>,
        now: Instant,
    ) -> (UsageSource, AgentStatus) {
        let (state, message) = match &self.connection {
            AgentConnection::Absent => (AgentState::Absent, "no agent reads usage on this node"),
            AgentConnection::Connecting => {
                (AgentState::Connecting, "the agent has not reported yet")
            }
            AgentConnection::Failed(error) => (AgentState::Failing, &**error),
            AgentConnection::Reporting { last_report }
                if now.duration_since(*last_report) > LATE_AFTER =>
            {
                (AgentState::Late, "the agent's reports have stopped")
            }
            AgentConnection::Reporting { .. } => (AgentState::Connected, ""),
        };
        let mut status = AgentStatus {
            state,
            message: message.into(),
            ..AgentStatus::default()
        };
        let mut first_fallback: Option<(bool, &Pod, NoAgentSample)> = None;
        for (pod, is_from_agent) in pods {
            let ids = || pod.running_containers.iter().filter_map(|it| it.id);
            if !ids().any(|id| self.position(id).is_some()) {
                continue;
            }
            status.watched_pods += 1;
            status.served_pods += usize::from(is_from_agent);
            if let Some(cause) = ids().find_map(|id| self.find(id).err()) {
                let is_lasting = matches!(
                    cause,
                    NoAgentSample::NoCgroup | NoAgentSample::Contradicted { .. }
                );
                status.unmeasurable_pods += usize::from(is_lasting);
                first_fallback.take_if(|(was_lasting, _, _)| is_lasting && !*was_lasting);
                first_fallback.get_or_insert((is_lasting, pod, cause));
            }
        }
        match first_fallback {
            _ if state != AgentState::Connected => {}
            Some((_, pod, cause)) => {
                status.message = format!("{}/{}: {cause}", pod.namespace, pod.name);
            }
            None if status.watched_pods == 0 => {
                status.message = "no scaler uses the CPU or memory of a pod on this node".into();
            }
            None => {}
        }
        let source = match status.served_pods {
            0 => UsageSource::Kubelet,
            served if served < status.watched_pods => UsageSource::AgentAndKubelet,
            _ => UsageSource::Agent,
        };
        (source, status)
    }

    fn position(&self, id: ContainerId) -> Option<usize> {
        self.containers.binary_search_by_key(&id, |it| it.id).ok()
    }

    fn find(&self, id: ContainerId) -> Result<AgentSample, NoAgentSample> {
        self.position(id)
            .map_or(Err(NoAgentSample::Pending), |at| self.containers[at].sample)
    }
}

/// The kubelet reads the same CPU counter, unless the runtime keeps the container's work elsewhere.
/// A counter never falls, so readings of it must be in the order of their times.
fn check_sample(
    report: &ContainerReport,
    at: WallTime,
    kubelet: Option<&Reading>,
    max_cpu: Nanocores,
    now: Instant,
) -> Result<AgentSample, NoAgentSample> {
    let contradicted = NoAgentSample::Contradicted {
        until: now + DISTRUST_PERIOD,
    };
    let kubelet = kubelet.ok_or(NoAgentSample::Unchecked)?;
    let window = Duration::from_millis(report.window_milliseconds.into());
    let end = (at, CpuTime(report.cpu_nanoseconds));
    let at_start = (report.cpu_nanoseconds)
        .checked_sub(report.cpu_nanoseconds_in_window)
        .ok_or(contradicted)?;
    let (start, theirs) = ((at - window, CpuTime(at_start)), (kubelet.at, kubelet.cpu));
    let falls = |earlier: (WallTime, CpuTime), later: (WallTime, CpuTime)| {
        later.0.since(earlier.0) > TIMESTAMP_SLACK
            && earlier.1.0.saturating_sub(later.1.0) > COUNTER_SLACK.0
    };
    if !WINDOWS.contains(&window)
        || [start, end]
            .into_iter()
            .any(|own| falls(own, theirs) || falls(theirs, own))
    {
        return Err(contradicted);
    }
    Ok(AgentSample {
        at,
        seen: now,
        window_milliseconds: report.window_milliseconds,
        cpu: (end.1.rate_since(start.1, window))
            .filter(|it| *it <= max_cpu)
            .ok_or(contradicted)?,
        memory: Bytes(report.working_set_bytes)
            .if_plausible()
            .ok_or(contradicted)?,
    })
}
