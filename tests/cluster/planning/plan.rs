//! The planner's tables, verdict and claims.

use anyhow::{Result, ensure};
use plimsoll_lab::{Lab, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::support::*;

const FLAGS: &str = "--default-claim-cpu 1000 --default-claim-memory 6 --margin 1.2 \
    --ratio-namespace-cpu 0.33 --ratio-namespace-memory 0.33 \
    --over-commit-cpu 0.95 --over-commit-memory 0.95";
const REJECTION: &str = "Exceeded Memory allocation limit claiming 24Gi but limited to 21.12Gi";
const NOT_FEASIBLE: i32 = 3;

/// What it prints, and its notes.
pub async fn plan(lab: &Lab, flags: &str, status: i32) -> Result<(String, String)> {
    let mut command = lab.command(PLIMSOLL);
    let output = command
        .arg("plan")
        .args(flags.split_whitespace())
        .output()
        .await?;
    ensure!(output.status.code() == Some(status), "{output:?}");
    Ok((output.stdout.try_into()?, output.stderr.try_into()?))
}

/// With `|` between the cells.
fn table(text: &str) -> Vec<String> {
    let cells = |line: &str| {
        let cells = line.split("  ").map(str::trim).filter(|it| !it.is_empty());
        cells.collect::<Vec<_>>().join("|")
    };
    text.lines().skip(1).map(cells).collect()
}

pub async fn needs_nothing_installed(lab: &Lab) -> Result<()> {
    let (tables, notes) = plan(lab, FLAGS, NOT_FEASIBLE).await?;
    let expected = [
        "a|1|7GiB|<unknown>|<unknown>|2800m|<unknown>|<unknown>|false|true|3360m, 8.4GiB",
        "b|1|20GiB|<unknown>|<unknown>|5000m|<unknown>|<unknown>|false|false|6000m, 24GiB",
        "c|0|0|0|0 %|0|0|0 %|true|true|1000m, 6GiB",
        "TOTAL 3|2|10360m, 38.4GiB",
        "",
        "Number of nodes|1",
        "Available resources (real)|16000m, 64GiB",
        "Available resources (commit)|15200m, 60.8GiB",
        "Max per NS|5280m, 21.12GiB",
        "Result|NOT FEASIBLE",
        &format!("b: REJECTED: {REJECTION}"),
    ];
    ensure!(table(&tables) == expected, "{tables}");
    ensure!(notes.contains("usage is unavailable"), "{notes}");

    let (tables, _) = plan(lab, "view -cpuover=0.5", NOT_FEASIBLE).await?;
    ensure!(tables.contains("Missing 1360m of CPU"), "{tables}");
    let (_, notes) = plan(lab, "--ratio-namespace-cpu 33 --margin 20", NOT_FEASIBLE).await?;
    ensure!(
        notes.contains("write 0.33") && notes.contains("write 1.2"),
        "{notes}"
    );
    let (json, _) = plan(lab, "-o json", 0).await?;
    let json: Value = serde_json::from_str(&json)?;
    let spec = json!({"cpu": 3360, "memory": 8602_u64 << 20});
    let a = json["namespaces"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|it| it["name"] == "a");
    ensure!(
        json["feasible"] == true && a.is_some_and(|it| it["spec"] == spec),
        "{json}"
    );
    Ok(())
}

pub async fn shows_usage_and_agrees_with_the_controller(lab: &Lab) -> Result<()> {
    eventually("the plan has usage", PATIENCE, async || {
        let (tables, _) = plan(lab, FLAGS, NOT_FEASIBLE).await?;
        let expected = "a|1|7GiB|896MiB|12.5000 %|2800m|6m|0.2143 %|false|true|3360m, 8.4GiB";
        ensure!(table(&tables)[0] == expected, "{tables}");
        Ok(())
    })
    .await?;

    let flags = "--quota-config kube-system/kotary-config -o claims";
    let (claims, notes) = plan(lab, flags, NOT_FEASIBLE).await?;
    ensure!(notes.contains(REJECTION), "{notes}");
    lab.kubectl_with_input(["apply", "-f-"], &claims).await?;
    eventually("a is granted and b is rejected", PATIENCE, async || {
        let quota = lab
            .get("/api/v1/namespaces/a/resourcequotas/managed-quota")
            .await?;
        ensure!(
            quota["spec"]["hard"] == json!({"cpu": "3360m", "memory": "8602Mi"}),
            "{quota}"
        );
        let details = kubectl(lab, "-n b get quotaclaim b -o jsonpath={.status.details}").await?;
        ensure!(details == REJECTION, "{details}");
        Ok(())
    })
    .await
}
