//! The data types that every other module shares. They do no I/O.

mod controllers;
pub mod custom;
pub mod keys;
pub mod node_group;
pub mod node_scaling_report;
mod object;
pub mod placement;
pub mod quota;
pub mod scaling;
mod scrape;
mod selector;
pub mod self_metrics;
mod termination;
pub mod trigger;
mod value;

pub use self::{
    controllers::{Controller, ControllerMode, EnabledControllers},
    object::{
        constraints::{
            AffinityEnforcement, HostPort, NodeAffinityTerm, PodAffinityTerm, PodClaims,
            PodSelector, RequiredNodeAffinity, SchedulingConstraints, SpreadConstraint,
            UnmodelledConstraint, VolumeClaimRef,
        },
        daemon_set::DaemonSet,
        disruption_budget::DisruptionBudget,
        managed_fields::WithoutManagedFields,
        node::{AddressType, Node},
        ownership::PodOwnership,
        pod::{
            ContainerId, ControllerRef, Pod, PodDeletion, PodPhase, RunningContainer, SafeToEvict,
            SchedulingStatus,
        },
        readiness::ReadyCondition,
        reference::{CustomMetric, ObjectRef},
        requests::{CpuMemoryRequest, PodRequests},
        resources::Resources,
        taint::{Taint, TaintEffect, ToleratedValues, Toleration},
        workload::Workload,
    },
    scaling::Hpa,
    scrape::{
        error::{ScrapeError, ScrapeErrorKind},
        status::{
            AgentState, AgentStatus, EndpointStatus, NodeTargetStatus, TargetState, UsageSource,
        },
    },
    selector::{Selector, UnmetRequirement},
    termination::{
        drain::{DrainRecord, DrainWindow, NodeDrainState, NodeIsolationSetting, parse_deadline},
        notice,
    },
    value::{
        backoff::{Backoff, with_jitter},
        error::format_error_chain,
        field_selector::FieldSelector,
        labels::Labels,
        name::{Name, NameAddress},
        namespace_filter::NamespaceFilter,
        protobuf,
        quantity::{Quantity, SuffixedNumber},
        syntax::{api_group, is_dns_subdomain},
        table::write_table,
        text::{SanitizedText, trim_quotes},
        time::{GoDuration, WallTime},
        uid::Uid,
        units::{Bytes, CpuTime, Milli, Nanocores},
    },
};
