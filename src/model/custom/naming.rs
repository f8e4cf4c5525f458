//! Maps a metric's name to the series that it is derived from, and back. A series of exactly that
//! name wins. The other rules are prometheus-adapter's defaults, which go by a series' suffix.

const PERCENTILES: [u8; 4] = [50, 90, 95, 99];

/// One way to derive a metric from scraped series.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetricRule {
    pub formula: MetricFormula,
    /// One name, or for a mean the names of the sum and the count.
    pub series: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricFormula {
    Latest,
    Rate,
    Mean,
    Percentile(u8),
}

impl MetricRule {
    /// Whether the rule applies only if `# TYPE` declares the series a gauge. A counter's running
    /// total is useless for scaling.
    pub fn needs_gauge_type(&self) -> bool {
        self.formula == MetricFormula::Latest && self.series[0].ends_with("_total")
    }
}

/// The rules are in order of preference. The first one whose series exist is used.
pub fn rules_for_metric(metric: &str) -> Vec<MetricRule> {
    let rule = |formula, stem: &str, suffixes: &[&str]| MetricRule {
        formula,
        series: suffixes
            .iter()
            .map(|suffix| format!("{stem}{suffix}"))
            .collect(),
    };
    let rates = |stem| {
        ["_seconds_total", "_total"].map(|suffix| rule(MetricFormula::Rate, stem, &[suffix]))
    };
    let mut rules = vec![rule(MetricFormula::Latest, metric, &[""])];
    rules.extend(rates(metric));
    if let Some(stem) = metric.strip_suffix("_per_second") {
        // If both counters exist, `X` means `X_seconds_total`, so `X_per_second` means `X_total`.
        rules.extend(rates(stem).into_iter().rev());
        if stem.ends_with("_count") || stem.ends_with("_sum") {
            rules.push(rule(MetricFormula::Rate, stem, &[""]));
        }
    }
    if let Some(stem) = metric.strip_suffix("_avg") {
        rules.push(rule(MetricFormula::Mean, stem, &["_sum", "_count"]));
    }
    for percentile in PERCENTILES {
        if let Some(stem) = metric.strip_suffix(&format!("_p{percentile}")) {
            rules.push(rule(
                MetricFormula::Percentile(percentile),
                stem,
                &["_bucket"],
            ));
        }
    }
    rules
}

/// Only the names that are worth listing for a user are returned.
pub fn metric_names_for_series(series: &str) -> Vec<String> {
    if let Some(stem) = series
        .strip_suffix("_seconds_total")
        .or(series.strip_suffix("_total"))
    {
        vec![stem.to_owned()]
    } else if let Some(stem) = series.strip_suffix("_bucket") {
        PERCENTILES
            .map(|percentile| format!("{stem}_p{percentile}"))
            .to_vec()
    } else if let Some(stem) = series.strip_suffix("_sum") {
        vec![format!("{stem}_avg")]
    } else if series.ends_with("_created") {
        Vec::new()
    } else {
        vec![series.to_owned()]
    }
}

/// Like [`metric_names_for_series`], but a counter whose short name would resolve to another series
/// of the same endpoint is listed as `X_per_second`.
pub fn unambiguous_metric_names(series: &str, is_exposed: impl Fn(&str) -> bool) -> Vec<String> {
    let metrics = metric_names_for_series(series);
    let leads_elsewhere = |metric: &String| {
        let mut candidates = rules_for_metric(metric).into_iter();
        (candidates.find(|it| is_exposed(&it.series[0]))).is_some_and(|it| it.series[0] != series)
    };
    match series.strip_suffix("_total") {
        Some(stem) if metrics.iter().any(leads_elsewhere) => vec![format!("{stem}_per_second")],
        _ => metrics,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formula(metric: &str, series: &str) -> Option<MetricFormula> {
        rules_for_metric(metric)
            .iter()
            .find(|it| it.series[0] == series && !it.needs_gauge_type())
            .map(|it| it.formula)
    }

    #[test]
    fn names_follow_the_adapters_default_rules() {
        use MetricFormula::*;
        for (metric, series, expected) in [
            ("http_requests", "http_requests_total", Some(Rate)),
            (
                "http_requests_per_second",
                "http_requests_total",
                Some(Rate),
            ),
            ("process_cpu", "process_cpu_seconds_total", Some(Rate)),
            ("queue:length", "queue:length", Some(Latest)),
            ("frames_per_second", "frames_per_second", Some(Latest)),
            (
                "wait_seconds_count_per_second",
                "wait_seconds_count",
                Some(Rate),
            ),
            (
                "wait_seconds_p95",
                "wait_seconds_bucket",
                Some(Percentile(95)),
            ),
            ("wait_seconds_avg", "wait_seconds_sum", Some(Mean)),
            ("http_requests_total", "http_requests_total", None),
            ("queue_per_second", "queue", None),
        ] {
            assert_eq!(formula(metric, series), expected, "{metric}");
        }
    }

    #[test]
    fn per_second_prefers_the_count_to_the_seconds() {
        let all = rules_for_metric("jobs_per_second");
        let place = |series| all.iter().position(|it| it.series == [series]).unwrap();
        assert!(place("jobs_total") < place("jobs_seconds_total"));
    }

    #[test]
    fn every_offered_name_leads_back_to_its_series() {
        for series in [
            "a",
            "a_total",
            "a_seconds_total",
            "a_bucket",
            "a_sum",
            "a_count",
        ] {
            for metric in metric_names_for_series(series) {
                assert!(formula(&metric, series).is_some(), "{metric}");
            }
        }
    }
}
