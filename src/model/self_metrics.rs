//! Every metric that the server and the agent export about themselves.
//!
//! `docs/reference/self-metrics.md` is generated from this file.

use prometheus_client::registry::{Metric, Registry};

#[derive(Clone, Copy)]
pub struct SelfMetric {
    /// Without the `_total` that the encoder appends to a counter's name.
    pub name: &'static str,
    /// Without the full stop that the registry appends.
    pub help: &'static str,
}

impl SelfMetric {
    pub fn register(self, registry: &mut Registry, metric: impl Metric) {
        registry.register(self.name, self.help, metric);
    }

    /// The help as the registry would export it, for collectors, which bypass the registry.
    pub fn help_sentence(self) -> String {
        format!("{}.", self.help)
    }
}

/// A part of the reference page.
#[cfg(test)]
pub struct ReferenceSection {
    pub title: &'static str,
    /// What holds for all of its metrics. It may be empty.
    pub note: &'static str,
    pub metrics: &'static [MetricDescriptor],
}

#[cfg(test)]
pub struct MetricDescriptor {
    pub metric: SelfMetric,
    /// The OpenMetrics type.
    pub kind: &'static str,
    pub labels: &'static [&'static str],
}

/// Defines a constant for each metric, and for tests the list `SECTIONS`.
macro_rules! declare_metrics {
    ($(
        $title:literal, $note:literal {
            $($constant:ident: $kind:ident $name:literal [$($label:ident),*] $help:literal;)*
        }
    )*) => {
        $($(pub const $constant: SelfMetric = SelfMetric { name: $name, help: $help };)*)*

        #[cfg(test)]
        pub const SECTIONS: &[ReferenceSection] = &[$(ReferenceSection {
            title: $title,
            note: $note,
            metrics: &[$(MetricDescriptor {
                metric: $constant,
                kind: stringify!($kind),
                labels: &[$(stringify!($label)),*],
            }),*],
        }),*];
    };
}

