//! Parses a kubelet's `/metrics/resource` into readings.

use std::{hash::BuildHasher, sync::Arc};

use foldhash::HashMapExt;
use jiff::SignedDuration;

use crate::{
    model::{Bytes, CpuTime, Pod, ScrapeError, ScrapeErrorKind, WallTime},
    scrape::exposition::{EscapedLabelValue, Format, SampleTime, SeriesLine, ValueAndTimestamp},
    store::{NodeReadings, Reading},
};

/// Only the containers bound to the node have an entry. A kubelet therefore can neither report
/// usage for another node's pods nor make the parser use more memory.
pub struct ResourcePageParser {
    /// Used as the timestamp of a line that has none.
    requested: WallTime,
    node: UsageFields,
    pods: Vec<Arc<Pod>>,
    /// One for each running container of each pod, in order.
    containers: Vec<UsageFields>,
    /// By a hash of each pod's namespace and name.
    positions: foldhash::HashMap<u64, PodPosition>,
    has_samples: bool,
}

#[derive(Clone, Copy)]
struct PodPosition {
    pod: usize,
    first_container: usize,
}

#[derive(Clone, Copy, Default)]
struct UsageFields {
    cpu: SampleOccurrence,
    memory: SampleOccurrence,
    swap: SampleOccurrence,
    started: SampleOccurrence,
}

#[derive(Clone, Copy, Default)]
enum SampleOccurrence {
    #[default]
    Absent,
    Present(ValueAndTimestamp),
    /// Listed twice with different samples, as for two runs of a container. Either could be right.
    Ambiguous,
}

impl ResourcePageParser {
    pub fn new(pods: Vec<Arc<Pod>>, requested: WallTime) -> Self {
        let mut places = foldhash::HashMap::with_capacity(pods.len());
        let mut containers = 0;
        for (at, pod) in pods.iter().enumerate() {
            let position = PodPosition {
                pod: at,
                first_container: containers,
            };
            places.insert(places.hasher().hash_one(namespaced_name(pod)), position);
            containers += pod.running_containers.len();
        }
        Self {
            requested,
            node: UsageFields::default(),
            pods,
            containers: vec![UsageFields::default(); containers],
            positions: places,
            has_samples: false,
        }
    }

    /// A line that is malformed or of no interest is skipped.
    pub fn read_line(&mut self, format: Format, line: &[u8]) {
        if let Some((field, sample)) = self.parse_line(format, line) {
            field.set_or_mark_ambiguous(sample);
        }
    }

    fn parse_line(
        &mut self,
        format: Format,
        line: &[u8],
    ) -> Option<(&mut SampleOccurrence, ValueAndTimestamp)> {
        let series = SeriesLine::parse_name(line)?;
        let (of_node, measure) = match series.name.strip_prefix(b"container_") {
            Some(measure) => (false, measure),
            None => (true, series.name.strip_prefix(b"node_")?),
        };
        let field: fn(&mut UsageFields) -> &mut SampleOccurrence = match measure {
            b"cpu_usage_seconds_total" => |fields| &mut fields.cpu,
            b"memory_working_set_bytes" => |fields| &mut fields.memory,
            b"swap_usage_bytes" => |fields| &mut fields.swap,
            b"start_time_seconds" if !of_node => |fields| &mut fields.started,
            _ => return None,
        };
        let [mut namespace, mut pod, mut container] = [EscapedLabelValue::default(); 3];
        let sample = series.parse_rest(format, |key, value| match key {
            b"namespace" => namespace = value,
            b"pod" => pod = value,
            b"container" => container = value,
            _ => {}
        })?;
        self.has_samples = true;
        let fields = if of_node {
            &mut self.node
        } else {
            self.container_fields(
                &namespace.unescape(),
                &pod.unescape(),
                &container.unescape(),
            )?
        };
        Some((field(fields), sample))
    }

    pub fn finish(self, clock_skew: Option<SignedDuration>) -> Result<NodeReadings, ScrapeError> {
        if !self.has_samples {
            return Err(ScrapeErrorKind::NotMetrics.with_detail("no CPU or memory series"));
        }
        let reading = |fields: &UsageFields| fields.to_reading(self.requested);
        let has_memory = |reading: &Reading| reading.memory.0 > 0;
        let mut containers: Vec<_> = self.containers.iter().map(reading).collect();
        // The working set is usage less inactive files, and can be zero for an idle container. If
        // it is for all of a node's, the runtime does not measure memory.
        if !containers.iter().flatten().any(has_memory) {
            containers.fill(None);
        }
        Ok(NodeReadings {
            clock_skew,
            node: reading(&self.node).filter(has_memory),
            containers,
            pods: self.pods,
        })
    }

    fn container_fields(
        &mut self,
        namespace: &[u8],
        pod: &[u8],
        name: &[u8],
    ) -> Option<&mut UsageFields> {
        let wanted = (namespace, pod);
        let position = self
            .positions
            .get(&self.positions.hasher().hash_one(wanted))?;
        let pod = self
            .pods
            .get(position.pod)
            .filter(|pod| namespaced_name(pod) == wanted)?;
        let at = (pod.running_containers.iter()).position(|it| it.name.as_bytes() == name)?;
        self.containers.get_mut(position.first_container + at)
    }
}

