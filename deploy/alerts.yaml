# Prometheus alert rules. The chart puts them in a PrometheusRule with prometheusRule.enabled.
groups:
  - name: plimsoll
    rules:
      - alert: PlimsollDown
        expr: absent(plimsoll_build_info)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No replica answers, so HPAs and namespace deletion are at a stop. Run plimsoll doctor.
      - alert: PlimsollNodesFailing
        expr: min without (instance, pod) (plimsoll_nodes{state="Failing"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Some kubelets cannot be scraped. kubectl get nodetargets says why.
      - alert: PlimsollPodsMissing
        expr: plimsoll_served_pods / plimsoll_running_pods < 0.8
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Over a fifth of the running pods have no metrics. Run plimsoll doctor.
      - alert: PlimsollRequestsFailing
        expr: |
          sum without (code) (rate(plimsoll_requests_total{group!="other", code=~"429|5.."}[5m]))
            / sum without (code) (rate(plimsoll_requests_total{group!="other"}[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over 5 % of the requests fail. Plimsoll's log has the cause.
      - alert: PlimsollNoLeader
        expr: max without (instance, pod) (plimsoll_leader) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No replica holds the Lease, so no controller runs. Run plimsoll doctor.
      - alert: PlimsollControllerPaused
        expr: max without (instance, pod) (plimsoll_controller_paused == 1 and on (instance) plimsoll_leader == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A controller cannot read what it needs, and does nothing until it can. Plimsoll's log has the cause.
      - alert: PlimsollTaskPanicked
        expr: sum without (instance, pod) (increase(plimsoll_task_panics_total[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: A controller, or its work on one object, crashed and was restarted. Report this as a bug, with the log.
      - alert: PlimsollScalerFailing
        expr: max without (instance, pod) (plimsoll_scaler_problem{problem!~"AtMaximum|BlockedByQuota|NotAccelerated|ScrapesSlowed"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An HPA, an Autoscaler or a ScaledObject cannot scale its target. plimsoll status -A says why.
      - alert: PlimsollScalerLimited
        expr: max without (instance, pod) (plimsoll_scaler_problem{problem=~"AtMaximum|BlockedByQuota"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: An HPA, an Autoscaler or a ScaledObject needs more replicas than its maxReplicas or a quota allows.
      - alert: PlimsollHPANotAccelerated
        expr: max without (instance, pod) (plimsoll_scaler_problem{problem="NotAccelerated"})
        for: 15m
        labels:
          severity: info
        annotations:
          summary: An HPA has opted in to acceleration, and scales at its own pace. plimsoll status -A says why.
      - alert: PlimsollUsageAgentsFailing
        expr: min without (instance, pod) (plimsoll_usage_agents{state=~"Failing|Late"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Some agents' usage does not arrive, so scalers react more slowly. kubectl get nodetargets -o wide says why.
      - alert: PlimsollAgentDeaf
        expr: rate(plimsoll_agent_metadata_reads_total[5m]) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An agent cannot read its metadata service, and would miss a termination notice. Its log has the cause.
      - alert: PlimsollAgentCannotMark
        expr: rate(plimsoll_agent_node_syncs_total{result="error"}[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An agent cannot read or update its Node. Its log has the cause.
      - alert: PlimsollCertificateExpiring
        expr: plimsoll_serving_certificate_expiry_timestamp_seconds - time() < 7 * 24 * 3600
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The serving certificate expires within a week, and is not being renewed.
