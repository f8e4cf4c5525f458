//! `plimsoll plan`. It takes kotaplan's flags.

use std::{ffi::OsString, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use http::Uri;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};

use super::client::{ClusterFlags, PrintFormat, print};
use crate::{
    cluster::with_request_timeout,
    model::{
        Quantity, Selector,
        quota::{Amount, Amounts, ConfigMapRef, PerResource, QuotaConfig, Ratio},
        scaling::ResourceName,
    },
    plan::{self, PlanOptions},
};

/// 1 is for errors, and 2 for an invalid command line.
const EXIT_NOT_FEASIBLE: u8 = 3;

const QUOTA_HEADING: &str = "Quota settings";
const EXIT_CODES_HELP: &str = "\
    The exit code is 0 if every claim would be accepted, 1 on an error, 2 if the command line is \
    invalid, and 3 if a claim would not be accepted.";

#[derive(Args)]
#[command(after_help = EXIT_CODES_HELP)]
pub struct Flags {
    /// A subcommand of kotaplan.
    ///
    /// `view` prints the tables, which is the default. `generate` is the same as `-o claims`.
    #[arg(ignore_case = true)]
    command: Option<KotaplanCommand>,

    /// The CPU of the default claim [default: `0`]
    ///
    /// Give a number of millicores, or a quantity with a suffix.
    #[arg(long, alias = "cpuclaim", help_heading = QUOTA_HEADING, value_parser = parse_cpu, value_name = "AMOUNT")]
    default_claim_cpu: Option<Amount>,

    /// The memory of the default claim [default: `0`]
    ///
    /// Give a number of GiB, or a quantity with a suffix.
    #[arg(long, alias = "memclaim", help_heading = QUOTA_HEADING, value_parser = parse_memory, value_name = "AMOUNT")]
    default_claim_memory: Option<Amount>,

    /// The fraction of the worker nodes' CPU that one namespace may claim [default: `1`]
    #[arg(long, alias = "cpuratio", help_heading = QUOTA_HEADING, value_name = "RATIO")]
    ratio_namespace_cpu: Option<Ratio>,

    /// The fraction of the worker nodes' memory that one namespace may claim [default: `1`]
    #[arg(long, alias = "memratio", help_heading = QUOTA_HEADING, value_name = "RATIO")]
    ratio_namespace_memory: Option<Ratio>,

    /// The limit on the sum of all CPU quotas, as a multiple of the worker nodes' CPU
    /// [default: `1`]
    #[arg(long, alias = "cpuover", help_heading = QUOTA_HEADING, value_name = "RATIO")]
    over_commit_cpu: Option<Ratio>,

    /// The limit on the sum of all memory quotas, as a multiple of the worker nodes' memory
    /// [default: `1`]
    #[arg(long, alias = "memover", help_heading = QUOTA_HEADING, value_name = "RATIO")]
    over_commit_memory: Option<Ratio>,

    /// A quota ConfigMap to take the settings from, such as `kube-system/kotary-config`.
    ///
    /// It supplies the defaults of the `--default-claim-*`, `--ratio-namespace-*` and
    /// `--over-commit-*` flags, and a fixed capacity if it sets one.
    #[arg(long, help_heading = QUOTA_HEADING, value_name = "NAMESPACE/NAME")]
    quota_config: Option<ConfigMapRef>,

    /// The factor by which a namespace's peak requests are multiplied to give its claim.
    ///
    /// It applies only if the peak is above the default claim.
    #[arg(long, default_value = "1.2", value_name = "RATIO")]
    margin: Ratio,

    /// Plan for the namespaces that match this label selector.
    ///
    /// `-l ''` selects all namespaces.
    #[arg(short, long, aliases = ["label", "selector"], default_value = "quota=managed", value_name = "SELECTOR")]
    labels: Selector,

    /// Print the plan in a machine-readable format, or as claims.
    ///
    /// `json` and `yaml` give amounts in millicores and bytes. `claims` prints manifests for
    /// `kubectl apply -f -`. A claim that needs capacity which other claims release is printed
    /// after them.
    #[arg(short, long, ignore_case = true, value_name = "FORMAT")]
    output: Option<PlanFormat>,

    /// Accepted without effect, because kotaplan uses nothing in this file either.
    #[arg(long = "config", hide = true)]
    _config: Option<PathBuf>,

    #[command(flatten)]
    cluster: ClusterFlags,

