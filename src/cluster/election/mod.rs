//! Whether a controller may act on this replica now.

pub mod gate;
pub mod lease;
pub mod modes;
