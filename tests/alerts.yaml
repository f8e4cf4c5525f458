# Unit tests of the alert rules, for `promtool test rules`.
rule_files: [../deploy/alerts.yaml]
tests:
  - name: a healthy pair of replicas raises nothing
    interval: 1m
    input_series:
      - {series: 'plimsoll_build_info{pod="a"}', values: 1x90}
      - {series: 'plimsoll_leader{instance="a"}', values: 1x90}
      - {series: 'plimsoll_leader{instance="b"}', values: 0x90}
      - {series: 'plimsoll_controller_paused{instance="a",controller="drain"}', values: 1x2 0x87}
      - {series: 'plimsoll_controller_paused{instance="b",controller="drain"}', values: 1x90}
      - {series: 'plimsoll_task_panics_total{instance="a",task="controller"}', values: 0x90}
      - {series: 'plimsoll_nodes{pod="a",state="Failing"}', values: 0x90}
      - {series: 'plimsoll_running_pods{pod="a"}', values: 100x90}
      - {series: 'plimsoll_served_pods{pod="a"}', values: 97x90}
      - {series: 'plimsoll_usage_agents{pod="a",state="Connected"}', values: 9x90}
      - {series: 'plimsoll_usage_agents{pod="a",state="Failing"}', values: 0x90}
      - {series: 'plimsoll_requests_total{group="metrics.k8s.io",code="200"}', values: 0+60x90}
      - {series: 'plimsoll_requests_total{group="metrics.k8s.io",code="404"}', values: 0+60x90}
      - {series: 'plimsoll_agent_metadata_reads_total{source="preemption"}', values: 0+6x90}
      - {series: 'plimsoll_agent_node_syncs_total{result="error"}', values: 3x90}
      - {series: plimsoll_serving_certificate_expiry_timestamp_seconds, values: 5000000x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 80m, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'plimsoll_leader{pod="a"}', values: 0x90}
      - {series: 'plimsoll_nodes{pod="a",state="Failing"}', values: 2x90}
      - {series: 'plimsoll_running_pods{pod="a"}', values: 100x90}
      - {series: 'plimsoll_served_pods{pod="a"}', values: 50x90}
      - {series: 'plimsoll_usage_agents{pod="a",state="Failing"}', values: 1x90}
      - {series: 'plimsoll_scaler_problem{pod="a",name="web",problem="NoMetrics"}', values: 1x90}
      - {series: 'plimsoll_scaler_problem{pod="b",name="web",problem="NoMetrics"}', values: 1x90}
      - {series: 'plimsoll_scaler_problem{pod="a",name="web",problem="AtMaximum"}', values: 1x90}
      - {series: 'plimsoll_scaler_problem{pod="a",name="web",problem="NotAccelerated"}', values: 1x90}
      - {series: 'plimsoll_requests_total{group="metrics.k8s.io",code="200"}', values: 0+60x90}
      - {series: 'plimsoll_requests_total{group="metrics.k8s.io",code="500"}', values: 0+10x90}
      - {series: 'plimsoll_agent_metadata_reads_total{source="preemption"}', values: 0x90}
      - {series: 'plimsoll_agent_node_syncs_total{result="error"}', values: 0+15x90}
      - {series: plimsoll_serving_certificate_expiry_timestamp_seconds, values: 90000x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="PlimsollDown"}', value: 1}
          - {labels: '{alertname="PlimsollNodesFailing"}', value: 1}
          - {labels: '{alertname="PlimsollPodsMissing"}', value: 1}
          - {labels: '{alertname="PlimsollRequestsFailing"}', value: 1}
          - {labels: '{alertname="PlimsollNoLeader"}', value: 1}
          - {labels: '{alertname="PlimsollScalerFailing"}', value: 1}
          - {labels: '{alertname="PlimsollScalerLimited"}', value: 1}
          - {labels: '{alertname="PlimsollHPANotAccelerated"}', value: 1}
          - {labels: '{alertname="PlimsollUsageAgentsFailing"}', value: 1}
          - {labels: '{alertname="PlimsollAgentDeaf"}', value: 1}
          - {labels: '{alertname="PlimsollAgentCannotMark"}', value: 1}
          - {labels: '{alertname="PlimsollCertificateExpiring"}', value: 1}
  - name: a pause raises its alert after five minutes, and a panic for ten minutes
    interval: 1m
    input_series:
      - {series: 'plimsoll_build_info{instance="a"}', values: 1x30}
      - {series: 'plimsoll_leader{instance="a"}', values: 1x30}
      - {series: 'plimsoll_controller_paused{instance="a",controller="drain"}', values: 0x30}
      - {series: 'plimsoll_controller_paused{instance="a",controller="nodes"}', values: 1x30}
      - {series: 'plimsoll_task_panics_total{instance="a",task="controller"}', values: 0 0 1x28}
    promql_expr_test:
      - expr: count by (alertname, task) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="PlimsollTaskPanicked",task="controller"}', value: 1}
      - expr: count by (alertname, controller) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="PlimsollControllerPaused",controller="nodes"}', value: 1}
