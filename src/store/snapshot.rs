//! One node and its containers, as of its last scrape.

use std::{
    hash::BuildHasher,
    hint::black_box,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use foldhash::quality::RandomState;
use jiff::SignedDuration;
use smallvec::SmallVec;
use tracing::Level;

use super::tracker::{Reading, ResourceUsage, START_TIME_TOLERANCE, SampleLimits, UsageTracker};
use crate::model::{
    Bytes, Name, Nanocores, Pod, PodPhase, RunningContainer, WallTime,
    scaling::{HeldContainer, HeldSample},
};

/// One scrape of a kubelet.
pub struct NodeReadings {
    /// How far the node's clock is ahead of ours. It is only shown in diagnostics.
    pub clock_skew: Option<SignedDuration>,
    pub node: Option<Reading>,
    /// The pods bound to the node.
    pub pods: Vec<Arc<Pod>>,
    /// One for each running container of each pod, in order.
    pub containers: Vec<Option<Reading>>,
}

/// A container's last two samples, from which no usage follows.
pub struct SamplesWithoutValue<'a> {
    pub pod: &'a Pod,
    pub container: &'a RunningContainer,
    pub previous: Option<Reading>,
    pub reading: Option<Reading>,
}

/// Most pods have one or two containers, and then need no allocation.
pub type ContainerUsages = SmallVec<[(Name, ResourceUsage); 2]>;

#[derive(Debug)]
pub struct PodUsage {
    /// Never empty.
    containers: ContainerUsages,
    pub is_from_agent: bool,
}

#[derive(Clone, Default)]
pub struct NodeSnapshot {
    node: Option<UsageTracker>,
    containers: Box<[TrackedContainer]>,
    /// Each container's [`ContainerKey::pod_bits`], sorted. These are small and stored apart from
    /// the containers, so that a search misses the CPU cache only once or twice.
    pod_bits: Box<[u16]>,
}

#[derive(Clone, Copy)]
pub struct TrackedContainer {
    key: ContainerKey,
    tracker: UsageTracker,
}

/// A hash of a container's name and its pod's UID, so that a pod inherits nothing from an earlier
/// pod with the same name. It only has to tell the containers of one node apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ContainerKey(u64);

/// Randomly keyed, so that a tenant cannot choose names whose hashes collide.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

impl TrackedContainer {
    /// Loads it into the CPU's cache. A copy of the whole would compile to `rep movs`, whose cache
    /// misses do not overlap with the next one's.
    #[inline]
    pub fn prefetch(&self) {
        let tracker = &self.tracker;
        black_box((self.key, tracker.latest_reading().cpu, tracker.has_rate()));
    }
}

impl ContainerKey {
    fn new(pod: &Pod, container: &RunningContainer) -> Self {
        let Self(pod) = Self::of_pod(pod);
        Self(pod & (u64::MAX << 48) | HASHER.hash_one((pod, &container.name)) >> 16)
    }

    /// Has the `pod_bits` of all the pod's containers.
    #[inline]
    fn of_pod(pod: &Pod) -> Self {
        Self(HASHER.hash_one(&pod.uid))
    }

    /// The same for all containers of a pod, which keeps them next to each other.
    fn pod_bits(self) -> u16 {
        (self.0 >> 48) as u16
    }
}

impl NodeReadings {
    /// Whether containers have run for long enough to be reported, and none is.
    pub fn lacks_all_containers(&self) -> bool {
        let Some(now) = self.node.map(|node| node.at) else {
            return false;
        };
        let mut starts = self.running_containers().filter_map(|(_, it)| it.started);
        self.containers.iter().all(Option::is_none)
            && starts.any(|started| now.since(started) > super::MAX_KUBELET_REFRESH * 2)
    }

    fn running_containers(&self) -> impl Iterator<Item = (&Pod, &RunningContainer)> {
        (self.pods.iter()).flat_map(|pod| pod.running_containers.iter().map(move |it| (&**pod, it)))
    }
}

