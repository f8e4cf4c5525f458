//! What unit tests share.

mod constant_source;
mod fake_cluster;
mod mock_client;

use proptest::{
    collection::vec,
    prelude::*,
    string::string_regex,
    test_runner::{Config, RngSeed},
};

pub use self::{
    constant_source::ConstantSource,
    fake_cluster::{FakeCluster, InjectedFault},
    mock_client::mock_client,
};

/// Property tests draw the same cases on every run.
pub fn seeded() -> Config {
    Config {
        cases: 512,
        rng_seed: RngSeed::Fixed(1876),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Arbitrary text, of which most matches `token`, a regular expression.
pub fn noise(token: &str) -> impl Strategy<Value = String> + use<> {
    let token = string_regex(token).expect("the test's expression is valid");
    let part = prop_oneof![7 => token, 1 => any::<char>().prop_map(String::from)];
    vec(part, 0..24).prop_map(|parts| parts.concat())
}
