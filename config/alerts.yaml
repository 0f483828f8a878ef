# Example alert rules for Prometheus. Scrape every node's /metrics, under the job `kohort`.
groups:
  - name: kohort-groups
    rules:
      - alert: KohortGroupHasUnownedPartitions
        expr: kohort_group_coverage_ratio < 1
        for: 6m # Longer than the clients' default for a rebalance, and for a refresh of their metadata.
        labels: { severity: critical }
        annotations:
          summary: "Group {{ $labels.consumergroup }} covers {{ $value | humanizePercentage }} of its partitions."
      - alert: KohortGroupHasFinding
        expr: kohort_group_finding{kind!~"unowned-partitions|idle-members|uneven-assignment"} == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Group {{ $labels.consumergroup }}: {{ $labels.kind }}. `kohort group why` has the evidence."
      - alert: KohortGroupIsBehind
        expr: |
          max by (consumergroup) (kafka_consumergroup_lag_seconds) > 300
            and on (consumergroup) kafka_consumergroup_members > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Group {{ $labels.consumergroup }} is {{ $value | humanizeDuration }} behind."
      - alert: KohortMembersTimeOut
        expr: sum by (cause) (increase(kohort_evictions_total{cause=~".*-timeout"}[15m])) > 5
        labels: { severity: warning }
        annotations:
          summary: "Groups keep losing members because of {{ $labels.cause }}."

  - name: kohort-nodes
    rules:
      - alert: KohortNodeIsDown
        expr: up{job="kohort"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: KohortPartitionsAreUnderReplicated
        expr: sum(kafka_topic_partition_under_replicated_partition) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} partitions have a replica that is out of sync."
      - alert: KohortDiskIsFilling
        expr: kohort_disk_free_bytes / kohort_disk_size_bytes < 0.1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Node {{ $labels.node }} has {{ $value | humanizePercentage }} of its disk free."
      - alert: KohortFsyncIsSlow
        expr: histogram_quantile(0.99, sum by (node, le) (rate(kohort_fsync_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Writes on node {{ $labels.node }} wait up to {{ $value | humanizeDuration }} for the disk."
