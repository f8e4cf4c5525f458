//! What unit tests share.

use proptest::test_runner::{Config, RngSeed};

/// Property tests draw the same cases on every run.
pub fn seeded() -> Config {
    Config {
        cases: 512,
        rng_seed: RngSeed::Fixed(1876),
        failure_persistence: None,
        ..Config::default()
    }
}
