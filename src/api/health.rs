//! `/livez`, `/readyz` and `/healthz`.

use axum::response::{IntoResponse, Response};
use http::StatusCode;

struct ReadinessCheck {
    name: &'static str,
    passes: Box<dyn Fn() -> bool + Send + Sync>,
}

/// The conditions for taking traffic.
///
/// None may depend on a scrape succeeding, or turn false again before shutdown: while an
/// APIService is unavailable, no namespace in the cluster can be deleted.
#[derive(Default)]
pub struct HealthChecks(Vec<ReadinessCheck>);

impl HealthChecks {
    pub fn with_readiness_check(
        mut self,
        name: &'static str,
        holds: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Self {
        self.0.push(ReadinessCheck {
            name,
            passes: Box::new(holds),
        });
        self
    }

    /// A process that can answer is alive: it exits by itself if one of its loops ends.
    pub(super) fn livez() -> Response {
        "ok".into_response()
    }

    pub(super) fn readyz(&self, verbose: bool) -> Response {
        let results: Vec<_> = self.0.iter().map(|it| (it.name, (it.passes)())).collect();
        let is_ready = results.iter().all(|(_, holds)| *holds);
        if is_ready && !verbose {
            return Self::livez();
        }
        let line = |(name, holds): &(_, bool)| {
            if *holds {
                format!("[+]{name} ok\n")
            } else {
                format!("[-]{name} failed\n")
            }
        };
        let report: String = results.iter().map(line).collect();
        if is_ready {
            (report + "readyz check passed\n").into_response()
        } else {
            (
                StatusCode::INTERNAL_SERVER_ERROR,
                report + "readyz check failed\n",
            )
                .into_response()
        }
    }
}
