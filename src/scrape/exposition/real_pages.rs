//! The pages of real programs, read by this parser and by an independent one.

use std::{collections::BTreeMap, io::Write};

use anyhow::{Context, Result, anyhow, bail, ensure};
use plimsoll_lab::{Lab, PATIENCE, RealNode, eventually};
use prometheus_scraper::{
    TextFormat,
    owned::{BucketCount, MetricFamily, MetricValue},
    parse_payload,
};
use serde_json::json;

use super::{Format, SeriesLine};
use crate::scrape::lines::LineSplitter;

type Labels = BTreeMap<String, String>;
/// Name, labels and value. The value is text, so that NaN equals itself.
type SeriesRow = (String, Labels, String);

#[tokio::test]
#[ignore = "needs root, cgroup v1 and containerd"]
async fn real_pages_parse_as_with_an_independent_parser() -> Result<()> {
    let lab = Lab::builder().real_node().start().await?;
    let container = json!({"name": "app", "image": RealNode::BUSYBOX, "args": ["-c", "sleep inf"]});
    let spec = json!({"containers": [container]});
    lab.apply(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec}),
    )
    .await?;

    compare_parsers("etcd", &lab.etcd_page().await?)?;
    compare_parsers("Prometheus", &lab.prometheus(&[]).await?.page().await?)?;
    compare_parsers(
        "kube-apiserver",
        &lab.kubectl(["get", "--raw=/metrics"]).await?,
    )?;
    for path in ["metrics/cadvisor", "metrics/resource", "metrics"] {
        let raw = format!("--raw=/api/v1/nodes/{}/proxy/{path}", RealNode::NAME);
        let page = eventually("the pod is on the page", PATIENCE, async || {
            let page = lab.kubectl(["get", &raw]).await?;
            ensure!(path == "metrics" || page.contains(r#"container="app""#));
            Ok(page)
        });
        compare_parsers(&format!("the kubelet's /{path}"), &page.await?)?;
    }
    Ok(())
}

fn compare_parsers(source: &str, page: &str) -> Result<()> {
    let (mut ours, mut theirs) = (
        parse_with_ours(page)?,
        parse_with_reference(page).context(source.to_owned())?,
    );
    ours.sort();
    theirs.sort();
    for (our, their) in ours.iter().zip(&theirs) {
        assert_eq!(our, their, "{source}");
    }
    let lines = page
        .lines()
        .filter(|it| !it.is_empty() && !it.starts_with('#'))
        .count();
    assert_eq!([ours.len(), theirs.len()], [lines; 2], "{source}");
    ensure!(lines > 0, "{source} is empty");
    println!("{source}: {lines} series agree");
    Ok(())
}

/// The other parser keeps bounds only as numbers, so both sides spell them as Rust does.
fn normalized_row(name: String, mut labels: Labels, value: f64) -> SeriesRow {
    for (key, text) in &mut labels {
        if let ("le" | "quantile", Ok(bound)) = (&**key, text.parse::<f64>()) {
            *text = bound.to_string();
        }
    }
    (name, labels, value.to_string())
}

fn parse_with_ours(page: &str) -> Result<Vec<SeriesRow>> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let parse = |line: &[u8]| {
        let (series, mut labels) = (SeriesLine::parse_name(line)?, Labels::new());
        let name = text(series.name);
        let sample = series.parse_rest(Format::Text, |key, value| {
            labels.insert(text(key), text(&value.unescape()));
        })?;
        Some(normalized_row(name, labels, sample.value))
    };
    let mut rows = Vec::new();
    let mut lines = LineSplitter::new(usize::MAX, |line: &[u8]| rows.extend(parse(line)));
    page.as_bytes()
        .chunks(1000)
        .try_for_each(|packet| lines.write_all(packet))?;
    lines.finish();
    Ok(rows)
}

fn parse_with_reference(page: &str) -> Result<Vec<SeriesRow>> {
    let mut rows = Vec::new();
    let format = prometheus_scraper::Format::Text(TextFormat::Prometheus);
    for family in parse_payload(page.as_bytes(), format) {
        flatten_family(
            family.map_err(|error| anyhow!("{error}"))?.into_owned(),
            &mut rows,
        )?;
    }
    Ok(rows)
}

/// From typed metrics back to the series that they were made of.
#[expect(clippy::cast_precision_loss, reason = "Prometheus's values are floats")]
fn flatten_family(family: MetricFamily, rows: &mut Vec<SeriesRow>) -> Result<()> {
    for metric in family.metric {
        let labels: Labels = metric
            .label
            .into_iter()
            .map(|it| (it.name, it.value))
            .collect();
        let mut add = |suffix: &str, bound: Option<(&str, f64)>, value: f64| {
            let mut labels = labels.clone();
            labels.extend(bound.map(|(key, bound)| (key.to_owned(), bound.to_string())));
            rows.push(normalized_row(
                format!("{}{suffix}", family.name),
                labels,
                value,
            ));
        };
        let (sum, count) = match metric.value {
            MetricValue::Counter(counter) => {
                add("", None, counter.value.as_f64());
                continue;
            }
            MetricValue::Gauge(number) | MetricValue::Untyped(number) => {
                add("", None, number.as_f64());
                continue;
            }
            MetricValue::Summary(summary) => {
                for it in summary.quantile {
                    add("", Some(("quantile", it.quantile)), it.value);
                }
                (summary.sample_sum, summary.sample_count.map(|it| it as f64))
            }
            MetricValue::Histogram(histogram) => match histogram.counts {
                BucketCount::Int {
                    sample_count,
                    buckets,
                } => {
                    for it in buckets {
                        add(
                            "_bucket",
                            Some(("le", it.upper_bound)),
                            it.cumulative_count as f64,
                        );
                    }
                    (histogram.sample_sum, sample_count.map(|it| it as f64))
                }
                BucketCount::Float {
                    sample_count,
                    buckets,
                } => {
                    for it in buckets {
                        add("_bucket", Some(("le", it.upper_bound)), it.cumulative_count);
                    }
                    (histogram.sample_sum, sample_count)
                }
            },
            other => bail!("Prometheus text has no such type: {other:?}"),
        };
        add("_sum", None, sum.context("no sum")?.as_f64());
        add("_count", None, count.context("no count")?);
    }
    Ok(())
}
