//! Claims, quotas and their configuration, with the names that Kotary gave them.

mod amounts;
mod claim;
mod config;
mod ratio;
mod records;

pub use amounts::{Amount, Amounts, Both, RESOURCES, SomeAmounts};
pub use claim::{Claim, ClaimError, ClaimPhase, ClaimSpec};
pub use config::{Config, ConfigRef};
pub use ratio::Ratio;
pub use records::{LEDGER, MANAGED_QUOTA, Namespace, Quota};
