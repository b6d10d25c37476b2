# Prometheus rules for targets that have the labels job="headroom" and member="CLUSTER". A fleet server's
# target has member="fleet", and is scraped with honor_labels.
groups:
  - name: headroom
    rules:
      - alert: HeadroomDown
        expr: |
          max by (member) (max_over_time(up{job="headroom"}[1h]))
            unless on (member) (up{job="headroom"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No estimator for {{ $labels.member }} can be scraped.
          description: While Karmada's calls to one cluster fail, it discards the estimates of all.
      - alert: HeadroomNotSynced
        expr: headroom_snapshot_synced{job="headroom"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An estimator has never read {{ $labels.member }}.
          description: It answers -1. Run `headroom clusters` for the cause.
      - alert: HeadroomSnapshotOld
        expr: headroom_snapshot_age_seconds{job="headroom"} > 120 and headroom_snapshot_synced{job="headroom"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: An estimator lost the API server of {{ $labels.member }} {{ $value | humanizeDuration }} ago.
          description: Past --max-staleness it answers -1 and refuses new reservations.
      - alert: HeadroomClusterLost
        expr: min by (member) (headroom_cluster_state{job="headroom", state="lost"}) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Neither Headroom nor Karmada can reach {{ $labels.member }}.
          description: It answers 0, so new replicas go elsewhere. By default Karmada moves none of those that are there.
      - alert: HeadroomAnswersIgnored
        expr: sum by (member) (increase(headroom_ignored_answers_total{job="headroom"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Karmada sent {{ $labels.member }} more replicas than it was told would fit.
          description: It discards all estimates while any cluster's estimator is missing. Run `headroom doctor`.
      - alert: HeadroomDrillFallsShort
        expr: max by (member) (headroom_drill_shortfall_replicas{job="headroom"}) > 0
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: If {{ $labels.member }} were lost, {{ $value }} replicas would not run.
          description: Run `headroom drill --lose {{ $labels.member }}` to see which, and what nodes would close the gap.
      - alert: HeadroomDrillUndecided
        expr: max by (member) (headroom_drill_unknown_replicas{job="headroom"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Whether the fleet survives the loss of {{ $labels.member }} is not known.
          description: Run `headroom drill --lose {{ $labels.member }}` to see on what that depends. A shard reads only its own clusters.
      - alert: HeadroomWorkloadsStuck
        expr: max by (cause, member) (headroom_stuck_workloads{job="headroom"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} workloads are {{ $labels.cause }}."
          description: Run `headroom status` to see which, why, and what would help.
      - alert: HeadroomControlPlaneUnreadable
        expr: headroom_api_available{job="headroom", cluster="control-plane", resource="resourcebindings"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The estimator for {{ $labels.member }} cannot read Karmada's bindings.
          description: A burst of decisions can over-commit the cluster. Check --karmada-kubeconfig.
      - alert: HeadroomDegradedAnswers
        expr: |
          sum by (member, reason) (rate(headroom_degraded_answers_total{job="headroom", reason!="unsupported-kind"}[10m]))
            / on (member) group_left
          sum by (member) (rate(karmada_scheduler_estimator_estimating_request_total{job="headroom"}[10m]))
            > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the answers for {{ $labels.member }} are degraded: {{ $labels.reason }}."
          description: Run `headroom recent` to see which workloads they were about.
      - alert: HeadroomErrors
        expr: |
          sum by (member) (rate(grpc_server_handled_total{job="headroom", grpc_code!="OK",
            grpc_service="github.com.karmada_io.karmada.pkg.estimator.service.Estimator"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Karmada's calls about {{ $labels.member }} fail.
          description: A failed estimate discards every cluster's answer. Check --cluster-name and the log.
      - alert: HeadroomSlow
        expr: |
          histogram_quantile(0.99, sum by (member, le) (
            rate(karmada_scheduler_estimator_estimating_algorithm_duration_seconds_bucket{job="headroom", step="Total"}[10m])
          )) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One in 100 answers for {{ $labels.member }} takes over {{ $value | humanizeDuration }}.
          description: Karmada schedules one binding at a time, and gives up after three seconds.
      - alert: HeadroomNotCalled
        # The scheduler keeps one connection, so one replica that is called is enough.
        expr: time() - max by (member) (headroom_last_karmada_call_timestamp_seconds{job="headroom"}) > 2 * 3600
        labels: {severity: warning}
        annotations:
          summary: Karmada has not asked about {{ $labels.member }} for {{ $value | humanizeDuration }}.
          description: Unless nothing was scheduled, run `headroom doctor` and read karmada-scheduler's log.
      - alert: HeadroomCertificateExpiring
        expr: min by (member, certificate) (headroom_certificate_expiry_timestamp_seconds{job="headroom"}) - time() < 14 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.certificate }} certificate for {{ $labels.member }} has under 14 days left.
          description: Replace it in its Secret. No restart is needed.
      - alert: HeadroomReservationShrunk
        expr: min by (member) (headroom_reserved_replicas_without_room{job="headroom"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} replicas that are reserved in {{ $labels.member }} no longer fit."
          description: Pods made directly in the cluster have taken their room, or a node has gone. Run `headroom reservations`.
      - alert: HeadroomHoldsExpiring
        expr: max by (member, source) (increase(headroom_holds_ended_total{job="headroom", reason="expired", source!="reservation"}[30m])) > 5
        labels: {severity: info}
        annotations:
          summary: Holds in {{ $labels.member }} expire before their replicas land.
          description: Decisions are not reaching the cluster, or its controllers are not creating pods. Run `headroom holds`.
      - alert: HeadroomPartitionFull
        expr: |
          max by (member, partition, resource) (headroom_partition_free{job="headroom", resource=~"cpu|memory|pods"})
            / max by (member, partition, resource) (headroom_partition_allocatable{job="headroom"})
            < 0.05
          unless on (member, partition) headroom_partition_nodes{job="headroom", partition=~".*node[.]kubernetes[.]io/.*"}
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.member }} has {{ $value | humanizePercentage }} of its {{ $labels.resource }} free in the partition {{ $labels.partition }}."
          description: Run `headroom model` to see whether pods or holds take the room.
