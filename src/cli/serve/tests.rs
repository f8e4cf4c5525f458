use clap::Parser;

use super::*;
use crate::{cli::Command, model::AddressType};

fn parse(flags: &str) -> Result<Flags, String> {
    let arguments = ["plimsoll", "serve"]
        .into_iter()
        .chain(flags.split_whitespace());
    match Command::try_parse_from(arguments).map_err(|error| error.to_string())? {
        Command::Serve(flags) => Ok(*flags),
        _ => unreachable!("the subcommand is serve"),
    }
}

#[test]
fn the_flags_of_metrics_servers_manifests_and_chart_keep_their_meaning() {
    let flags = parse(
        "--secure-port=10250 --cert-dir=/tmp --kubelet-use-node-status-port --metric-resolution=15s \
         --kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname --v=2 --logtostderr \
         --authorization-always-allow-paths=/metrics --tls-cert-file=a --tls-private-key-file=b",
    )
    .unwrap();
    let kubelet = flags.kubelet.options(flags.metric_resolution).unwrap();
    assert_eq!(
        kubelet.address_types,
        [
            AddressType::InternalIp,
            AddressType::ExternalIp,
            AddressType::Hostname
        ]
    );
    assert!(kubelet.use_node_status_port);
    assert_eq!(
        (kubelet.timeout.as_secs(), flags.serving.address().port()),
        (10, 10250)
    );
}

#[test]
fn empty_and_single_dash_flags_are_read_as_go_reads_them() {
    let read = |argument: &str| normalize_go_flag(argument.into());
    assert_eq!(read("--client-ca-file="), None);
    assert_eq!(read("-log_dir=/a_b"), Some("--log-dir=/a_b".into()));
    for unchanged in [
        "--authorization-always-allow-paths=",
        "-lapp=web",
        "-",
        "-é",
    ] {
        assert_eq!(read(unchanged), Some(unchanged.into()));
    }
}

#[test]
fn the_last_of_a_repeated_flag_wins() {
    let flags =
        parse("--kubelet-use-node-status-port --kubelet-use-node-status-port=False -v=1 -v 2")
            .unwrap();
    assert!(
        !flags
            .kubelet
            .options(flags.metric_resolution)
            .unwrap()
            .use_node_status_port
    );
}

#[test]
fn the_default_timeout_shrinks_with_the_resolution_but_a_given_one_is_never_changed() {
    let options = |flags| {
        let flags = parse(flags).unwrap();
        flags.kubelet.options(flags.metric_resolution)
    };
    assert_eq!(
        options("--metric-resolution=2s")
            .unwrap()
            .timeout
            .as_millis(),
        1800
    );
    assert!(options("--metric-resolution=2s --kubelet-request-timeout=2s").is_err());
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    for (flags, message) in [
        ("--metric-resolution=1s", "must be 2s or more"),
        ("--tls-sni-cert-key=a,b", "give one certificate"),
        (
            "--strict-transport-security-directives=preload",
            "unexpected argument",
        ),
        ("--kubelet-client-key=k", "--kubelet-client-certificate"),
        ("--kubelet-preferred-address-types=IP", "expected Hostname"),
        ("-l a=b,", "expected a label key"),
    ] {
        let error = parse(flags).err().unwrap();
        assert!(error.contains(message), "{flags}: {error}");
    }
}

#[test]
fn audit_flags_are_accepted_with_a_warning() {
    let warning = |flags| parse(flags).unwrap().inherited.audit_warning();
    let as_openshift_passes_them = "--shutdown-send-retry-after=true --shutdown-delay-duration=150s \
        --audit-policy-file=/etc/audit/metadata-profile.yaml --audit-log-path - \
        --audit-log-maxsize=100 --audit-log-maxbackup=5 --audit-log-compress=true";
    let text = warning(as_openshift_passes_them).unwrap();
    assert!(
        text.contains("--audit-log-maxsize, --audit-log-path"),
        "{text}"
    );
    assert!(text.contains("writes no audit log"), "{text}");
    assert_eq!(warning("--logtostderr"), None);
}

#[test]
fn cipher_suites_can_only_be_narrowed() {
    let tls = |suites| {
        parse(&format!("--tls-cipher-suites={suites}"))
            .unwrap()
            .serving
            .tls_options()
    };
    let suites = tls("TLS_RSA_WITH_RC4_128_SHA,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305")
        .unwrap()
        .provider
        .cipher_suites;
    let before_tls13: Vec<_> = suites
        .iter()
        .filter(|it| it.tls13().is_none())
        .map(rustls::SupportedCipherSuite::suite)
        .collect();
    assert_eq!(
        before_tls13,
        [rustls::CipherSuite::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256]
    );
    assert!(tls("TLS_RSA_WITH_RC4_128_SHA").is_err());
}

#[tokio::test(start_paused = true)]
async fn a_cloud_config_that_is_missing_at_start_is_read_once_it_is_there() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("kubeconfig");
    let mut settings = std::pin::pin!(super::node_provider::wait_for_kubeconfig(Some(&path)));
    let mut is_read = async || {
        let waited = tokio::time::timeout(Duration::from_secs(30), &mut settings);
        waited.await.is_ok()
    };
    assert!(!is_read().await);

    let kubeconfig = "{current-context: a, contexts: [{name: a, context: {cluster: a}}], \
        clusters: [{name: a, cluster: {server: 'http://127.0.0.1:1'}}]}";
    std::fs::write(&path, kubeconfig).unwrap();
    assert!(is_read().await);
}

#[test]
fn cluster_autoscalers_flags_work_or_say_what_to_use() {
    let flags = parse(
        "--expander=random --expander=Priority,least-nodes --startup-taint=a.io/b --ignore-taint=c \
         --status-taint=d --ignore-daemonsets-utilization --balance-similar-node-groups=true \
         --expendable-pods-priority-cutoff -5 --max-total-unready-percentage=33.5 \
         --skip-nodes-with-system-pods=false --write-status-configmap=true --estimator=binpacking",
    )
    .unwrap();
    let drain = crate::policy::nodes::tests::simulated_cluster::default_config().drain;
    let rules = flags.nodes.into_settings(drain).rules;
    assert_eq!(format!("{:?}", rules.expanders), "[Priority, LeastNodes]");
    assert_eq!(rules.taints.startup, ["a.io/b".into(), "c".into()]);
    assert_eq!(rules.taints.status, ["d".into()]);
    assert!(rules.ignore_daemon_set_requests && rules.balancing.is_some());
    assert_eq!(rules.expendable_priority_cutoff, -5);
    assert_eq!(rules.max_unready, "0.335".parse().unwrap());
    assert!(rules.min_system_pod_age.is_zero());
    for (flag, words) in [
        ("--expander=price", "expected least-waste"),
        (
            "--startup-taint=a=b:NoSchedule",
            "is not a valid key, such as",
        ),
        ("--cores-total=0:100", "--max-nodes-total"),
    ] {
        let error = parse(flag).err().unwrap();
        assert!(error.contains(words), "{error}");
    }
}
