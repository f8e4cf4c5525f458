//! Each cloud's feeds, against the lab's mock of its metadata service.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use plimsoll_lab::{self as lab, Metadata, MetadataFault, Notice, PATIENCE, eventually};

use super::*;
use crate::model::{WallTime, notice::Source};

const TIMEOUTS: Timeouts = Timeouts {
    regular: Duration::from_hours(1),
    preemptible: Duration::from_secs(30),
};
const NEXT_WEEK: Notice = Notice::Maintenance(Duration::from_hours(7 * 24));

struct Stage {
    metadata: Metadata,
    readings: watch::Sender<Readings>,
    telemetry: Telemetry,
}

/// Runs `script` while the agent's feeds follow a mock.
async fn on(cloud: lab::Cloud, script: impl AsyncFnOnce(&Stage) -> Result<()>) -> Result<()> {
    let stage = Stage {
        metadata: Metadata::start(cloud)?,
        readings: watch::Sender::default(),
        telemetry: Telemetry::new(),
    };
    let listening = Listening {
        cloud: cloud.to_string().parse().unwrap(),
        url: stage.metadata.url().parse().unwrap(),
        timeouts: TIMEOUTS,
        heeds_rebalance: true,
    };
    tokio::select! {
        biased;
        () = listen(&listening, &stage.readings, &stage.telemetry) => unreachable!(),
        outcome = script(&stage) => outcome.map_err(|error| error.context(cloud)),
    }
}

impl Stage {
    fn notices(&self) -> Vec<(Source, crate::model::notice::Notice)> {
        let readings = self.readings.borrow().clone().into_iter();
        let listed =
            readings.flat_map(|(source, it)| it.notices.into_iter().map(move |it| (source, it)));
        listed.collect()
    }

    /// Waits until every source is understood, and these have a notice.
    async fn settles_on(&self, expected: &[Source]) -> Result<()> {
        eventually("the readings settle", PATIENCE, async || {
            ensure!(self.readings.borrow().values().all(|it| it.is_whole));
            let sources: Vec<_> = self.notices().into_iter().map(|it| it.0).collect();
            ensure!(sources == expected, "{sources:?}");
            Ok(())
        })
        .await
    }

    fn errors(&self, source: Source, cause: &str) -> u64 {
        let series = format!(
            r#"plimsoll_agent_metadata_errors_total{{source="{source}",cause="{cause}"}} "#
        );
        let page = self.telemetry.page().unwrap();
        let count = page.lines().find_map(|line| line.strip_prefix(&series));
        count.map_or(0, |it| it.parse().unwrap())
    }

    /// Waits until every source has met the fault.
    async fn suffer(&self, fault: &MetadataFault, cause: &str) -> Result<()> {
        let sources: Vec<_> = self.readings.borrow().keys().copied().collect();
        let before: Vec<_> = sources.iter().map(|it| self.errors(*it, cause)).collect();
        self.metadata.set_fault(fault.clone());
        eventually(
            &format!("a {cause} error is counted"),
            PATIENCE,
            async || {
                let mut counts = sources.iter().zip(&before);
                ensure!(counts.all(|(source, before)| self.errors(*source, cause) > *before));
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
        (Gce, Notice::Preemption, Source::Preemption, assumed[0]),
        (Gce, NEXT_WEEK, Source::HostMaintenance, assumed[1]),
        (Aws, Notice::Preemption, Source::SpotInterruption, None),
        (Aws, NEXT_WEEK, Source::ScheduledEvents, None),
        (Aws, Notice::ScaleIn, Source::AutoScaling, assumed[1]),
        (Aws, Notice::Rebalance, Source::Rebalance, None),
        (Azure, Notice::Preemption, Source::ScheduledEvents, None),
        (Azure, NEXT_WEEK, Source::ScheduledEvents, None),
        (Azure, Notice::ScaleIn, Source::ScheduledEvents, None),
    ];
    let runs = cases.map(|(cloud, notice, source, assumed)| {
        on(cloud, async move |stage| {
            stage.metadata.give(Notice::Harmless);
            stage.settles_on(&[]).await?;
            stage.metadata.expire_tokens();
            let before = WallTime::now();
            let stated = stage.metadata.give(notice);
            stage.settles_on(&[source]).await?;
            let read = stage.notices().remove(0).1;
            match assumed {
                Some(time) => assert!(
                    (before + time..=WallTime::now() + time).contains(&read.deadline.unwrap())
                ),
                None => assert_eq!(
                    read.deadline,
                    (notice != Notice::Rebalance).then(|| stated.into())
                ),
            }
            assert_eq!(read.allows_reboot, source == Source::HostMaintenance);
            assert_eq!(stage.errors(source, "status"), 0);
            stage.metadata.withdraw(notice);
            stage.settles_on(&[]).await
        })
    });
    try_join_all(runs).await.map(drop)
}

#[tokio::test]
async fn a_preemptible_machine_gets_its_short_time_and_no_reboot() -> Result<()> {
    on(lab::Cloud::Gce, async |stage| {
        stage.metadata.set_preemptible(true);
        stage.metadata.give(NEXT_WEEK);
        stage.settles_on(&[Source::HostMaintenance]).await?;
        let read = stage.notices().remove(0).1;
        assert!(!read.allows_reboot);
        assert!(read.deadline <= Some(WallTime::now() + TIMEOUTS.preemptible));
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_fault_is_counted_and_neither_gives_a_notice_nor_ends_one() -> Result<()> {
    let body = |text: &str| (MetadataFault::Body(text.into()), "body");
    let faults = [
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
    let cases = lab::Cloud::ALL.map(|cloud| faults.iter().map(move |fault| (cloud, fault)));
    let runs = cases.into_iter().flatten().map(|(cloud, (fault, cause))| {
        on(cloud, async move |stage| {
            stage.metadata.give(Notice::Preemption);
            let source = match cloud {
                lab::Cloud::Gce => Source::Preemption,
                lab::Cloud::Aws => Source::SpotInterruption,
                lab::Cloud::Azure => Source::ScheduledEvents,
            };
            stage.settles_on(&[source]).await?;
            let before = stage.notices();
            let counted = async || {
                ensure!(stage.errors(source, cause) > 0);
                Ok(())
            };
            stage.metadata.set_fault(fault.clone());
            eventually(cause, PATIENCE, counted).await?;
            assert_eq!(stage.notices(), before, "{cloud}, {cause}");
            stage.metadata.clear_fault();
            stage.settles_on(&[source]).await?;
            assert_eq!(stage.notices(), before, "{cloud}, {cause}");
            Ok(())
        })
    });
    try_join_all(runs).await.map(drop)
}

#[tokio::test]
async fn a_silent_service_is_given_up_on_and_asked_again() -> Result<()> {
    let runs = lab::Cloud::ALL.map(|cloud| {
        on(cloud, async |stage| {
            stage.settles_on(&[]).await?;
            // Ends GCE's held requests, which would take longer to time out.
            stage.suffer(&MetadataFault::Hangup, "connection").await?;
            stage.suffer(&MetadataFault::Silence, "timeout").await?;
            stage.metadata.clear_fault();
            stage.settles_on(&[]).await
        })
    });
    try_join_all(runs).await.map(drop)
}

#[tokio::test]
async fn every_counter_is_exported_before_its_first_event() -> Result<()> {
    on(lab::Cloud::Azure, async |stage| {
        let page = stage.telemetry.page()?;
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
