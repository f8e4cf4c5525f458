//! Odd lines, restarts and clocks never give a wrong value.

use anyhow::{Result, ensure};
use jiff::SignedDuration;
use plimsoll_lab::{Https, Lab, PATIENCE, Pod, PodSpec, Usage, eventually};

use crate::support::*;

#[tokio::test]
async fn odd_lines_leave_the_other_series_alone() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().nodes(2).start().await?;
    let pod = |name, cpu| PodSpec::new("shop", name).container("app", Usage::new(cpu, 64));
    // An idle container's working set can truly be zero.
    let with_idle_sidecar = pod("elsewhere", 300).sidecar("logs", Usage::new(20, 0));
    let pods = fleet.run([pod("here", 100), with_idle_sidecar]).await?;
    fleet.node(0).set_rewrite(|page| {
        let own = r#"{container="app",namespace="shop",pod="here"}"#;
        let odd = r#"{pod="here",note="a \"b\", c}",namespace="shop",container="app",}"#;
        let unset = format!("container_start_time_seconds{own} -6.21355968e+10 -62135596800000");
        let claim = page.replace("\"here\"", "\"elsewhere\"");
        format!("{unset}\nnot a line\n{}\n{claim}", page.replace(own, odd)).replace('\n', "\r\n")
    });
    let server = lab.server(PLIMSOLL).start().await?;
    let client = admin(&lab, &server);
    await_node(&client, fleet.node(0)).await?;
    for pod in &pods {
        await_pod(&client, pod).await?;
    }
    Ok(())
}

/// Checks every answer over the next few scrapes, and that the pod is served in the end.
async fn ensure_right_or_missing(client: &Https, pod: &Pod) -> Result<()> {
    let until = pod.node().scrapes() + 4;
    eventually("the pod is served again", PATIENCE, async || {
        let reply = get_pod(client, pod).await?;
        if reply.status != 404 {
            ensure_pod_is_right(&reply.json()?, pod).expect("a wrong value was served");
        }
        ensure!(reply.status == 200 && pod.node().scrapes() >= until);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn restarts_and_clock_steps_give_the_right_value_or_none() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().start().await?;
    let spec = PodSpec::new("shop", "web").container("app", Usage::new(500, 64));
    let pod = fleet
        .node(0)
        .run(spec.container("log", Usage::new(200, 8)))
        .await?;
    let server = lab.server(PLIMSOLL).start().await?;
    let client = admin(&lab, &server);
    await_pod(&client, &pod).await?;

    pod.restart("app").await?;
    ensure_right_or_missing(&client, &pod).await?;
    for minutes in [10, -10] {
        fleet
            .node(0)
            .set_clock_offset(SignedDuration::from_mins(minutes));
        ensure_right_or_missing(&client, &pod).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_recreated_pod_does_not_inherit_its_namesakes_usage() -> Result<()> {
    let lab = Lab::start().await?;
    let fleet = lab.fleet().start().await?;
    let web = |cpu| PodSpec::new("shop", "web").container("app", Usage::new(cpu, 64));
    let old = fleet.node(0).run(web(4000)).await?;
    let server = lab.server(PLIMSOLL).start().await?;
    let client = admin(&lab, &server);
    await_pod(&client, &old).await?;

    old.delete().await?;
    let new = fleet.node(0).run(web(100).label("run", "2")).await?;
    eventually("the new pod is served", PATIENCE, async || {
        let metrics = get_pod(&client, &new).await?.success()?.json()?;
        ensure!(metrics["metadata"]["labels"]["run"] == "2");
        ensure_pod_is_right(&metrics, &new).expect("the first value was wrong");
        Ok(())
    })
    .await
}
