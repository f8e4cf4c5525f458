mod down;
mod packing;
mod up;
mod world;
