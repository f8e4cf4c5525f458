//! Tests each cloud's pollers against the lab's mock of its metadata service.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use plimsoll_lab::{self as lab, Metadata, MetadataFault, Notice, PATIENCE, eventually};

use super::*;
use crate::model::{WallTime, notice::NoticeSource};

const TIMEOUTS: DefaultNoticePeriods = DefaultNoticePeriods {
    regular: Duration::from_hours(1),
    preemptible: Duration::from_secs(30),
};
const NEXT_WEEK: Notice = Notice::Maintenance(Duration::from_hours(7 * 24));

struct AgentFixture {
    metadata: Metadata,
    readings: watch::Sender<NoticesBySource>,
    telemetry: AgentTelemetry,
}

/// Runs `script` while the agent polls a mock.
async fn with_mock_cloud(
    cloud: lab::Cloud,
    script: impl AsyncFnOnce(&AgentFixture) -> Result<()>,
) -> Result<()> {
    let fixture = AgentFixture {
        metadata: Metadata::start(cloud)?,
        readings: watch::Sender::default(),
        telemetry: AgentTelemetry::new(),
    };
    let config = MetadataConfig {
        cloud: cloud.to_string().parse().unwrap(),
        url: fixture.metadata.url().parse().unwrap(),
        timeouts: TIMEOUTS,
        polls_rebalance: true,
    };
    tokio::select! {
        biased;
        () = poll_metadata(&config, &fixture.readings, &fixture.telemetry) => unreachable!(),
        outcome = script(&fixture) => outcome.map_err(|error| error.context(cloud)),
    }
}

impl AgentFixture {
    fn notices(&self) -> Vec<(NoticeSource, crate::model::notice::TerminationNotice)> {
        let readings = self.readings.borrow().clone().into_iter();
        let listed =
            readings.flat_map(|(source, it)| it.notices.into_iter().map(move |it| (source, it)));
        listed.collect()
    }

    /// Waits until every source was polled without error, and just `expected` have a notice.
    async fn wait_for_notices(&self, expected: &[NoticeSource]) -> Result<()> {
        eventually("the readings settle", PATIENCE, async || {
            ensure!(self.readings.borrow().values().all(|it| it.is_complete));
            let sources: Vec<_> = self.notices().into_iter().map(|it| it.0).collect();
            ensure!(sources == expected, "{sources:?}");
            Ok(())
        })
        .await
    }

    fn error_count(&self, source: NoticeSource, cause: &str) -> u64 {
        let series = format!(
            r#"plimsoll_agent_metadata_errors_total{{source="{source}",cause="{cause}"}} "#
        );
        let page = self.telemetry.encode_metrics().unwrap();
        let count = page.lines().find_map(|line| line.strip_prefix(&series));
        count.map_or(0, |it| it.parse().unwrap())
    }

    /// Waits until every source has counted an error with this `cause`.
    async fn inject_failure(&self, failure: &MetadataFault, cause: &str) -> Result<()> {
        let sources: Vec<_> = self.readings.borrow().keys().copied().collect();
        let before: Vec<_> = sources
            .iter()
            .map(|it| self.error_count(*it, cause))
            .collect();
        self.metadata.set_fault(failure.clone());
        eventually(
            &format!("a {cause} error is counted"),
            PATIENCE,
            async || {
                let mut counts = sources.iter().zip(&before);
                ensure!(counts.all(|(source, before)| self.error_count(*source, cause) > *before));
                Ok(())
            },
        )
        .await
    }
}

#[tokio::test]
async fn every_notice_is_read_with_its_deadline_and_withdrawn() -> Result<()> {
    use lab::Cloud::{Aws, Azure, Gce};
    let assumed = [Some(TIMEOUTS.preemptible), Some(TIMEOUTS.regular)];
    let cases = [
        (
            Gce,
            Notice::Preemption,
            NoticeSource::Preemption,
            assumed[0],
        ),
        (Gce, NEXT_WEEK, NoticeSource::HostMaintenance, assumed[1]),
        (
            Aws,
            Notice::Preemption,
            NoticeSource::SpotInterruption,
            None,
        ),
        (Aws, NEXT_WEEK, NoticeSource::ScheduledEvents, None),
        (Aws, Notice::ScaleIn, NoticeSource::AutoScaling, assumed[1]),
        (Aws, Notice::Rebalance, NoticeSource::Rebalance, None),
        (
            Azure,
            Notice::Preemption,
            NoticeSource::ScheduledEvents,
            None,
        ),
        (Azure, NEXT_WEEK, NoticeSource::ScheduledEvents, None),
        (Azure, Notice::ScaleIn, NoticeSource::ScheduledEvents, None),
    ];
    let runs = cases.map(|(cloud, notice, source, assumed)| {
        with_mock_cloud(cloud, async move |fixture| {
            fixture.metadata.give(Notice::Harmless);
            fixture.wait_for_notices(&[]).await?;
            fixture.metadata.expire_tokens();
            let before = WallTime::now();
            let stated = fixture.metadata.give(notice);
            fixture.wait_for_notices(&[source]).await?;
            let read = fixture.notices().remove(0).1;
            match assumed {
                Some(time) => assert!(
                    (before + time..=WallTime::now() + time).contains(&read.deadline.unwrap())
                ),
                None => assert_eq!(
                    read.deadline,
                    (notice != Notice::Rebalance).then(|| stated.into())
                ),
            }
            assert_eq!(read.allows_reboot, source == NoticeSource::HostMaintenance);
            assert_eq!(fixture.error_count(source, "status"), 0);
            fixture.metadata.withdraw(notice);
            fixture.wait_for_notices(&[]).await
        })
    });
    try_join_all(runs).await.map(drop)
}

