//! Runs the scenarios that share one cluster, and reports each failure under its scenario's name.

use std::panic::AssertUnwindSafe;

use anyhow::{Result, ensure};
use futures::FutureExt;

/// A failure does not stop the scenarios after it, which may then fail because of it.
macro_rules! in_order {
    ($($scenario:expr),+ $(,)?) => {
        $crate::support::ensure_none_failed([
            $($crate::support::failure_of(stringify!($scenario), Box::pin($scenario)).await),+
        ])
    };
}

macro_rules! concurrently {
    ($($scenario:expr),+ $(,)?) => {
        $crate::support::ensure_none_failed(futures::future::join_all([
            $($crate::support::failure_of(stringify!($scenario), Box::pin($scenario))),+
        ]).await)
    };
}

pub(crate) use concurrently;
pub(crate) use in_order;

pub async fn failure_of(
    name: &str,
    scenario: futures::future::LocalBoxFuture<'_, Result<()>>,
) -> Option<String> {
    match AssertUnwindSafe(scenario).catch_unwind().await {
        Ok(Ok(())) => None,
        Ok(Err(error)) => Some(format!("FAILED {name}: {error:#}")),
        Err(_) => Some(format!(
            "FAILED {name}: it panicked, with the message above"
        )),
    }
}

pub fn ensure_none_failed(failures: impl IntoIterator<Item = Option<String>>) -> Result<()> {
    let failures: Vec<_> = failures.into_iter().flatten().collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

#[tokio::test]
async fn every_failed_scenario_is_named() {
    let scenario = async |number: u32| {
        assert!(number != 1);
        ensure!(number != 3, "no");
        Ok(())
    };
    for result in [
        in_order![scenario(1), scenario(2), scenario(3)],
        concurrently![scenario(1), scenario(2), scenario(3)],
    ] {
        let expected =
            "FAILED scenario(1): it panicked, with the message above\nFAILED scenario(3): no";
        assert_eq!(result.unwrap_err().to_string(), expected);
    }
}
