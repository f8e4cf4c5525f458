//! Claims, quotas and their configuration, with the names that Kotary gave them.

mod amounts;
mod claim;
mod config;
mod ratio;
mod records;

pub use amounts::{Amount, Amounts, OptionalAmounts, PerResource, RESOURCES};
pub use claim::{ClaimPhase, ClaimSpec, ClaimSpecError, QuotaClaim};
pub use config::{ConfigMapRef, QuotaConfig};
pub use ratio::Ratio;
pub use records::{MANAGED_QUOTA, Namespace, Quota, RESERVATIONS_LEASE};
