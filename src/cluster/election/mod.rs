//! Whether a controller may act on this replica now.

pub mod lease;
pub mod modes;
