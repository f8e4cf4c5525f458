//! Formats the plan for a terminal, as kotaplan's two tables.

use std::fmt::{self, Display, Formatter};

use super::{NamespaceRow, PlanReport};
use crate::model::{
    quota::{Amount, Amounts, ClaimPhase, RESOURCES},
    scaling::ResourceName,
    write_table,
};

const UNKNOWN: &str = "<unknown>";
const HEADER: [&str; 11] = [
    "NAMESPACE",
    "PODS",
    "MEM REQ",
    "CURRENT MEM USE",
    "MEM REQ USAGE",
    "CPU REQ",
    "CURRENT CPU USE",
    "CPU REQ USAGE",
    "FIT DEFAULT",
    "RESPECT MAX ALLOCATION NS",
    "SPEC",
];

impl Display for PlanReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut rows: Vec<_> = self.namespaces.iter().collect();
        rows.sort_by_key(|row| &row.name);
        let mut footer: [String; 11] = Default::default();
        footer[0] = format!("TOTAL {}", rows.len());
        footer[1] = rows.iter().map(|it| it.pods).sum::<usize>().to_string();
        footer[10] = format_cpu_and_memory(self.total);
        let header = [HEADER.map(String::from)].into_iter();
        let cells = rows.into_iter().map(NamespaceRow::cells);
        write_table(f, &header.chain(cells).chain([footer]).collect::<Vec<_>>())?;

        let result = if self.feasible { "OK" } else { "NOT FEASIBLE" };
        let summary = [
            ("Number of nodes", self.nodes.to_string()),
            (
                "Available resources (real)",
                format_cpu_and_memory(self.allocatable),
            ),
            (
                "Available resources (commit)",
                format_cpu_and_memory(self.committed),
            ),
            ("Max per NS", format_cpu_and_memory(self.max_per_namespace)),
            ("Result", result.into()),
        ];
        writeln!(f)?;
        write_table(f, &summary.map(|(name, value)| [name.into(), value]))?;
        self.infeasibility_reasons()
            .try_for_each(|it| writeln!(f, "  {it}"))
    }
}

impl PlanReport {
    pub fn infeasibility_reasons(&self) -> impl Iterator<Item = String> {
        let lacking =
            (RESOURCES.into_iter()).filter(|&it| !self.feasible && self.missing[it] > Amount(0));
        let lacking = lacking.map(|it| {
            let name = if it == ResourceName::Cpu {
                "CPU"
            } else {
                "Memory"
            };
            format!("Missing {} of {name}", format_amount(self.missing, it))
        });
        let refused = (self.namespaces.iter()).filter(|it| it.phase != ClaimPhase::Accepted);
        lacking.chain(refused.map(|it| format!("{}: {}: {}", it.name, it.phase.name(), it.details)))
    }
}

impl NamespaceRow {
    fn cells(&self) -> [String; 11] {
        let used = |it| {
            self.usage
                .map_or(UNKNOWN.into(), |usage| format_amount(usage, it))
        };
        let share = |it| match self.usage {
            None => UNKNOWN.into(),
            Some(usage) if usage[it].min(self.requests[it]) == Amount(0) => "0 %".into(),
            Some(usage) => {
                let share =
                    usage[it].as_cores_or_bytes(it) / self.requests[it].as_cores_or_bytes(it);
                format!("{:.4} %", 100.0 * share)
            }
        };
        [
            self.name.to_string(),
            self.pods.to_string(),
            format_amount(self.requests, ResourceName::Memory),
            used(ResourceName::Memory),
            share(ResourceName::Memory),
            format_amount(self.requests, ResourceName::Cpu),
            used(ResourceName::Cpu),
            share(ResourceName::Cpu),
            self.fits_default.to_string(),
            self.respects_max.to_string(),
            format_cpu_and_memory(self.spec),
        ]
    }
}

fn format_amount(amounts: Amounts, resource: ResourceName) -> String {
    match (amounts[resource], resource) {
        (Amount(0), _) => "0".into(),
        (Amount(millicores), ResourceName::Cpu) => format!("{millicores}m"),
        (bytes, ResourceName::Memory) => format!("{}B", bytes.format_rounded(resource)),
    }
}

fn format_cpu_and_memory(amounts: Amounts) -> String {
    let [cpu, memory] =
        [ResourceName::Cpu, ResourceName::Memory].map(|it| format_amount(amounts, it));
    format!("{cpu}, {memory}")
}