declare_metrics! {
    "The server", "" {
        BUILD_INFO: gauge "plimsoll_build_info" [version]
            "Always 1. The label holds the server's version";
        REQUESTS: counter "plimsoll_requests" [group, code]
            "Requests to the server, by API group and HTTP status code. Discovery and probes have \
            the group `other`";
        REQUEST_DURATION: histogram "plimsoll_request_duration_seconds" [group]
            "The time from a request until its response begins, by API group";
        CERTIFICATE_EXPIRY: gauge "plimsoll_serving_certificate_expiry_timestamp_seconds" []
            "The Unix time at which the serving certificate expires";
        TASK_PANICS: counter "plimsoll_task_panics" [task]
            "Panics, each of which restarted one controller or the task for one object. Report \
            any as a bug";
    }

    "Resource metrics",
    "The `result` of a failed scrape is `NoAddress`, `Denied`, `Unresolvable`, `Unreachable`, \
    `Refused`, `TimedOut`, `CertificateUntrusted`, `CertificateWrongName`, `CertificateExpired`, \
    `CertificateV1`, `TlsFailed`, `Unauthorized`, `Forbidden`, `HttpError`, `BrokenReply`, \
    `TooLarge` or `NotMetrics`." {
        KUBELET_SCRAPES: counter "plimsoll_kubelet_scrapes" [result]
            "Scrapes of kubelets, by result: `Ok`, or the cause of the failure";
        KUBELET_SCRAPE_DURATION: histogram "plimsoll_kubelet_scrape_duration_seconds" []
            "The time that a scrape of a kubelet takes";
        NODES: gauge "plimsoll_nodes" [state]
            "Nodes, by state: `Healthy` (has a current value), `NoValue` (the kubelet responds, \
            but has given only one sample or no new one), `Failing` (the last scrape failed), \
            `Pending` (not scraped yet) or `NotSelected` (excluded by `--node-selector`)";
        RUNNING_PODS: gauge "plimsoll_running_pods" []
            "Running pods on the nodes that `--node-selector` selects";
        SERVED_PODS: gauge "plimsoll_served_pods" []
            "Running pods on the selected nodes that have current resource metrics";
        STORE_CONTAINERS: gauge "plimsoll_store_containers" []
            "Containers that have a sample in memory";
        OLDEST_SAMPLE_AGE: gauge "plimsoll_oldest_sample_age_seconds" []
            "The age of the oldest sample that is still served, counted from when it was first \
            seen";
        USAGE_AGENTS: gauge "plimsoll_usage_agents" [state]
            "Agents that read container usage, by the state of their connection: `Connected`, \
            `Connecting`, `Late` (connected, but a report is overdue) or `Failing`";
        AGENT_SERVED_PODS: gauge "plimsoll_agent_served_pods" []
            "Pods whose current resource metrics come from an agent instead of the kubelet";
    }

    "Custom metrics",
    "A failed scrape has the same values of `result` as for resource metrics." {
        POD_SCRAPES: counter "plimsoll_pod_scrapes" [result]
            "Scrapes of pods for custom metrics, by result: `Ok`, or the cause of the failure";
        POD_SCRAPE_DURATION: histogram "plimsoll_pod_scrape_duration_seconds" []
            "The time that a scrape of a pod takes";
        CADVISOR_SCRAPES: counter "plimsoll_cadvisor_scrapes" [result]
            "Scrapes of cAdvisor for custom metrics, by result: `Ok`, or the cause of the failure";
        CADVISOR_SCRAPE_DURATION: histogram "plimsoll_cadvisor_scrape_duration_seconds" []
            "The time that a scrape of cAdvisor takes";
        DEMANDED_PAGES: gauge "plimsoll_demanded_pages" [source]
            "Endpoints that are currently scraped for custom metrics, by source: `pod` or \
            `cadvisor`";
        POD_SCRAPE_DELAY: gauge "plimsoll_pod_scrape_delay_seconds" [namespace]
            "How late pods are scraped, in each namespace that needs more than its share of CPU \
            time for scraping";
    }

    "Controllers", "" {
        LEADER: gauge "plimsoll_leader" []
            "1 on the replica that runs the controllers, and 0 on the others. Absent with \
            `--controllers=none`";
        CONTROLLER_MODE: gauge "plimsoll_controller_mode" [controller, mode]
            "1 for the mode that each controller is in, and 0 for the other modes. The modes are \
            `on`, `dry-run` and `off`";
        CONTROLLER_PAUSED: gauge "plimsoll_controller_paused" [controller]
            "1 while a controller waits for its initial lists or, on the leader, for a failed \
            watch to recover. HPA acceleration has the label value `hpa-acceleration`";
        RESCALES: counter "plimsoll_rescales" [controller, result]
            "Writes of a replica count or of a node group's size, by controller and result: `up`, \
            `down` or `failed`";
    }

    "Autoscalers, ScaledObjects and HPAs",
    "Scrape with `honor_labels: true`, as the chart's ServiceMonitor does, so that the label \
    `namespace` names the scaler's namespace. `plimsoll_scalers`, `plimsoll_scaler_problem` and \
    `plimsoll_accelerated_hpas` are exported while the `autoscaler` or `scaledobject` controller \
    is enabled." {
        SCALERS: gauge "plimsoll_scalers" [kind]
            "Scalers in the cluster, by kind: `HorizontalPodAutoscaler`, `Autoscaler` or \
            `ScaledObject`";
        SCALER_PROBLEM: gauge "plimsoll_scaler_problem" [kind, namespace, name, problem]
            "1 for each problem that a scaler has, as `plimsoll status` lists them: \
            `CannotScale`, `CompetingScaler`, `NoRequests`, `NoMetrics`, `BlockedByQuota`, \
            `AtMaximum`, `NotEvaluated`, `NotAccelerated` or `ScrapesSlowed`";
        AUTOSCALER_DESIRED_REPLICAS: gauge "plimsoll_autoscaler_desired_replicas" [namespace, autoscaler]
            "The desired replica count of an Autoscaler. Only the leader exports it";
        AUTOSCALER_FAULTY: gauge "plimsoll_autoscaler_faulty" [namespace, autoscaler]
            "1 while an Autoscaler cannot calculate or write a replica count";
        SCALED_OBJECT_DESIRED_REPLICAS: gauge "plimsoll_scaledobject_desired_replicas" [namespace, scaledobject]
            "The desired replica count of a ScaledObject. Only the leader exports it";
        SCALED_OBJECT_FAULTY: gauge "plimsoll_scaledobject_faulty" [namespace, scaledobject]
            "1 while a ScaledObject cannot calculate or write a replica count";
        TRIGGER_READS: counter "plimsoll_trigger_reads" [type, result]
            "Reads of triggers, by trigger type and result: `ok` or `failed`";
        ACCELERATED_HPAS: gauge "plimsoll_accelerated_hpas" [state]
            "HPAs that have opted in to acceleration, by state: `Active`, `DryRun` or `Inactive`";
        HPA_RAISES: counter "plimsoll_hpa_raises" [result]
            "Scale-ups that Plimsoll made ahead of an accelerated HPA, by result: `raised`, \
            `dry-run` or `failed`";
        HPA_GAINED_SECONDS: counter "plimsoll_hpa_gained_seconds" [result]
            "The time from a scale-up ahead of an accelerated HPA until the HPA itself wanted \
            that replica count, by result: `raised` or `dry-run`. Consecutive scale-ups count \
            once";
    }

    "Node scaling", "" {
        NODE_GROUP_NODES: gauge "plimsoll_node_group_nodes" [namespace, group, state]
            "The nodes of a node group, by state: `ready`, `upcoming` or `unready`";
        NODE_GROUP_BACKED_OFF: gauge "plimsoll_node_group_backed_off" [namespace, group]
            "1 while a node group is in backoff, and is not scaled up, because its last scale-up \
            failed";
        PODS_WITHOUT_ROOM: gauge "plimsoll_pods_without_room" [state]
            "Pods that fit on no existing node, by state: `waiting` for a new node, or `stuck` \
            because no node can be added for them";
        NODE_REMOVALS: counter "plimsoll_node_removals" [step]
            "Removals of nodes, by the step that they reached: `begun`, `finished`, `undone` or \
            `failed`";
        NODE_REMOVAL_EVICTIONS: counter "plimsoll_node_removal_evictions" []
            "Pods that were evicted so that a node could be removed";
        NODE_PLAN_DURATION: histogram "plimsoll_node_plan_duration_seconds" []
            "The time that it takes to decide which node groups to scale up and which nodes to \
            remove";
    }

    "Draining nodes", "" {
        DRAIN_NODES: gauge "plimsoll_drain_nodes" [stage]
            "Nodes that have a termination notice, by the stage of their drain: `scheduled`, \
            `waiting`, `draining`, `drained`, or `unreadable` if the deadline is not a valid \
            time";
        DRAINS: counter "plimsoll_drains" [result]
            "Updates of a Node's taint, cordon, label and annotations for a drain, by result: \
            `started`, `drained`, `stopped` or `failed`";
        DRAIN_PODS: counter "plimsoll_drain_pods" [result]
            "API requests that drains made for pods, by result: `evicted`, `blocked`, `deleted`, \
            `shortened`, `detached`, `reattached` or `failed`";
    }

    "Node affinity", "" {
        AFFINITY_MISMATCHED_PODS: gauge "plimsoll_affinity_mismatched_pods" []
            "Pods that are annotated for node affinity enforcement and whose node does not match \
            their rules";
        AFFINITY_EVICTIONS: counter "plimsoll_affinity_evictions" [result]
            "Attempts to evict a pod for its node affinity, by result: `evicted`, `gone`, \
            `blocked` or `failed`";
    }

    "Quotas",
    "These need the `quota` controller. Every replica exports the gauges, so take their `max`. \
    Only the leader increments the counters. The label `resource` is `cpu`, in cores, or \
    `memory`, in bytes. The series with a `namespace` cover the namespaces that have the label \
    `quota: managed` or a ResourceQuota named `managed-quota`. Scrape them with \
    `honor_labels: true`, as the chart's ServiceMonitor does. The last six metrics keep Kotary's \
    names. Its two counters have the type `unknown`, because OpenMetrics requires a counter's \
    name to end in `_total`." {
        QUOTA_CONFIG_VALID: gauge "plimsoll_quota_config_valid" []
            "0 while the quota ConfigMap has an invalid value or an unknown key, and otherwise 1";
        QUOTA_ALLOCATABLE: gauge "plimsoll_quota_allocatable" [resource]
            "The capacity of the worker nodes, in cores or bytes";
        QUOTA_COMMITTED: gauge "plimsoll_quota_committed" [resource]
            "The limit on the sum of all quotas, which is the capacity times the over-commit \
            ratio, in cores or bytes";
        QUOTA_RESERVED: gauge "plimsoll_quota_reserved" [resource]
            "The sum of all quotas, in cores or bytes";
        QUOTA_CLAIMABLE: gauge "plimsoll_quota_claimable" [resource]
            "The amount that is left to claim, in cores or bytes";
        QUOTA_MAX_PER_NAMESPACE: gauge "plimsoll_quota_max_per_namespace" [resource]
            "The largest quota that one namespace may have, in cores or bytes";
        QUOTA_DEFAULT_CLAIM: gauge "plimsoll_quota_default_claim" [resource]
            "The default claim of a managed namespace, in cores or bytes";
        QUOTA_NAMESPACE_HARD: gauge "plimsoll_quota_namespace_hard" [namespace, resource]
            "The namespace's quota, in cores or bytes";
        QUOTA_NAMESPACE_PROVISIONAL: gauge "plimsoll_quota_namespace_provisional" [namespace]
            "1 while the namespace has a provisional quota, equal to its pods' requests, because \
            the default claim does not fit";
        QUOTA_NAMESPACE_REQUESTS: gauge "plimsoll_quota_namespace_requests" [namespace, resource]
            "The sum of the requests of the namespace's pods, in cores or bytes";
        QUOTA_NAMESPACE_USAGE: gauge "plimsoll_quota_namespace_usage" [namespace, resource]
            "The usage of the namespace's pods, in cores or bytes. Absent if pods are running and \
            none has resource metrics";
        QUOTA_NAMESPACE_UNMEASURED_PODS: gauge "plimsoll_quota_namespace_unmeasured_pods" [namespace]
            "Running pods that the namespace's usage leaves out, because they have no resource \
            metrics";
        QUOTA_NAMESPACE_LARGEST_CLAIM: gauge "plimsoll_quota_namespace_largest_claim" [namespace, resource]
            "The largest claim that would be accepted for the namespace now, in cores or bytes";
        MAX_ALLOCATION_CPU: gauge "kotary_ratio_max_allocation_cpu" []
            "The fraction of the CPU capacity that one namespace may have";
        MAX_ALLOCATION_MEMORY: gauge "kotary_ratio_max_allocation_memory" []
            "The fraction of the memory capacity that one namespace may have";
        OVER_COMMIT_CPU: gauge "kotary_ratio_over_commit_cpu" []
            "The limit on the sum of all CPU quotas, as a multiple of the capacity";
        OVER_COMMIT_MEMORY: gauge "kotary_ratio_over_commit_memory" []
            "The limit on the sum of all memory quotas, as a multiple of the capacity";
        CLAIMS: unknown "rq_operator_claims" [status]
            "A counter of the decisions on quota claims, by status: `success`, `rejected` or \
            `pending`";
        DEFAULT_CLAIMS: unknown "rq_operator_default_claims" [status]
            "A counter of the attempts to create a default claim, by status: `success` or `error`";
    }

    "The agent",
    "The agent exports these on its `--metrics-port`, over plain HTTP. Each counter is exported \
    from 0. The label `source` is `preemption`, `host-maintenance`, `spot-interruption`, \
    `scheduled-events`, `auto-scaling` or `rebalance`." {
        AGENT_NOTICES: gauge "plimsoll_agent_notices" [source]
            "Termination notices that the cloud currently lists for this machine";
        AGENT_METADATA_READS: counter "plimsoll_agent_metadata_reads" [source]
            "Successful reads of the cloud's metadata service. If this stops rising, the agent \
            would miss a notice";
        AGENT_METADATA_ERRORS: counter "plimsoll_agent_metadata_errors" [source, cause]
            "Failed reads of the cloud's metadata service, by cause: `timeout`, `connection`, \
            `status` or `body`";
        AGENT_NODE_SYNCS: counter "plimsoll_agent_node_syncs" [result]
            "Attempts to update the Node's taints and annotations, by result: `ok` or `error`";
        AGENT_REBOOTS: counter "plimsoll_agent_reboots" [result]
            "Attempts to signal systemd to reboot the machine, by result: `ok` or `error`";
        AGENT_USAGE_CONTAINERS: gauge "plimsoll_agent_usage_containers" []
            "Containers whose usage the agent reads from their cgroups";
        AGENT_USAGE_CONNECTIONS: gauge "plimsoll_agent_usage_connections" []
            "Replicas of the server that are connected to the agent to receive usage";
    }
}
