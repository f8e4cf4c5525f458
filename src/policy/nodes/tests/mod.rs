mod down;
mod packing;
pub mod simulated_cluster;
mod up;