fn namespaced_name(pod: &Pod) -> (&[u8], &[u8]) {
    (pod.namespace.as_bytes(), pod.name.as_bytes())
}

impl UsageFields {
    /// Zero CPU counts as missing, because a kubelet writes zero where it has no data.
    fn to_reading(self, requested: WallTime) -> Option<Reading> {
        let cpu = self.cpu.sample()?;
        Some(Reading {
            at: if let SampleTime::At(at) = cpu.at {
                at
            } else {
                requested
            },
            cpu: CpuTime::from_seconds(cpu.value).filter(|cpu| cpu.0 > 0)?,
            memory: Bytes::from_sample(self.memory.sample()?.value)?,
            swap: self
                .swap
                .sample()
                .and_then(|swap| Bytes::from_sample(swap.value)),
            started: self
                .started
                .sample()
                .and_then(|start| WallTime::from_seconds(start.value)),
        })
    }
}

impl SampleOccurrence {
    fn set_or_mark_ambiguous(&mut self, sample: ValueAndTimestamp) {
        *self = match *self {
            _ if sample.at == SampleTime::OutOfRange => return,
            Self::Absent => Self::Present(sample),
            Self::Present(known) if known == sample => return,
            Self::Present(_) | Self::Ambiguous => Self::Ambiguous,
        };
    }

    fn sample(self) -> Option<ValueAndTimestamp> {
        match self {
            Self::Present(sample) => Some(sample),
            Self::Absent | Self::Ambiguous => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::RunningContainer;

    const CPU: &str = "container_cpu_usage_seconds_total";
    const MEMORY: &str = "container_memory_working_set_bytes";
    const START: &str = "container_start_time_seconds";
    const MAIN: &str = r#"{container="main",namespace="a",pod="p"}"#;

    fn millis(millis: i64) -> WallTime {
        WallTime::from_millis(millis).unwrap()
    }

    fn read(text: &str) -> Result<NodeReadings, ScrapeError> {
        let running = [RunningContainer {
            id: None,
            name: "main".into(),
            started: None,
        }]
        .into();
        let pod = Pod {
            namespace: "a".into(),
            name: "p".into(),
            running_containers: running,
            ..Pod::default()
        };
        let mut page = ResourcePageParser::new(vec![Arc::new(pod)], millis(77));
        text.lines()
            .for_each(|line| page.read_line(Format::Text, line.as_bytes()));
        page.finish(None)
    }

    fn main_of(text: &str) -> Option<Reading> {
        read(text).unwrap().containers[0]
    }

    fn clean_page() -> String {
        format!("{CPU}{MAIN} 1.5 5000\n{MEMORY}{MAIN} 2048 6000\n")
    }

    #[test]
    fn a_reading_has_the_time_of_its_cpu_sample() {
        let page = format!(
            "{}{START}{MAIN} 1.25\ncontainer_swap_usage_bytes{MAIN} 0",
            clean_page()
        );
        let expected = Reading {
            at: millis(5000),
            cpu: CpuTime(1_500_000_000),
            memory: Bytes(2048),
            swap: Some(Bytes(0)),
            started: Some(millis(1250)),
        };
        assert_eq!(main_of(&page), Some(expected));
    }

    #[test]
    fn a_line_without_a_timestamp_has_the_time_of_the_request() {
        let page = "node_cpu_usage_seconds_total 3\nnode_memory_working_set_bytes 3.7e+08";
        assert_eq!(read(page).unwrap().node.unwrap().at, millis(77));
    }

    #[test]
    fn labels_may_be_reordered_extra_or_escaped() {
        let odd = r#"{pod="p",note="a \"pod=\"q\"}, \\",namespace="a",container="main"}"#;
        assert_eq!(
            main_of(&clean_page().replace(MAIN, odd)),
            main_of(&clean_page())
        );
    }

    #[test]
    fn a_bad_line_does_not_affect_the_others() {
        for bad in [
            format!("{START}{MAIN} -6.21355968e+10 -62135596800000"),
            format!("{CPU}{MAIN} 0 -62135596800000"),
            format!("{CPU}{MAIN} 1.5 5000"),
            format!("{CPU}{{container=\"main\" 9"),
            format!("{CPU}{} 9", MAIN.replace("\"p\"", "\"elsewhere\"")),
            format!("{CPU}{} 0", MAIN.replace("main", "finished-init")),
        ] {
            assert_eq!(
                main_of(&format!("{bad}\n{}", clean_page())),
                main_of(&clean_page()),
                "{bad}"
            );
        }
    }

    #[test]
    fn zero_unreal_and_conflicting_values_are_missing() {
        // This is the only container, so no working set on the node is above zero.
        for value in ["0", "-1", "NaN", "+Inf", "1.8446744073709552e+19"] {
            assert_eq!(
                main_of(&clean_page().replace("1.5", value)),
                None,
                "{value}"
            );
            assert_eq!(
                main_of(&clean_page().replace("2048", value)),
                None,
                "{value}"
            );
        }
        assert_eq!(
            main_of(&format!("{}{CPU}{MAIN} 900 4000", clean_page())),
            None
        );
    }

    #[test]
    fn a_page_without_metrics_is_an_error() {
        assert_eq!(
            read("<html>\nerror 502\n</html>").err().unwrap().cause,
            ScrapeErrorKind::NotMetrics
        );
    }
}
