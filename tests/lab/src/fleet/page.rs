//! `/metrics/resource`, in a real kubelet's words and order.

use std::fmt::{self, Write};

use jiff::Timestamp;

use super::{
    meter::{Moment, Sample},
    workload::Workload,
};

/// One container, pod or node.
struct Row {
    labels: String,
    sample: Sample,
    sampled: Timestamp,
    started: Option<Timestamp>,
}

#[derive(Clone, Copy)]
enum Scope {
    Container,
    Node,
    Pod,
}

#[derive(Clone, Copy)]
enum Measure {
    Cpu,
    Memory,
    StartTime,
    SwapLimit,
    Swap,
}

#[rustfmt::skip]
const FAMILIES: [(Scope, Measure, &str, &str); 11] = [
    (Scope::Container, Measure::Cpu, "container_cpu_usage_seconds_total", "[STABLE] Cumulative cpu time consumed by the container in core-seconds"),
    (Scope::Container, Measure::Memory, "container_memory_working_set_bytes", "[STABLE] Current working set of the container in bytes"),
    (Scope::Container, Measure::StartTime, "container_start_time_seconds", "[STABLE] Start time of the container since unix epoch in seconds"),
    (Scope::Container, Measure::SwapLimit, "container_swap_limit_bytes", "[ALPHA] Current amount of the container swap limit in bytes. Reported only on non-windows systems"),
    (Scope::Container, Measure::Swap, "container_swap_usage_bytes", "[ALPHA] Current amount of the container swap usage in bytes. Reported only on non-windows systems"),
    (Scope::Node, Measure::Cpu, "node_cpu_usage_seconds_total", "[STABLE] Cumulative cpu time consumed by the node in core-seconds"),
    (Scope::Node, Measure::Memory, "node_memory_working_set_bytes", "[STABLE] Current working set of the node in bytes"),
    (Scope::Node, Measure::Swap, "node_swap_usage_bytes", "[ALPHA] Current swap usage of the node in bytes. Reported only on non-windows systems"),
    (Scope::Pod, Measure::Cpu, "pod_cpu_usage_seconds_total", "[STABLE] Cumulative cpu time consumed by the pod in core-seconds"),
    (Scope::Pod, Measure::Memory, "pod_memory_working_set_bytes", "[STABLE] Current working set of the pod in bytes"),
    (Scope::Pod, Measure::Swap, "pod_swap_usage_bytes", "[ALPHA] Current amount of the pod swap usage in bytes. Reported only on non-windows systems"),
];

const FOOTER: &str = "\
# HELP resource_scrape_error [STABLE] 1 if there was an error while getting container metrics, 0 otherwise
# TYPE resource_scrape_error gauge
resource_scrape_error 0
";

/// The samples that a kubelet holds at one moment. `Display` gives the page.
pub struct Page {
    containers: Vec<Row>,
    node: [Row; 1],
    pods: Vec<Row>,
}

impl Page {
    pub fn sample(workload: &mut Workload, now: Moment) -> Self {
        let clock = workload.clock;
        let row = |labels, sample: Sample, started| Row {
            labels,
            sample,
            sampled: clock.read(sample.at),
            started,
        };
        let (mut containers, mut pods) = (Vec::new(), Vec::new());
        for (name, pod) in &mut workload.pods {
            let pod_labels = format!(r#"namespace="{}",pod="{}""#, name.namespace, name.name);
            for container in &mut pod.containers {
                let labels = format!(r#"{{container="{}",{pod_labels}}}"#, container.name);
                containers.push(row(
                    labels,
                    container.meter.sample(now),
                    Some(container.started),
                ));
            }
            pods.push(row(
                format!("{{{pod_labels}}}"),
                pod.meter.sample(now),
                None,
            ));
        }
        containers.sort_by(|a, b| a.labels.cmp(&b.labels));
        Self {
            containers,
            node: [row(String::new(), workload.meter.sample(now), None)],
            pods,
        }
    }
}

impl fmt::Display for Page {
    #[expect(clippy::cast_precision_loss, reason = "the format holds floats")]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (scope, measure, name, help) in FAMILIES {
            let rows: &[Row] = match scope {
                Scope::Container => &self.containers,
                Scope::Node => &self.node,
                Scope::Pod => &self.pods,
            };
            if !rows.is_empty() {
                let kind = if matches!(measure, Measure::Cpu) {
                    "counter"
                } else {
                    "gauge"
                };
                writeln!(f, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
            }
            for Row {
                labels,
                sample,
                sampled,
                started,
            } in rows
            {
                let value = match measure {
                    Measure::Cpu => sample.cpu_time.as_secs_f64(),
                    Measure::Memory => sample.memory.bytes as f64,
                    Measure::StartTime => started.unwrap_or_default().as_duration().as_secs_f64(),
                    Measure::SwapLimit => 0.0,
                    Measure::Swap => sample.swap.bytes as f64,
                };
                write!(f, "{name}{labels} {}", GoFloat(value))?;
                if !matches!(measure, Measure::StartTime) {
                    write!(f, " {}", sampled.as_millisecond())?;
                }
                f.write_char('\n')?;
            }
        }
        f.write_str(FOOTER)
    }
}

/// A non-negative number as Go's `%g` prints it.
struct GoFloat(f64);

impl fmt::Display for GoFloat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0.0 || (1e-4..1e6).contains(&self.0) {
            return write!(f, "{}", self.0);
        }
        let scientific = format!("{:e}", self.0);
        let (mantissa, exponent) = scientific.split_once('e').ok_or(fmt::Error)?;
        let exponent: i32 = exponent.parse().map_err(|_| fmt::Error)?;
        write!(f, "{mantissa}e{exponent:+03}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_look_like_a_real_kubelets() {
        for text in [
            "0",
            "0.022813474",
            "823296",
            "1.425408e+06",
            "1.7981963310992663e+09",
            "5e-05",
        ] {
            assert_eq!(GoFloat(text.parse().unwrap()).to_string(), text);
        }
    }
}
