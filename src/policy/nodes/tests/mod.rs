mod down;
mod packing;
mod up;
pub mod world;