    /// The URL of the API server, which overrides the one in the kubeconfig.
    #[arg(long, alias = "server", value_parser = parse_server_url, value_name = "URL")]
    master: Option<Uri>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum KotaplanCommand {
    View,
    Generate,
}

#[derive(Clone, Copy, ValueEnum)]
enum PlanFormat {
    Json,
    Yaml,
    Claims,
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let client = flags
        .cluster
        .client_for_server(flags.master.clone())
        .await?;
    let settings = PlanOptions {
        config: flags.load_quota_config(&client).await?,
        margin: flags.margin,
        namespaces: flags.labels,
    };
    let report = Box::pin(plan::simulate_quotas(client, &settings)).await?;
    let generate = (flags.command == Some(KotaplanCommand::Generate)).then_some(PlanFormat::Claims);
    match flags.output.or(generate) {
        None => print(&report.to_string())?,
        Some(PlanFormat::Json) => print(&PrintFormat::Json.render(&report)?)?,
        Some(PlanFormat::Yaml) => print(&PrintFormat::Yaml.render(&report)?)?,
        Some(PlanFormat::Claims) => {
            for claim in report.claim_manifests() {
                print(&format!("---\n{}", PrintFormat::Yaml.render(&claim)?))?;
            }
            report
                .infeasibility_reasons()
                .for_each(|it| eprintln!("not feasible: {it}"));
        }
    }
    report.notes.iter().for_each(|it| eprintln!("note: {it}"));
    Ok(ExitCode::from(if report.feasible {
        0
    } else {
        EXIT_NOT_FEASIBLE
    }))
}

impl Flags {
    async fn load_quota_config(&self, client: &Client) -> Result<QuotaConfig> {
        let base = match &self.quota_config {
            Some(at) => {
                (read_quota_config(client, at).await).with_context(|| format!("cannot use {at}"))?
            }
            None => QuotaConfig {
                default_claim: Amounts::default(),
                ..QuotaConfig::default()
            },
        };
        Ok(QuotaConfig {
            default_claim: fill_missing_with_defaults(
                self.default_claim_cpu,
                self.default_claim_memory,
                base.default_claim,
            ),
            max_allocation: fill_missing_with_defaults(
                self.ratio_namespace_cpu,
                self.ratio_namespace_memory,
                base.max_allocation,
            ),
            over_commit: fill_missing_with_defaults(
                self.over_commit_cpu,
                self.over_commit_memory,
                base.over_commit,
            ),
            ..base
        })
    }
}

fn fill_missing_with_defaults<T>(
    cpu: Option<T>,
    memory: Option<T>,
    defaults: PerResource<T>,
) -> PerResource<T> {
    PerResource {
        cpu: cpu.unwrap_or(defaults.cpu),
        memory: memory.unwrap_or(defaults.memory),
    }
}

async fn read_quota_config(client: &Client, at: &ConfigMapRef) -> Result<QuotaConfig> {
    let config_map = with_request_timeout(
        Api::<ConfigMap>::namespaced(client.clone(), &at.namespace).get(&at.name),
    )
    .await?;
    Ok(QuotaConfig::parse(&config_map.data.unwrap_or_default())?.0)
}

/// kotaplan's older flags have one dash.
pub fn normalize_kotaplan_flag(argument: OsString) -> OsString {
    const SINGLE_DASH_FLAGS: [&str; 8] = [
        "-cpuclaim",
        "-memclaim",
        "-cpuratio",
        "-memratio",
        "-cpuover",
        "-memover",
        "-margin",
        "-label",
    ];
    let is_older =
        |flag: &&str| SINGLE_DASH_FLAGS.contains(&flag.split_once('=').map_or(*flag, |it| it.0));
    let older = argument
        .to_str()
        .filter(is_older)
        .map(|it| format!("-{it}").into());
    older.unwrap_or(argument)
}

/// As in kubectl, the scheme may be left out.
fn parse_server_url(text: &str) -> Result<Uri, &'static str> {
    let (scheme, rest) = text
        .trim()
        .split_once("://")
        .unwrap_or(("https", text.trim()));
    let url = format!("{}://{rest}", scheme.to_ascii_lowercase())
        .parse::<Uri>()
        .ok();
    url.filter(|it| matches!(it.scheme_str(), Some("http" | "https")))
        .ok_or("expected a URL, such as https://10.0.0.1:6443")
}

fn parse_cpu(text: &str) -> Result<Amount, String> {
    let text = text.trim();
    match (text.parse::<u64>(), text.parse::<f64>()) {
        (Ok(_), _) => parse_amount(ResourceName::Cpu, &format!("{text}m")),
        (_, Ok(_)) => Err(
            "a number without a suffix must be whole millicores: write 1500 for 1.5 cores".into(),
        ),
        _ => parse_amount(ResourceName::Cpu, text),
    }
}

fn parse_memory(text: &str) -> Result<Amount, String> {
    match text.trim() {
        bare if bare.parse::<f64>().is_ok() => {
            parse_amount(ResourceName::Memory, &format!("{bare}Gi"))
        }
        millibytes if millibytes.ends_with('m') => {
            Err("the suffix m means thousandths of a byte: write Mi for mebibytes".into())
        }
        // Accept a trailing `B`, which the plan's tables print.
        text => parse_amount(ResourceName::Memory, text.trim_end_matches('B')),
    }
}

fn parse_amount(resource: ResourceName, text: &str) -> Result<Amount, String> {
    let quantity = text
        .parse::<Quantity>()
        .map_err(|error| error.to_string())?;
    let amount =
        Amount::try_from_quantity(resource, quantity).filter(|_| quantity >= Quantity::default());
    amount.ok_or_else(|| "the amount is negative or too large".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_always_has_a_scheme() {
        assert_eq!(
            parse_server_url(" 127.0.0.1:1 ").unwrap(),
            "https://127.0.0.1:1/"
        );
        for text in ["", "/path", "ftp://a"] {
            assert!(parse_server_url(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_bare_number_has_kotaplans_unit() {
        for text in ["1500", " 1500m "] {
            assert_eq!(parse_cpu(text), Ok(Amount(1500)), "{text}");
        }
        for text in ["0.5", "512Mi", "0.5GiB"] {
            assert_eq!(parse_memory(text), Ok(Amount(1 << 29)), "{text}");
        }
        for text in ["1.5", "-1", "", "two"] {
            assert!(parse_cpu(text).is_err(), "{text}");
        }
        for text in ["-1", "512m", "1e30Gi", "NaN"] {
            assert!(parse_memory(text).is_err(), "{text}");
        }
    }
}
