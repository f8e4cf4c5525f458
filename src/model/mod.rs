//! The vocabulary that every other module shares. No I/O.

mod controllers;
pub mod custom;
mod error;
mod fault;
mod field_selector;
mod labels;
mod name;
mod node;
mod pod;
mod quantity;
mod requests;
pub mod scaling;
mod selector;
mod syntax;
mod target;
mod text;
mod time;
mod units;
mod workload;

pub use controllers::{Controller, Controllers, Mode};
pub use error::with_causes;
pub use fault::{Cause, ScrapeFault};
pub use field_selector::FieldSelector;
pub use labels::Labels;
pub use name::{Name, Uid};
pub use node::{AddressType, Node};
pub use pod::{Phase, Pod, Readiness, RunningContainer};
pub use quantity::Quantity;
pub use requests::{Request, Requests};
pub use selector::Selector;
pub use syntax::is_subdomain;
pub use target::{NodeTargetStatus, PageStatus, TargetState};
pub use text::Text;
pub use time::{GoDuration, WallTime};
pub use units::{Bytes, CpuTime, Milli, Nanocores};
pub use workload::{CustomMetric, Hpa, ObjectRef, Workload};
