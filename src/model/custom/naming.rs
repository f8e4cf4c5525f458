//! From a metric's name to the series behind it, and back. A name as it stands on the page comes
//! first. The other rules are prometheus-adapter's defaults, in which a series' suffix decides
//! what it is.

const PERCENTILES: [u8; 4] = [50, 90, 95, 99];

/// One way to work a metric out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe {
    pub formula: Formula,
    /// One name, or for a mean the sum's and the count's.
    pub series: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    Latest,
    Rate,
    Mean,
    Percentile(u8),
}

impl Recipe {
    /// Whether it applies only if the page's `# TYPE` says that the series is a gauge. A counter's
    /// running total is nothing to scale on.
    pub fn needs_gauge_type(&self) -> bool {
        self.formula == Formula::Latest && self.series[0].ends_with("_total")
    }
}

/// The ways to get `metric` from a pod's page. The first whose series are there is used.
pub fn recipes(metric: &str) -> Vec<Recipe> {
    let recipe = |formula, stem: &str, suffixes: &[&str]| Recipe {
        formula,
        series: suffixes
            .iter()
            .map(|suffix| format!("{stem}{suffix}"))
            .collect(),
    };
    let rates =
        |stem| ["_seconds_total", "_total"].map(|suffix| recipe(Formula::Rate, stem, &[suffix]));
    let mut recipes = vec![recipe(Formula::Latest, metric, &[""])];
    recipes.extend(rates(metric));
    if let Some(stem) = metric.strip_suffix("_per_second") {
        // Where both are there, the plain name leads to the seconds, and this one to the count.
        recipes.extend(rates(stem).into_iter().rev());
        if stem.ends_with("_count") || stem.ends_with("_sum") {
            recipes.push(recipe(Formula::Rate, stem, &[""]));
        }
    }
    if let Some(stem) = metric.strip_suffix("_avg") {
        recipes.push(recipe(Formula::Mean, stem, &["_sum", "_count"]));
    }
    for percentile in PERCENTILES {
        if let Some(stem) = metric.strip_suffix(&format!("_p{percentile}")) {
            recipes.push(recipe(Formula::Percentile(percentile), stem, &["_bucket"]));
        }
    }
    recipes
}

/// The metrics that are worth showing to a person for a series of this name.
pub fn metrics_from(series: &str) -> Vec<String> {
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

/// Like [`metrics_from`], but a counter whose short name leads to another series of the page is
/// offered as `X_per_second`.
pub fn metrics_on_page(series: &str, is_on_page: impl Fn(&str) -> bool) -> Vec<String> {
    let metrics = metrics_from(series);
    let leads_elsewhere = |metric: &String| {
        let mut candidates = recipes(metric).into_iter();
        (candidates.find(|it| is_on_page(&it.series[0]))).is_some_and(|it| it.series[0] != series)
    };
    match series.strip_suffix("_total") {
        Some(stem) if metrics.iter().any(leads_elsewhere) => vec![format!("{stem}_per_second")],
        _ => metrics,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formula(metric: &str, series: &str) -> Option<Formula> {
        recipes(metric)
            .iter()
            .find(|it| it.series[0] == series && !it.needs_gauge_type())
            .map(|it| it.formula)
    }

    #[test]
    fn names_follow_the_adapters_default_rules() {
        use Formula::*;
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
        let all = recipes("jobs_per_second");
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
            for metric in metrics_from(series) {
                assert!(formula(&metric, series).is_some(), "{metric}");
            }
        }
    }
}
