//! Auto Scaling groups in moto, with only the IAM policy that the manual gives.

use anyhow::{Context, Result, ensure};
use plimsoll_lab::{
    AutoScalingGroupSpec, AwsCloud, AwsFault, AwsIdentity, Boot, Lab, Server, Signal,
};
use serde_json::{Value, json};

use super::{from_zero::*, *};

const MANUAL: &str = include_str!("../../../docs/guides/nodes-aws.md");
const DISCOVERY: &str =
    "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,cluster=lab";
const DESCRIBE: &str = "DescribeAutoScalingGroups";
const TERMINATE: &str = "TerminateInstanceInAutoScalingGroup";

fn tagged(spec: AutoScalingGroupSpec, cluster: &str) -> AutoScalingGroupSpec {
    spec.tag("k8s.io/cluster-autoscaler/enabled", "true")
        .tag("cluster", cluster)
}

#[tokio::test]
async fn the_chain_runs_from_zero_and_back_and_survives_faults_of_the_api() -> Result<()> {
    let (lab, fleet) = cluster().await?;
    let policy = MANUAL
        .split("```json")
        .nth(1)
        .and_then(|it| it.split("```").next());
    let aws = fleet
        .aws(policy.context("the manual has no policy")?.trim())
        .await?;
    let snug = AutoScalingGroupSpec::new("snug", "c5.large", 2, 4);
    let theirs = AutoScalingGroupSpec::new("another", "c5.large", 2, 4);
    let theirs = aws.add(tagged(theirs, "other"), Boot::Held).await?;
    let snug = aws.add(tagged(snug, "lab"), Boot::Failing).await?;
    let workers = AutoScalingGroupSpec::new("workers", "m5.2xlarge", 8, 32);
    let workers = aws.add(tagged(workers, "lab"), Boot::Held).await?;
    let flags = [
        "--cloud-provider=aws",
        "--aws-use-static-instance-list",
        DISCOVERY,
        UNNEEDED_SOON,
    ];
    let builder = async |identity| {
        anyhow::Ok(
            aws.configure(server(&lab, &[CONTROLLERS]).await?, identity)
                .flags(flags),
        )
    };

    let mut first = builder(AwsIdentity::Irsa).await?.start().await?;
    from_zero_and_back(&lab, &fleet, &mut first, &snug, &workers).await?;
    ensure!(theirs.sizes() == [0] && aws.calls("AssumeRoleWithWebIdentity") == 2);
    ensure!(
        !first.log().contains("continuing without the"),
        "{}",
        first.log()
    );
    first.signal(Signal::TERM)?;
    first.exited().await?;

    let groups = add_further_groups(&aws).await?;
    aws.set_faults(DESCRIBE, &[AwsFault::Throttled; 2]);
    aws.set_faults(
        "SetDesiredCapacity",
        &[AwsFault::Throttled, AwsFault::LostReply],
    );
    let second = builder(AwsIdentity::PodIdentity)
        .await?
        .flag("--nodes=0:1:named")
        .start()
        .await?;
    each_way_to_describe_a_node_is_enough_from_zero(&lab).await?;
    nothing_shrinks_while_aws_cannot_be_read(&lab, &aws, &second).await?;
    for group in groups {
        group.await_sizes(&[0, 1, 0]).await?;
    }
    ensure!(aws.calls(TERMINATE) == 2 + 3 && aws.calls("AssumeRoleWithWebIdentity") == 2);
    let failures = kubectl(
        &lab,
        "get events -A --field-selector reason=FailedToScaleUpGroup -o name",
    )
    .await?;
    ensure!(failures.trim().is_empty(), "{failures}");
    Ok(())
}

/// Those with tags are on the second page.
async fn add_further_groups(aws: &AwsCloud) -> Result<Vec<impl LabGroup>> {
    aws.add_managed_group("lab", "ng", &json!({"team": "shop"}))
        .await?;
    let arm = AutoScalingGroupSpec::new("arm", "m6g.xlarge", 4, 16).mixed();
    let managed = (AutoScalingGroupSpec::new("managed", "m5.xlarge", 4, 16))
        .tag("eks:cluster-name", "lab")
        .tag("eks:nodegroup-name", "ng");
    let mut groups = Vec::new();
    for spec in [
        tagged(arm.node_label("kubernetes.io/arch", "arm64"), "lab"),
        tagged(managed.node_label("team", "shop"), "lab"),
        AutoScalingGroupSpec::new("named", "c5.xlarge", 4, 8).launch_configuration(),
    ] {
        groups.push(aws.add(spec, Boot::Prompt).await?);
    }
    Ok(groups)
}

async fn each_way_to_describe_a_node_is_enough_from_zero(lab: &Lab) -> Result<()> {
    let zone = AutoScalingGroupSpec::ZONE;
    let selectors = [
        (
            "arm",
            json!({"kubernetes.io/arch": "arm64", "topology.ebs.csi.aws.com/zone": zone}),
        ),
        (
            "managed",
            json!({"team": "shop", "topology.kubernetes.io/zone": zone}),
        ),
        (
            "named",
            json!({"node.kubernetes.io/instance-type": "c5.xlarge", "group": "named"}),
        ),
    ];
    let with_selector = |(name, selector): &(&str, Value)| {
        let mut app = app(name, if *name == "named" { 2 } else { 1 }, "3");
        app["spec"]["template"]["spec"]["nodeSelector"] = selector.clone();
        app
    };
    lab.apply(&selectors.iter().map(with_selector).collect())
        .await?;
    await_running(lab, "arm", 1).await?;
    await_running(lab, "managed", 1).await?;
    await_note(lab, "NotTriggerScaleUp", "named is at its maximum size").await
}

async fn nothing_shrinks_while_aws_cannot_be_read(
    lab: &Lab,
    aws: &AwsCloud,
    server: &Server,
) -> Result<()> {
    aws.set_faults(DESCRIBE, &[AwsFault::Denied; 100]);
    await_note(
        lab,
        "GroupUnavailable",
        "DescribeAutoScalingGroups failed: AccessDenied",
    )
    .await?;
    let plans = async || own_metric(lab, server, "plimsoll_node_plan_duration_seconds_count").await;
    let (before, reads) = (plans().await?, aws.calls(DESCRIBE));
    kubectl(lab, "delete deployments --all").await?;
    eventually("AWS is asked again", PATIENCE, async || {
        ensure!(aws.calls(DESCRIBE) >= reads + 2);
        Ok(())
    })
    .await?;
    ensure!(plans().await? == before && aws.calls(TERMINATE) == 2);
    aws.set_faults(TERMINATE, &[AwsFault::LostReply]);
    aws.set_faults(DESCRIBE, &[]);
    Ok(())
}