impl NodeSnapshot {
    /// Keeps its allocations while the containers stay the same. A new long-lived one for each
    /// scrape would fragment the heap. Returns the samples that gave no value, if debug logging is on.
    pub fn update<'a>(
        &mut self,
        readings: &'a NodeReadings,
        now: Instant,
        limits: &SampleLimits,
    ) -> Vec<SamplesWithoutValue<'a>> {
        let (is_logged, mut without_value) = (tracing::enabled!(Level::DEBUG), Vec::new());
        self.node = UsageTracker::with_reading(self.node.as_ref(), readings.node, now, limits);
        self.containers.iter().for_each(TrackedContainer::prefetch);
        let (mut is_kept, mut added) = (vec![false; self.containers.len()], Vec::new());
        for ((pod, container), reading) in readings.running_containers().zip(&readings.containers) {
            let key = ContainerKey::new(pod, container);
            let known = self.position_of(key);
            let is_own = |reading: &Reading| !is_from_earlier_run(reading, pod, container);
            let previous = known.map(|at| &self.containers[at].tracker);
            let previous = previous.filter(|it| is_own(&it.latest_reading()));
            let reading = reading.filter(is_own);
            let tracker = UsageTracker::with_reading(previous, reading, now, limits);
            if is_logged && tracker.is_none_or(|it| it.usage(now, limits.max_age).is_none()) {
                without_value.push(SamplesWithoutValue {
                    pod,
                    container,
                    previous: previous.map(UsageTracker::latest_reading),
                    reading,
                });
            }
            match (tracker, known) {
                (Some(tracker), Some(at)) => {
                    self.containers[at].tracker = tracker;
                    is_kept[at] = true;
                }
                (Some(tracker), None) => added.push(TrackedContainer { key, tracker }),
                (None, _) => {}
            }
        }
        if !added.is_empty() || is_kept.contains(&false) {
            let kept = self.containers.iter().zip(is_kept);
            added.extend(kept.filter_map(|(it, is_kept)| is_kept.then_some(*it)));
            self.replace_containers(&mut added);
        }
        without_value
    }

    fn replace_containers(&mut self, containers: &mut [TrackedContainer]) {
        containers.sort_unstable_by_key(|it| it.key);
        self.containers = (&*containers).into();
        self.pod_bits = containers.iter().map(|it| it.key.pod_bits()).collect();
    }

    /// Loads into the CPU's cache what a search for a pod reads.
    #[inline]
    pub fn prefetch_index(&self) {
        let bits = &*self.pod_bits;
        black_box(
            [bits.first(), bits.get(bits.len() / 2), bits.last()].map(Option::<&u16>::copied),
        );
    }

    /// Only for prefetching: these can be another pod's, if this one lacks some or has the same `pod_bits`.
    #[inline]
    pub fn likely_containers(&self, pod: &Pod) -> &[TrackedContainer] {
        let containers = &self.containers[self.first_position_of(ContainerKey::of_pod(pod))..];
        &containers[..containers.len().min(pod.running_containers.len())]
    }

    pub fn node_usage(&self, now: Instant, max_age: Duration) -> Option<ResourceUsage> {
        self.node?.usage(now, max_age)
    }

    /// Returns all containers or none, since the HPA would take a partial sum for the total.
    pub fn pod_usage(&self, pod: &Pod, now: Instant, max_age: Duration) -> Option<PodUsage> {
        if pod.phase != PodPhase::Running || pod.running_containers.is_empty() {
            return None;
        }
        let mut containers = ContainerUsages::new();
        for container in &pod.running_containers {
            let usage = self.find_tracker(pod, container)?.usage(now, max_age)?;
            containers.push((container.name.clone(), usage));
        }
        Some(PodUsage {
            containers,
            is_from_agent: false,
        })
    }

    pub fn latest_reading(&self, pod: &Pod, container: &RunningContainer) -> Option<Reading> {
        Some(self.find_tracker(pod, container)?.latest_reading())
    }

    pub fn needs_second_sample(&self) -> bool {
        !self.trackers().all(UsageTracker::has_rate)
    }

    pub fn trackers(&self) -> impl Iterator<Item = &UsageTracker> {
        self.node
            .iter()
            .chain(self.containers.iter().map(|it| &it.tracker))
    }

    pub fn container_count(&self) -> usize {
        self.containers.len()
    }

    /// Finds the tracker for the container's current run. The pod's status can show a restart
    /// before the next scrape does.
    fn find_tracker(&self, pod: &Pod, container: &RunningContainer) -> Option<&UsageTracker> {
        let at = self.position_of(ContainerKey::new(pod, container))?;
        let tracker = &self.containers[at].tracker;
        (!is_from_earlier_run(&tracker.latest_reading(), pod, container)).then_some(tracker)
    }

    fn position_of(&self, key: ContainerKey) -> Option<usize> {
        let mut positions = self.first_position_of(key)..self.containers.len();
        let at = positions.find(|at| self.containers[*at].key >= key)?;
        (self.containers[at].key == key).then_some(at)
    }

    /// Where the containers of the key's pod begin.
    #[inline]
    fn first_position_of(&self, key: ContainerKey) -> usize {
        self.pod_bits.partition_point(|it| *it < key.pod_bits())
    }
}

