//! Parses a kubelet's `/metrics/resource` into readings.

use std::{hash::BuildHasher, sync::Arc};

use foldhash::HashMapExt;
use jiff::SignedDuration;

use super::label_order::LabelOrder;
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
    label_order: LabelOrder,
    has_samples: bool,
}

/// The container's position, or `None` for the node, and what the line says about it.
type ParsedLine = (Option<usize>, FieldFn, ValueAndTimestamp);
type FieldFn = fn(&mut UsageFields) -> &mut SampleOccurrence;

const START_TIME: &[u8] = b"start_time_seconds";
/// By the metric's name after `container_` or `node_`.
const FIELDS: [(&[u8], FieldFn); 4] = [
    (b"cpu_usage_seconds_total", |it| &mut it.cpu),
    (b"memory_working_set_bytes", |it| &mut it.memory),
    (b"swap_usage_bytes", |it| &mut it.swap),
    (START_TIME, |it| &mut it.started),
];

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
        Pod::prefetch(&pods);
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
            label_order: LabelOrder::new(containers),
            has_samples: false,
        }
    }

    /// A line that is malformed or of no interest is skipped.
    pub fn read_line(&mut self, format: Format, line: &[u8]) {
        // A quarter of the page.
        if line.starts_with(b"pod_") {
            return;
        }
        let parsed =
            (self.parse_expected_line(format, line)).or_else(|| self.parse_line(format, line));
        if let Some((container, field, sample)) = parsed {
            let fields = container.map_or(&mut self.node, |it| &mut self.containers[it]);
            field(fields).set_or_mark_ambiguous(sample);
        }
    }

    fn parse_expected_line(&mut self, format: Format, line: &[u8]) -> Option<ParsedLine> {
        let (field, rest) = strip_field(line.strip_prefix(b"container_")?)?;
        let (container, rest) = self.label_order.strip_expected(rest)?;
        Some((
            Some(container),
            field,
            ValueAndTimestamp::parse(rest, format)?,
        ))
    }

    fn parse_line(&mut self, format: Format, line: &[u8]) -> Option<ParsedLine> {
        let series = SeriesLine::parse_name(line)?;
        let name = series.name;
        let (of_node, measure) = match name.strip_prefix(b"container_") {
            Some(measure) => (false, measure),
            None => (
                true,
                name.strip_prefix(b"node_").filter(|it| *it != START_TIME)?,
            ),
        };
        let (field, _) = strip_field(measure).filter(|(_, rest)| rest.is_empty())?;
        let [mut namespace, mut pod, mut container] = [EscapedLabelValue::default(); 3];
        let rest = series.parse_labels(|key, value| match key {
            b"namespace" => namespace = value,
            b"pod" => pod = value,
            b"container" => container = value,
            _ => {}
        })?;
        let sample = ValueAndTimestamp::parse(rest, format)?;
        self.has_samples = true;
        if of_node {
            return Some((None, field, sample));
        }
        let container = self.find_container(
            &namespace.unescape(),
            &pod.unescape(),
            &container.unescape(),
        )?;
        if let Some(labels) = line[..line.len() - rest.len()].strip_prefix(name) {
            self.label_order.record(container, labels);
        }
        Some((Some(container), field, sample))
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

    fn find_container(&self, namespace: &[u8], pod: &[u8], name: &[u8]) -> Option<usize> {
        let wanted = (namespace, pod);
        let position = self
            .positions
            .get(&self.positions.hasher().hash_one(wanted))?;
        let pod = self
            .pods
            .get(position.pod)
            .filter(|pod| namespaced_name(pod) == wanted)?;
        let at = (pod.running_containers.iter()).position(|it| it.name.as_bytes() == name)?;
        Some(position.first_container + at)
    }
}

fn strip_field(text: &[u8]) -> Option<(FieldFn, &[u8])> {
    (FIELDS.iter()).find_map(|(name, field)| Some((*field, text.strip_prefix(*name)?)))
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

    #[test]
    fn each_value_goes_to_its_container_in_any_order_of_lines() {
        const NAMES: [&str; 4] = ["a", "ab", "b", "c"];
        let running = |name: &str| RunningContainer {
            id: None,
            name: name.into(),
            started: None,
        };
        let pod = Arc::new(Pod {
            namespace: "a".into(),
            name: "p".into(),
            running_containers: NAMES.map(running).into(),
            ..Pod::default()
        });
        let lines_of = |metric: &'static str| {
            let line =
                move |(name, value)| format!("{metric}{} {value}", MAIN.replace("main", name));
            NAMES.into_iter().zip(1..).map(line)
        };
        // The first order is a kubelet's, in which the parser expects each line.
        let mut lines: Vec<_> = [CPU, MEMORY, START]
            .into_iter()
            .flat_map(lines_of)
            .collect();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut page = ResourcePageParser::new(vec![pod.clone()], millis(77));
            for line in &lines {
                page.read_line(Format::Text, line.as_bytes());
            }
            for (reading, value) in page.finish(None).unwrap().containers.iter().zip(1_u32..) {
                let expected = Reading {
                    at: millis(77),
                    cpu: CpuTime(u64::from(value) * 1_000_000_000),
                    memory: Bytes(value.into()),
                    swap: None,
                    started: Some(millis(i64::from(value) * 1000)),
                };
                assert_eq!(*reading, Some(expected), "{lines:#?}");
            }
            rng.shuffle(&mut lines);
        }
    }
}
