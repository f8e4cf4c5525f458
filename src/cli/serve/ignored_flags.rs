//! Flags that are accepted so that existing manifests keep working, and that have no effect.

use clap::Arg;

use crate::cli::go_flags::BoolFlag;

pub struct IgnoredFlags {
    /// Shown in `docs/reference/flags.md`.
    pub reason: &'static str,
    pub bools: &'static [&'static str],
    pub values: &'static [&'static str],
}

impl IgnoredFlags {
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.values.iter().chain(self.bools).copied()
    }

    pub fn bool_args(&self) -> impl Iterator<Item = Arg> {
        (self.bools.iter()).map(|name| {
            hidden_arg(name)
                .help(self.reason)
                .accept_go_bool_syntax(false)
        })
    }

    pub fn value_args(&self) -> impl Iterator<Item = Arg> {
        (self.values.iter()).map(|name| hidden_arg(name).help(self.reason))
    }
}

pub fn hidden_arg(name: &'static str) -> Arg {
    Arg::new(name).long(name).hide(true)
}