/// Whether a reading is of an earlier run of the container, or of an earlier pod of this name.
/// Kubelets label series by name alone, and go on listing a container for a while after it ends.
fn is_from_earlier_run(reading: &Reading, pod: &Pod, container: &RunningContainer) -> bool {
    let Some(running_since) = container.started else {
        return false;
    };
    let long_before = |moment, later: WallTime| later.since(moment) > START_TIME_TOLERANCE;
    match reading.started {
        // It began with this run, so an earlier timestamp only means that the clock was set back.
        Some(started) if !long_before(started, running_since) => false,
        // The kubelet reports when a container was created, which can be well before it started,
        // but not before the kubelet admitted its pod.
        Some(started)
            if pod
                .start_time
                .is_some_and(|admitted| long_before(started, admitted)) =>
        {
            true
        }
        _ => reading.at < running_since,
    }
}

impl PodUsage {
    pub fn new(containers: ContainerUsages) -> Option<Self> {
        (!containers.is_empty()).then_some(Self {
            containers,
            is_from_agent: false,
        })
    }

    pub(super) fn from_agent(containers: ContainerUsages) -> Option<Self> {
        Some(Self {
            is_from_agent: true,
            ..Self::new(containers)?
        })
    }

    pub fn from_held(held: &HeldSample, now: Instant) -> Option<Self> {
        let usage = |container: &HeldContainer| ResourceUsage {
            at: held.timestamp,
            seen: now,
            window: Duration::from_millis(held.window_milliseconds),
            cpu: container.cpu,
            memory: container.memory,
            swap: None,
        };
        let containers = held.containers.iter();
        Self::new(containers.map(|it| (it.name.clone(), usage(it))).collect())
    }

    pub fn containers(&self) -> &[(Name, ResourceUsage)] {
        &self.containers
    }

    pub fn cpu_and_memory(&self) -> impl Iterator<Item = (&Name, Nanocores, Bytes)> {
        self.containers
            .iter()
            .map(|(name, it)| (name, it.cpu, it.memory))
    }

