//! The plan as a person reads it: kotaplan's two tables, and the verdict.

use std::fmt::{self, Display, Formatter};

use super::{Report, Row};
use crate::model::{
    quota::{Amount, Amounts, ClaimPhase, RESOURCES},
    scaling::Resource,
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

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut rows: Vec<_> = self.namespaces.iter().collect();
        rows.sort_by_key(|row| &row.name);
        let mut footer: [String; 11] = Default::default();
        footer[0] = format!("TOTAL {}", rows.len());
        footer[1] = rows.iter().map(|it| it.pods).sum::<usize>().to_string();
        footer[10] = both(self.total);
        let header = [HEADER.map(String::from)].into_iter();
        let cells = rows.into_iter().map(Row::cells);
        write_table(f, &header.chain(cells).chain([footer]).collect::<Vec<_>>())?;

        let result = if self.feasible { "OK" } else { "NOT FEASIBLE" };
        let summary = [
            ("Number of nodes", self.nodes.to_string()),
            ("Available resources (real)", both(self.allocatable)),
            ("Available resources (commit)", both(self.committed)),
            ("Max per NS", both(self.max_per_namespace)),
            ("Result", result.into()),
        ];
        writeln!(f)?;
        write_table(f, &summary.map(|(name, value)| [name.into(), value]))?;
        self.objections().try_for_each(|it| writeln!(f, "  {it}"))
    }
}

impl Report {
    /// Why the plan is not feasible.
    pub fn objections(&self) -> impl Iterator<Item = String> {
        let lacking =
            (RESOURCES.into_iter()).filter(|&it| !self.feasible && self.missing[it] > Amount(0));
        let lacking = lacking.map(|it| {
            let name = if it == Resource::Cpu { "CPU" } else { "Memory" };
            format!("Missing {} of {name}", size(self.missing, it))
        });
        let refused = (self.namespaces.iter()).filter(|it| it.phase != ClaimPhase::Accepted);
        lacking.chain(refused.map(|it| format!("{}: {}: {}", it.name, it.phase.name(), it.details)))
    }
}

impl Row {
    fn cells(&self) -> [String; 11] {
        let used = |it| self.usage.map_or(UNKNOWN.into(), |usage| size(usage, it));
        let share = |it| match self.usage {
            None => UNKNOWN.into(),
            Some(usage) if usage[it].min(self.requests[it]) == Amount(0) => "0 %".into(),
            Some(usage) => {
                let share = usage[it].in_base_unit(it) / self.requests[it].in_base_unit(it);
                format!("{:.4} %", 100.0 * share)
            }
        };
        [
            self.name.to_string(),
            self.pods.to_string(),
            size(self.requests, Resource::Memory),
            used(Resource::Memory),
            share(Resource::Memory),
            size(self.requests, Resource::Cpu),
            used(Resource::Cpu),
            share(Resource::Cpu),
            self.fits_default.to_string(),
            self.respects_max.to_string(),
            both(self.spec),
        ]
    }
}

fn size(amounts: Amounts, resource: Resource) -> String {
    match (amounts[resource], resource) {
        (Amount(0), _) => "0".into(),
        (Amount(millicores), Resource::Cpu) => format!("{millicores}m"),
        (bytes, Resource::Memory) => format!("{}B", bytes.readable(resource)),
    }
}

fn both(amounts: Amounts) -> String {
    let [cpu, memory] = [Resource::Cpu, Resource::Memory].map(|it| size(amounts, it));
    format!("{cpu}, {memory}")
}

fn write_table<const N: usize>(f: &mut Formatter<'_>, rows: &[[String; N]]) -> fmt::Result {
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0));
    rows.iter().try_for_each(|row| {
        let cells = row.iter().zip(widths);
        let cells: Vec<_> = cells
            .map(|(cell, width)| format!("{cell:width$}"))
            .collect();
        writeln!(f, "{}", cells.join("   ").trim_end())
    })
}
