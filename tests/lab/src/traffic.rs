//! The metrics of an imaginary web server, whose true values are known at every instant.
//!
//! The exporter for real pods is built from this file too, so it uses nothing but `std`.

use std::{fmt, time::Instant};

const BOUNDS: [f64; 7] = [0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

/// What the server is under.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Demand {
    /// The gauge `queue_length`.
    pub queue_length: f64,
    /// The rate of the counter `http_requests_total`, a quarter of which has `method="POST"`.
    pub requests_per_second: f64,
    /// Requests take from zero to this long, evenly spread. Percentiles of the histogram
    /// `http_request_duration_seconds` are exact if this is 0.1, 0.25, 0.5, 1, 2.5, 5 or 10.
    pub slowest_seconds: f64,
}

/// Counters that are the exact integral of a [`Demand`]. It prints as a page.
#[derive(Clone)]
pub struct Traffic {
    demand: Demand,
    since: Instant,
    requests: f64,
    seconds: f64,
    buckets: [f64; BOUNDS.len()],
}

impl Demand {
    /// With requests that take up to a second.
    pub const fn new(queue_length: f64, requests_per_second: f64) -> Self {
        Self {
            queue_length,
            requests_per_second,
            slowest_seconds: 1.0,
        }
    }
}

impl Traffic {
    pub fn start(demand: Demand) -> Self {
        Self {
            demand,
            since: Instant::now(),
            requests: 0.0,
            seconds: 0.0,
            buckets: [0.0; BOUNDS.len()],
        }
    }

    /// Takes effect at this instant. The counters go on from where they are.
    pub fn set(&mut self, demand: Demand) {
        *self = Self {
            demand,
            ..self.now()
        };
    }

    fn now(&self) -> Self {
        let (now, slowest) = (Instant::now(), self.demand.slowest_seconds);
        let arrived = self.demand.requests_per_second * (now - self.since).as_secs_f64();
        let bucket = |at: usize| self.buckets[at] + arrived * (BOUNDS[at] / slowest).min(1.0);
        Self {
            demand: self.demand,
            since: now,
            requests: self.requests + arrived,
            seconds: self.seconds + arrived * slowest / 2.0,
            buckets: std::array::from_fn(bucket),
        }
    }
}

impl fmt::Display for Traffic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DURATION: &str = "http_request_duration_seconds";

        let Self {
            demand,
            requests,
            seconds,
            buckets,
            ..
        } = self.now();
        writeln!(f, "# TYPE queue_length gauge")?;
        writeln!(f, "queue_length {}", demand.queue_length)?;
        writeln!(f, "# TYPE http_requests_total counter")?;
        for (method, share) in [("GET", 0.75), ("POST", 0.25)] {
            let count = requests * share;
            writeln!(f, r#"http_requests_total{{method="{method}"}} {count}"#)?;
        }
        writeln!(f, "# TYPE {DURATION} histogram")?;
        for (bound, count) in BOUNDS.iter().zip(buckets) {
            writeln!(f, r#"{DURATION}_bucket{{le="{bound}"}} {count}"#)?;
        }
        writeln!(f, r#"{DURATION}_bucket{{le="+Inf"}} {requests}"#)?;
        writeln!(f, "{DURATION}_sum {seconds}\n{DURATION}_count {requests}")
    }
}