    /// The sum, with the time and window of the container whose sample is oldest.
    pub fn total(&self) -> ResourceUsage {
        self.containers[1..]
            .iter()
            .fold(self.containers[0].1, |sum, (_, next)| ResourceUsage {
                cpu: sum.cpu + next.cpu,
                memory: sum.memory + next.memory,
                swap: sum.swap.zip(next.swap).map(|(a, b)| a + b),
                ..if next.at < sum.at { *next } else { sum }
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::tracker::tests::{LIMITS, reading, time};

    fn pod(uid: &str, admitted: i64, containers: &[(&str, i64)]) -> Arc<Pod> {
        let running = |(name, started): &(&str, i64)| RunningContainer {
            id: None,
            name: (*name).into(),
            started: Some(time(*started)),
        };
        Arc::new(Pod {
            uid: uid.into(),
            phase: PodPhase::Running,
            start_time: Some(time(admitted)),
            running_containers: containers.iter().map(running).collect(),
            ..Pod::default()
        })
    }

    fn after_scrapes(
        before: &NodeSnapshot,
        pod: &Arc<Pod>,
        scrapes: &[&[Option<Reading>]],
    ) -> NodeSnapshot {
        let mut snapshot = before.clone();
        for containers in scrapes {
            let readings = NodeReadings {
                clock_skew: None,
                node: None,
                pods: vec![pod.clone()],
                containers: containers.to_vec(),
            };
            snapshot.update(&readings, Instant::now(), &LIMITS);
        }
        snapshot
    }

    fn millicores(snapshot: &NodeSnapshot, pod: &Pod) -> Option<u64> {
        let usage = snapshot.pod_usage(pod, Instant::now(), LIMITS.max_age)?;
        Some(usage.total().cpu.0 / 1_000_000)
    }

    const OLD_RUN: i64 = -900;

    #[expect(clippy::unnecessary_wraps, reason = "the form that a scrape has")]
    fn old_run(at: i64) -> Option<Reading> {
        Some(reading(at, (at - OLD_RUN).unsigned_abs(), OLD_RUN))
    }

    #[test]
    fn pods_with_one_key_keep_their_own_values() {
        let mut uids = (1..u32::MAX).map(|it| it.to_string());
        let pod_bits = |uid: &str| {
            let pod = pod(uid, OLD_RUN, &[("a", OLD_RUN)]);
            ContainerKey::new(&pod, &pod.running_containers[0]).pod_bits()
        };
        let twin = uids.find(|uid| pod_bits(uid) == pod_bits("0"));
        let pods = ["0", &twin.unwrap()].map(|uid| pod(uid, OLD_RUN, &[("a", OLD_RUN)]));
        let snapshot = [0, 10]
            .into_iter()
            .fold(NodeSnapshot::default(), |mut snapshot, at| {
                let readings = NodeReadings {
                    clock_skew: None,
                    node: None,
                    pods: pods.to_vec(),
                    containers: vec![
                        old_run(at),
                        Some(reading(at, at.unsigned_abs() * 2, OLD_RUN)),
                    ],
                };
                snapshot.update(&readings, Instant::now(), &LIMITS);
                snapshot
            });
        let served = pods.map(|pod| millicores(&snapshot, &pod));
        assert_eq!(served, [Some(1000), Some(2000)]);
    }

    #[test]
    fn a_pod_is_served_whole_or_not_at_all() {
        let pod = pod("1", OLD_RUN, &[("a", OLD_RUN), ("b", OLD_RUN)]);
        let partial = after_scrapes(
            &NodeSnapshot::default(),
            &pod,
            &[&[old_run(0), None], &[old_run(10), old_run(9)]],
        );
        assert_eq!(millicores(&partial, &pod), None);
        assert!(partial.needs_second_sample());

        let whole = after_scrapes(&partial, &pod, &[&[old_run(20), old_run(18)]]);
        let total = whole
            .pod_usage(&pod, Instant::now(), LIMITS.max_age)
            .unwrap()
            .total();
        assert_eq!(total.cpu.0, 2_000_000_000);
        assert_eq!((total.at, total.window.as_secs()), (time(18), 9));
    }

    #[test]
    fn a_recreated_pod_inherits_nothing_while_the_kubelet_lists_the_old_one() {
        let (old, new) = (
            pod("1", OLD_RUN, &[("a", OLD_RUN)]),
            pod("2", 15, &[("a", 16)]),
        );
        let before = after_scrapes(
            &NodeSnapshot::default(),
            &old,
            &[&[old_run(0)], &[old_run(10)]],
        );
        assert_eq!(
            (millicores(&before, &old), millicores(&before, &new)),
            (Some(1000), None)
        );

        let lagging = after_scrapes(&before, &new, &[&[old_run(20)], &[old_run(30)]]);
        assert_eq!(lagging.container_count(), 0);
        assert_eq!(millicores(&lagging, &new), None);

        let own = after_scrapes(
            &lagging,
            &new,
            &[&[Some(reading(40, 1, 16))], &[Some(reading(50, 2, 16))]],
        );
        assert_eq!(millicores(&own, &new), Some(100));
    }

    #[test]
    fn a_restart_in_the_status_hides_the_old_run_at_once() {
        let before = pod("1", OLD_RUN, &[("a", OLD_RUN)]);
        let snapshot = after_scrapes(
            &NodeSnapshot::default(),
            &before,
            &[&[old_run(0)], &[old_run(10)]],
        );
        assert_eq!(
            millicores(&snapshot, &pod("1", OLD_RUN, &[("a", 12)])),
            None
        );
    }

    #[test]
    fn a_container_created_long_before_it_started_is_served() {
        let slow = pod("1", OLD_RUN, &[("a", OLD_RUN + 60)]);
        let snapshot = after_scrapes(
            &NodeSnapshot::default(),
            &slow,
            &[&[old_run(0)], &[old_run(10)]],
        );
        assert_eq!(millicores(&snapshot, &slow), Some(1000));
    }
}
