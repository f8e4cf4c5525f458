//! What a lab borrows from the machine, and gives back however it ends.

pub mod command;
pub mod http;
pub mod network;
pub mod port;
pub mod process;
pub mod process_usage;
pub mod scratch;
