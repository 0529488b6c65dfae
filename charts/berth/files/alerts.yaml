# Prometheus alert rules. They expect each agent's series to have a node label, as the chart's PodMonitor gives them.
groups:
  - name: berth
    rules:
      - alert: BerthNoCoordinator
        expr: absent(berth_leader)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No coordinator is being scraped, so allocation may be down.
          description: Run "berth status". Running matches go on.
      - alert: BerthNoLeader
        expr: max(berth_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No coordinator leads, so nothing scales or is replaced.
          description: Check the API server and the coordinators' logs.
      - alert: BerthNoAgents
        expr: berth_live_nodes == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Coordinator {{ $labels.pod }} hears no agent.
          description: Check the agents, and that their gossip and gRPC ports are open within the cluster.
      - alert: BerthAllocationsFailing
        expr: sum(rate(berth_allocations_total{code!~"OK|Canceled"}[5m])) / sum(rate(berth_allocations_total[5m])) > 0.05
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of allocation requests get no server."
          description: Run "berth status".
      - alert: BerthCallersGaveUp
        expr: sum(increase(berth_allocation_wait_seconds_count{outcome=~"timed_out|left"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} callers waited in the last ten minutes, and went without a server."
          description: Run "berth status". Raise the set's limit or its buffer, or let callers wait for longer than a start-up.
      - alert: BerthAutoscalingProblem
        expr: max by (game_namespace, set, reason) (berth_set_autoscaling_problem) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The autoscaling of {{ $labels.game_namespace }}/{{ $labels.set }} has {{ $labels.reason }}.
          description: Run "berth status -n {{ $labels.game_namespace }}".
      - alert: BerthSetHasNoReadyServer
        expr: |
          max by (game_namespace, set) (berth_set_replicas{kind="ready"}) == 0
          and
          max by (game_namespace, set) (berth_set_replicas{kind="target"})
            > sum by (game_namespace, set) (berth_set_replicas{kind=~"allocated|reserved"})
          unless
          max by (game_namespace, set) (berth_set_buffer_size{policy!="Webhook"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Set {{ $labels.game_namespace }}/{{ $labels.set }} is not full, yet has no Ready server.
          description: Run "berth status -n {{ $labels.game_namespace }}".
      - alert: BerthSetBlocked
        expr: max by (game_namespace, set, condition) (berth_set_condition{condition=~"ReplicaFailure|PlacementBlocked"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Set {{ $labels.game_namespace }}/{{ $labels.set }} has {{ $labels.condition }}.
          description: Run "berth status -n {{ $labels.game_namespace }}".
      - alert: BerthAllocationsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(berth_allocation_duration_seconds_bucket{code="OK"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One allocation in a hundred takes over {{ $value | humanizeDuration }}.
          description: Look for starved coordinators, or agents that answer late.
      - alert: BerthLeaderUnfenced
        expr: max(berth_leader_unfenced) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The API server would not refuse a former leader's writes.
          description: Read the leading coordinator's log, and restore the chart's roles.
      - alert: BerthAgentSilent
        expr: min by (node) (berth_node_live) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} is silent.
          description: Its servers are neither handed out nor removed. If the machine is gone for good, delete its Node.
      - alert: BerthNodePaused
        expr: max by (node) (berth_agent_paused) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} hands out no servers.
          description: Check its kubelet and its address.
      - alert: BerthAgentWarning
        expr: max by (node, code) (berth_agent_warning{code!~"EphemeralOverlap|NATRulesUnknown"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} warns of {{ $labels.code }}.
          description: Run "berth status".
      - alert: BerthServersAssumedInUse
        expr: max by (node) (berth_agent_servers_assumed_in_use) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The agent on {{ $labels.node }} lost its records, and holds {{ $value }} servers that may be empty.
          description: Run "berth status", and release those that have no players.
      - alert: BerthPortsLow
        expr: |
          sum by (range) (berth_agent_ports{state="free"} unless on (node) berth_agent_closed == 1)
            / sum by (range) (berth_agent_ports unless on (node) berth_agent_closed == 1) < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Only {{ $value | humanizePercentage }} of the ports in range {{ $labels.range }} are free on open nodes.
          description: Add nodes, or widen ports.ranges.
      - alert: BerthKeyRoomLow
        expr: max by (game_namespace) (berth_agent_key_records / berth_agent_key_records_limit) > 0.7
        labels: {severity: warning}
        annotations:
          summary: Namespace {{ $labels.game_namespace }} has used {{ $value | humanizePercentage }} of its room for idempotency keys on a node.
          description: At the limit its new keys are refused. Look for a matchmaker that sends a new key with each retry, or add nodes.
      - alert: BerthPeerSilent
        expr: min by (peer) (berth_peer_answers) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The cluster {{ $labels.peer }} does not answer.
          description: Its requests go to other regions. "berth status" has the cause.
      - alert: BerthPeerCertificateExpiring
        expr: min by (peer) (berth_peer_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: The certificate for the cluster {{ $labels.peer }} expires within 30 days.
          description: Run "berth join" again, or renew the Secret.
      - alert: BerthRegionRequestsFailing
        expr: sum(rate(berth_region_requests_total{code!~"OK|Canceled"}[5m])) / sum(rate(berth_region_requests_total[5m])) > 0.05
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests that may go to any cluster get no server."
          description: Run "berth status" in each cluster.
      - alert: BerthMatchesLost
        expr: |
          sum by (reason) (increase(berth_agent_endings_total{
            former_state=~"Allocated|Unknown", reason=~"Crashed|HealthFailed|PodFailed|PodDeleted|Migrated"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Servers that had a match, or may have had one, ended with {{ $labels.reason }}.
          description: For ten minutes, "berth status" names the servers.
      - alert: BerthRecordsAway
        expr: max(berth_records_away) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Match records are not reaching their store.
          description: Each node keeps its own meanwhile, up to records.nodeSize. See the pod of the Deployment berth-records.
      - alert: BerthRecordsLost
        expr: sum by (node) (increase(berth_agent_records_lost_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} has dropped match records that were not stored.
          description: Check its disk, and the Deployment berth-records.
      - alert: BerthEventsUndelivered
        expr: max(min_over_time(berth_records_events_queued[15m])) > 100 or max(increase(berth_records_events_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The webhook is not taking the events of matches.
          description: Run "berth status", which gives the cause.
      - alert: BerthPortConflict
        expr: sum by (node) (increase(berth_agent_audit_findings_total{kind="PortConflict"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Something has taken a server's port on {{ $labels.node }}.
          description: Run "berth ports {{ $labels.node }}".
      - alert: BerthDrainBlocked
        expr: max by (node) (berth_agent_closed) == 1 and sum by (node) (berth_agent_servers) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The drain of {{ $labels.node }} has waited two hours for its servers.
          description: Release the empty ones, or run "berth drain {{ $labels.node }} --deadline 30m".
      - alert: BerthControllerErrors
        expr: sum by (controller) (rate(berth_controller_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.controller }} controller keeps failing.
          description: Read the leading coordinator's log.
