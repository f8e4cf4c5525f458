//! Gathers the lines of `/metrics/resource` into readings.

use std::{hash::BuildHasher, sync::Arc};

use foldhash::HashMapExt;
use jiff::SignedDuration;

use crate::{
    model::{Bytes, Cause, CpuTime, Pod, ScrapeFault, WallTime},
    scrape::exposition::{Escaped, Format, Sample, SampleTime, Series},
    store::{NodeReadings, Reading},
};

/// Room is set aside for the containers bound to the node, and for nothing else. So a kubelet
/// can neither speak for another node's pods nor make the page grow.
pub struct ResourcePage {
    /// Stands in for the timestamp of a line that has none.
    requested: WallTime,
    node: Fields,
    pods: Vec<Arc<Pod>>,
    /// One for each running container of each pod, in order.
    containers: Vec<Fields>,
    /// By a hash of each pod's namespace and name.
    places: foldhash::HashMap<u64, Place>,
    has_samples: bool,
}

#[derive(Clone, Copy)]
struct Place {
    pod: usize,
    first_container: usize,
}

#[derive(Clone, Copy, Default)]
struct Fields {
    cpu: Field,
    memory: Field,
    swap: Field,
    started: Field,
}

#[derive(Clone, Copy, Default)]
enum Field {
    #[default]
    Absent,
    Given(Sample),
    /// Given twice, as when two runs of a container are listed. There is no telling which is right.
    Ambiguous,
}

impl ResourcePage {
    pub fn new(pods: Vec<Arc<Pod>>, requested: WallTime) -> Self {
        let mut places = foldhash::HashMap::with_capacity(pods.len());
        let mut containers = 0;
        for (at, pod) in pods.iter().enumerate() {
            let place = Place {
                pod: at,
                first_container: containers,
            };
            places.insert(places.hasher().hash_one(key(pod)), place);
            containers += pod.running.len();
        }
        Self {
            requested,
            node: Fields::default(),
            pods,
            containers: vec![Fields::default(); containers],
            places,
            has_samples: false,
        }
    }

    /// A line that is malformed or of no interest is skipped.
    pub fn read_line(&mut self, format: Format, line: &[u8]) {
        if let Some((field, sample)) = self.place(format, line) {
            field.give(sample);
        }
    }

    fn place(&mut self, format: Format, line: &[u8]) -> Option<(&mut Field, Sample)> {
        let series = Series::start(line)?;
        let (of_node, measure) = match series.name.strip_prefix(b"container_") {
            Some(measure) => (false, measure),
            None => (true, series.name.strip_prefix(b"node_")?),
        };
        let field: fn(&mut Fields) -> &mut Field = match measure {
            b"cpu_usage_seconds_total" => |fields| &mut fields.cpu,
            b"memory_working_set_bytes" => |fields| &mut fields.memory,
            b"swap_usage_bytes" => |fields| &mut fields.swap,
            b"start_time_seconds" if !of_node => |fields| &mut fields.started,
            _ => return None,
        };
        let [mut namespace, mut pod, mut container] = [Escaped::default(); 3];
        let sample = series.finish(format, |key, value| match key {
            b"namespace" => namespace = value,
            b"pod" => pod = value,
            b"container" => container = value,
            _ => {}
        })?;
        self.has_samples = true;
        let fields = if of_node {
            &mut self.node
        } else {
            self.container(
                &namespace.unescape(),
                &pod.unescape(),
                &container.unescape(),
            )?
        };
        Some((field(fields), sample))
    }

    pub fn finish(self, clock_skew: Option<SignedDuration>) -> Result<NodeReadings, ScrapeFault> {
        if !self.has_samples {
            return Err(Cause::NotMetrics.because("no CPU or memory series"));
        }
        let reading = |fields: &Fields| fields.reading(self.requested);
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

    fn container(&mut self, namespace: &[u8], pod: &[u8], name: &[u8]) -> Option<&mut Fields> {
        let wanted = (namespace, pod);
        let place = self.places.get(&self.places.hasher().hash_one(wanted))?;
        let pod = self.pods.get(place.pod).filter(|pod| key(pod) == wanted)?;
        let at = (pod.running.iter()).position(|it| it.name.as_bytes() == name)?;
        self.containers.get_mut(place.first_container + at)
    }
}

fn key(pod: &Pod) -> (&[u8], &[u8]) {
    (pod.namespace.as_bytes(), pod.name.as_bytes())
}

impl Fields {
    /// A kubelet writes zero where it has no data: nothing that runs has used no CPU.
    fn reading(&self, requested: WallTime) -> Option<Reading> {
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

impl Field {
    fn give(&mut self, sample: Sample) {
        *self = match *self {
            _ if sample.at == SampleTime::Impossible => return,
            Self::Absent => Self::Given(sample),
            Self::Given(known) if known == sample => return,
            Self::Given(_) | Self::Ambiguous => Self::Ambiguous,
        };
    }

    fn sample(self) -> Option<Sample> {
        match self {
            Self::Given(sample) => Some(sample),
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

    fn read(text: &str) -> Result<NodeReadings, ScrapeFault> {
        let running = [RunningContainer {
            name: "main".into(),
            started: None,
        }]
        .into();
        let pod = Pod {
            namespace: "a".into(),
            name: "p".into(),
            running,
            ..Pod::default()
        };
        let mut page = ResourcePage::new(vec![Arc::new(pod)], millis(77));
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
    fn a_bad_line_costs_only_itself() {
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
    fn a_page_of_something_else_is_a_fault() {
        assert_eq!(
            read("<html>\nerror 502\n</html>").err().unwrap().cause,
            Cause::NotMetrics
        );
    }
}
