//! The vocabulary that every other module shares. No I/O.

mod controllers;
pub mod custom;
pub mod marks;
pub mod node_group;
mod object;
pub mod quota;
pub mod scaling;
mod scrape;
mod selector;
mod termination;
mod value;

pub use self::{
    controllers::{Controller, Controllers, Mode},
    object::{
        constraints::{Enforcement, HostPort, Needs, NodeRules, NodeTerm, PodGroup, Unmodelled},
        daemon_set::DaemonSet,
        disruption_budget::DisruptionBudget,
        hpa::{CustomMetric, Hpa, ObjectRef},
        node::{AddressType, Node},
        ownership::PodOwnership,
        pod::{Deletion, Mobility, Owner, Phase, Pod, Readiness, RunningContainer, Scheduling},
        requests::{Request, Requests},
        resources::Resources,
        taint::{Effect, Taint, Tolerated, Toleration},
        unmanaged::Unmanaged,
        workload::Workload,
    },
    scrape::{
        fault::{Cause, ScrapeFault},
        status::{NodeTargetStatus, PageStatus, TargetState},
    },
    selector::{Miss, Selector},
    termination::{
        drain::{DrainMarks, DrainRecord, Fence, Window, read_deadline},
        notice,
    },
    value::{
        backoff::{Backoff, with_jitter},
        error::with_causes,
        field_selector::FieldSelector,
        labels::Labels,
        name::{Name, Uid},
        protobuf,
        quantity::{Quantity, Scaled},
        syntax::{api_group, is_subdomain},
        text::{Text, bare},
        time::{GoDuration, WallTime},
        units::{Bytes, CpuTime, Milli, Nanocores},
    },
};
