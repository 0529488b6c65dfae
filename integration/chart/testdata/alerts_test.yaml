# Cases for "promtool test rules". Each lists every alert that fires, so that a rule that fires wrongly fails too.
rule_files: [alerts.yaml]
tests:
  - name: a busy, healthy cluster with a full set
    interval: 1m
    input_series:
      - {series: 'berth_leader{pod="a"}', values: 1x30}
      - {series: 'berth_leader{pod="b"}', values: 0x30}
      - {series: 'berth_live_nodes{pod="a"}', values: 2x30}
      - {series: 'berth_node_live{pod="a", node="n1"}', values: 1x28 0 0}
      - {series: 'berth_allocations_total{code="OK"}', values: 0+100x30}
      - {series: 'berth_allocations_total{code="ResourceExhausted"}', values: 0+1x30}
      - {series: 'berth_set_replicas{game_namespace="g", set="full", kind="ready"}', values: 0x30}
      - {series: 'berth_set_replicas{game_namespace="g", set="full", kind="target"}', values: 4x30}
      - {series: 'berth_set_replicas{game_namespace="g", set="full", kind="allocated"}', values: 3x30}
      - {series: 'berth_set_replicas{game_namespace="g", set="full", kind="reserved"}', values: 1x30}
      - {series: 'berth_set_condition{game_namespace="g", set="full", condition="ScaleDownBlocked"}', values: 1x30}
      - {series: 'berth_agent_ports{node="n1", range="default", state="leased"}', values: 100x30}
      - {series: 'berth_agent_ports{node="n2", range="default", state="free"}', values: 100x30}
      - {series: 'berth_agent_warning{node="n1", code="EphemeralOverlap"}', values: 1x30}
      - {series: 'berth_agent_endings_total{reason="Exited", former_state="Allocated"}', values: 0+9x30}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: []}

  - name: the coordinators lose the Lease, and then go
    interval: 1m
    input_series:
      - {series: 'berth_leader{pod="a"}', values: 1 0x4 stale}
      - {series: 'berth_live_nodes{pod="a"}', values: 2 0x4 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="BerthNoLeader"}', value: 1}
          - {labels: '{alertname="BerthNoAgents"}', value: 1}
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="BerthNoCoordinator"}', value: 1}]}

  - name: the leader's role is missing for a while
    interval: 1m
    input_series:
      - {series: berth_leader, values: 1x12}
      - {series: 'berth_leader_unfenced{pod="a"}', values: 1x8 0x3}
      - {series: 'berth_leader_unfenced{pod="b"}', values: 0x12}
    promql_expr_test:
      - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="BerthLeaderUnfenced"}', value: 1}]}
      - {expr: *firing, eval_time: 11m, exp_samples: []}

  - name: a set cannot start
    interval: 1m
    input_series:
      - {series: berth_leader, values: 1x30}
      - {series: 'berth_allocations_total{code="OK"}', values: 0+10x30}
      - {series: 'berth_allocations_total{code="ResourceExhausted"}', values: 0+10x30}
      - {series: 'berth_allocation_duration_seconds_bucket{code="OK", le="0.512"}', values: 0+5x30}
      - {series: 'berth_allocation_duration_seconds_bucket{code="OK", le="+Inf"}', values: 0+10x30}
      - {series: 'berth_set_replicas{game_namespace="g", set="s", kind="ready"}', values: 0x30}
      - {series: 'berth_set_replicas{game_namespace="g", set="s", kind="target"}', values: 4x30}
      - {series: 'berth_set_replicas{game_namespace="g", set="s", kind="allocated"}', values: 1x30}
      - {series: 'berth_set_condition{game_namespace="g", set="s", condition="ReplicaFailure"}', values: 1x30}
      - {series: 'berth_controller_errors_total{controller="set"}', values: 0+1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="BerthAllocationsFailing"}', value: 1}
          - {labels: '{alertname="BerthAllocationsSlow"}', value: 1}
          - {labels: '{alertname="BerthSetHasNoReadyServer"}', value: 1}
          - {labels: '{alertname="BerthSetBlocked"}', value: 1}
          - {labels: '{alertname="BerthControllerErrors"}', value: 1}
    alert_rule_test:
      - alertname: BerthSetHasNoReadyServer
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, game_namespace: g, set: s}
            exp_annotations:
              summary: Set g/s is not full, yet has no Ready server.
              description: Run "berth status -n g".

  - name: callers give up on a set at its maximum
    interval: 1m
    input_series:
      - {series: berth_leader, values: 1x30}
      - {series: 'berth_allocation_wait_seconds_count{outcome="served"}', values: 0+9x30}
      - {series: 'berth_allocation_wait_seconds_count{outcome="moved"}', values: 0+9x30}
      - {series: 'berth_allocation_wait_seconds_count{outcome="timed_out"}', values: 0 0 3x28}
      - {series: 'berth_set_autoscaling_problem{game_namespace="g", set="s", reason="AtMaximum"}', values: 1x7 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="BerthCallersGaveUp"}', value: 1}
          - {labels: '{alertname="BerthAutoscalingProblem"}', value: 1}
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: a set without a buffer hands out each server as it becomes Ready
    interval: 1m
    input_series:
      - {series: berth_leader, values: 1x30}
      - {series: 'berth_set_replicas{game_namespace="g", set="s", kind="ready"}', values: 0x30}
      - {series: 'berth_set_replicas{game_namespace="g", set="s", kind="target"}', values: 9x30}
      - {series: 'berth_set_replicas{game_namespace="g", set="s", kind="allocated"}', values: 7x30}
      - {series: 'berth_set_buffer_size{game_namespace="g", set="s", policy="Buffer"}', values: 0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}

  - name: nodes in trouble
    interval: 1m
    input_series:
      - {series: berth_leader, values: 1x130}
      - {series: 'berth_node_live{pod="a", node="n1"}', values: 0x130}
      - {series: 'berth_node_live{pod="b", node="n1"}', values: 1x130}
      - {series: 'berth_agent_paused{node="n2"}', values: 1x130}
      - {series: 'berth_agent_servers_assumed_in_use{node="n2"}', values: 3x130}
      - {series: 'berth_agent_warning{node="n2", code="KubeletSilent"}', values: 1x130}
      - {series: 'berth_agent_ports{node="n2", range="default", state="free"}', values: 5x130}
      - {series: 'berth_agent_ports{node="n2", range="default", state="foreign"}', values: 95x130}
      - {series: 'berth_agent_endings_total{reason="Crashed", former_state="Allocated"}', values: 0x120 1x9}
      - {series: 'berth_agent_audit_findings_total{node="n2", kind="PortConflict"}', values: 0x120 1x9}
      - {series: 'berth_agent_closed{node="busy"}', values: 1x130}
      - {series: 'berth_agent_closed{node="empty"}', values: 1x130}
      - {series: 'berth_agent_ports{node="empty", range="default", state="free"}', values: 100x130} # of no use to anyone
      - {series: 'berth_agent_servers{node="busy", state="Allocated"}', values: 1x130}
    promql_expr_test:
      - expr: *firing
        eval_time: 125m
        exp_samples:
          - {labels: '{alertname="BerthAgentSilent"}', value: 1}
          - {labels: '{alertname="BerthNodePaused"}', value: 1}
          - {labels: '{alertname="BerthAgentWarning"}', value: 1}
          - {labels: '{alertname="BerthServersAssumedInUse"}', value: 1}
          - {labels: '{alertname="BerthPortsLow"}', value: 1}
          - {labels: '{alertname="BerthMatchesLost"}', value: 1}
          - {labels: '{alertname="BerthPortConflict"}', value: 1}
          - {labels: '{alertname="BerthDrainBlocked"}', value: 1}

  - name: a node reboots, and its agent cannot tell which servers had a match
    interval: 1m
    input_series:
      - {series: berth_leader, values: 1x10}
      - {series: 'berth_agent_endings_total{reason="Migrated", former_state="Unknown"}', values: 0x4 _x3 12x2}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="BerthMatchesLost"}', value: 1}]}

  - name: the store of records is away, a node drops some, the webhook takes nothing, and a match's pod is deleted
    interval: 1m
    input_series:
      - {series: berth_leader, values: 1x20}
      - {series: berth_records_away, values: 1x20}
      - {series: berth_records_events_queued, values: 500x20}
      - {series: 'berth_agent_records_lost_total{node="n1"}', values: 0+1x20}
      - {series: 'berth_agent_endings_total{reason="PodDeleted", former_state="Allocated"}', values: 0x15 1x4}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="BerthRecordsAway"}', value: 1}
          - {labels: '{alertname="BerthRecordsLost"}', value: 1}
          - {labels: '{alertname="BerthEventsUndelivered"}', value: 1}
          - {labels: '{alertname="BerthMatchesLost"}', value: 1}

  - name: one namespace fills its room for keys on one node
    interval: 1m
    input_series:
      - {series: berth_leader, values: 1x10}
      - {series: 'berth_agent_key_records{node="n1", game_namespace="busy"}', values: 0+10000x10}
      - {series: 'berth_agent_key_records{node="n1", game_namespace="quiet"}', values: 10x10}
      - {series: 'berth_agent_key_records_limit{node="n1", game_namespace="busy"}', values: 100000x10}
      - {series: 'berth_agent_key_records_limit{node="n1", game_namespace="quiet"}', values: 100000x10}
    alert_rule_test:
      - {alertname: "BerthKeyRoomLow", eval_time: 7m, exp_alerts: []}
      - alertname: "BerthKeyRoomLow"
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, game_namespace: busy}
            exp_annotations:
              summary: Namespace busy has used 80% of its room for idempotency keys on a node.
              description: At the limit its new keys are refused. Look for a matchmaker that sends a new key with each retry, or add nodes.

  - name: one peer is silent and its certificate is old, and requests fail
    interval: 1m
    input_series:
      - {series: berth_leader, values: 1x10}
      - {series: 'berth_peer_answers{peer="us"}', values: 0x10}
      - {series: 'berth_peer_answers{peer="asia"}', values: 1x10}
      - {series: 'berth_peer_certificate_expiry_timestamp_seconds{peer="us"}', values: 86400x10}
      - {series: 'berth_peer_certificate_expiry_timestamp_seconds{peer="asia"}', values: 8640000x10}
      - {series: 'berth_region_requests_total{code="OK", cluster="asia"}', values: 0+90x10}
      - {series: 'berth_region_requests_total{code="Unavailable"}', values: 0+10x10}
    promql_expr_test:
      - expr: count by (alertname, peer) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="BerthPeerSilent", peer="us"}', value: 1}
          - {labels: '{alertname="BerthPeerCertificateExpiring", peer="us"}', value: 1}
          - {labels: '{alertname="BerthRegionRequestsFailing"}', value: 1}