#[tokio::test]
async fn a_preemptible_machine_gets_its_short_time_and_no_reboot() -> Result<()> {
    with_mock_cloud(lab::Cloud::Gce, async |fixture| {
        fixture.metadata.set_preemptible(true);
        fixture.metadata.give(NEXT_WEEK);
        fixture
            .wait_for_notices(&[NoticeSource::HostMaintenance])
            .await?;
        let read = fixture.notices().remove(0).1;
        assert!(!read.allows_reboot);
        assert!(read.deadline <= Some(WallTime::now() + TIMEOUTS.preemptible));
        Ok(())
    })
    .await
}

#[tokio::test]
async fn an_error_is_counted_and_neither_adds_nor_withdraws_a_notice() -> Result<()> {
    let body = |text: &str| (MetadataFault::Body(text.into()), "body");
    let failures = [
        (MetadataFault::Status(404), "status"),
        (MetadataFault::Status(429), "status"),
        (MetadataFault::Status(503), "status"),
        (MetadataFault::Status(302), "status"),
        (MetadataFault::Hangup, "connection"),
        body(""),
        body("{}"),
        body("null"),
        body("<html>\u{1b}[2J TRUE</html>"),
        body(r#"{"action": "terminate", "time": "soon", "Events": [7]}"#),
        body(&"[".repeat(100_000)),
        body(&" ".repeat(1 << 20)),
    ];
    let cases = lab::Cloud::ALL.map(|cloud| failures.iter().map(move |failure| (cloud, failure)));
    let runs = cases
        .into_iter()
        .flatten()
        .map(|(cloud, (failure, cause))| {
            with_mock_cloud(cloud, async move |fixture| {
                fixture.metadata.give(Notice::Preemption);
                let source = match cloud {
                    lab::Cloud::Gce => NoticeSource::Preemption,
                    lab::Cloud::Aws => NoticeSource::SpotInterruption,
                    lab::Cloud::Azure => NoticeSource::ScheduledEvents,
                };
                fixture.wait_for_notices(&[source]).await?;
                let before = fixture.notices();
                let counted = async || {
                    ensure!(fixture.error_count(source, cause) > 0);
                    Ok(())
                };
                fixture.metadata.set_fault(failure.clone());
                eventually(cause, PATIENCE, counted).await?;
                assert_eq!(fixture.notices(), before, "{cloud}, {cause}");
                fixture.metadata.clear_fault();
                fixture.wait_for_notices(&[source]).await?;
                assert_eq!(fixture.notices(), before, "{cloud}, {cause}");
                Ok(())
            })
        });
    try_join_all(runs).await.map(drop)
}

#[tokio::test]
async fn a_silent_service_times_out_and_is_polled_again() -> Result<()> {
    let runs = lab::Cloud::ALL.map(|cloud| {
        with_mock_cloud(cloud, async |fixture| {
            fixture.wait_for_notices(&[]).await?;
            // Ends GCE's held requests, which would take longer to time out.
            fixture
                .inject_failure(&MetadataFault::Hangup, "connection")
                .await?;
            fixture
                .inject_failure(&MetadataFault::Silence, "timeout")
                .await?;
            fixture.metadata.clear_fault();
            fixture.wait_for_notices(&[]).await
        })
    });
    try_join_all(runs).await.map(drop)
}

#[tokio::test]
async fn every_counter_is_exported_before_its_first_event() -> Result<()> {
    with_mock_cloud(lab::Cloud::Azure, async |fixture| {
        let page = fixture.telemetry.encode_metrics()?;
        let source = r#"source="scheduled-events""#;
        let mut expected = vec![format!("metadata_reads_total{{{source}}}")];
        for cause in ["timeout", "connection", "status", "body"] {
            expected.push(format!(
                r#"metadata_errors_total{{{source},cause="{cause}"}}"#
            ));
        }
        for result in ["ok", "error"] {
            expected.push(format!(r#"node_syncs_total{{result="{result}"}}"#));
            expected.push(format!(r#"reboots_total{{result="{result}"}}"#));
        }
        for series in expected {
            ensure!(
                page.contains(&format!("plimsoll_agent_{series} 0\n")),
                "no {series} in {page}"
            );
        }
        Ok(())
    })
    .await
}
