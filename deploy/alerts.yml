# Alert rules for Prometheus. Give each cluster a job of its own. See docs/monitoring.md.
groups:
  - name: rankwire
    rules:
      - alert: RankwireDown
        expr: up{job=~"rankwire.*"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: Check that the server runs, and that Prometheus sends the root key.

      - alert: RankwireNotReady
        expr: min by (job, instance) (rankwire_ready) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not accept writes"
          description: GET /readyz gives the reason.

      - alert: RankwireReadOnly
        expr: max by (job, instance) (rankwire_read_only) == 1
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: "The store of {{ $labels.instance }} takes no writes"
          description: Its disk may be full, or the database may be away or set up unsafely. The log says which.

      - alert: RankwirePartitionsUnowned
        expr: sum by (job) (rankwire_partitions) < 64
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "Some partitions have no owner"
          description: Their boards are not served, unless their owner is not scraped. Look at the nodes in the console.

      - alert: RankwireInternalErrors
        expr: sum by (job, instance) (increase(rankwire_errors_total{code="internal"}[10m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "Requests fail on {{ $labels.instance }}"
          description: The log has a traceback. It comes from a hook, or from a bug.

      - alert: RankwireRefusingRequests
        expr: |
          sum by (job, instance) (rate(rankwire_errors_total{code=~"overloaded|unavailable"}[5m]))
            > 0.01 * sum by (job, instance) (rate(rankwire_requests_total[5m]))
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} refuses more than 1% of requests"
          description: It is overloaded, or it cannot reach its store or another node.

      - alert: RankwireSlowWrites
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(rankwire_request_seconds_bucket{kind="write"}[5m]))) > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The slowest 1% of writes on {{ $labels.instance }} take over 250 ms"
          description: Look at the CPU, and at the disk or the database.

      - alert: RankwireCoreSaturated
        expr: max by (job, instance) (rate(process_cpu_seconds_total[5m]) and on (job, instance) rankwire_ready) > 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "A process of {{ $labels.instance }} uses a whole core"
          description: Add workers or nodes. If one board causes it, split that board.

      - alert: RankwireCheckpointsStalled
        expr: max by (job, instance) (min_over_time(rankwire_journal_bytes[10m]) > 0 and increase(rankwire_checkpoints_total[10m]) == 0)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} takes no checkpoints"
          description: Its journal grows, and writes will have to wait. The log says why.

      - alert: RankwireConnectionsDropped
        expr: sum by (job, instance) (increase(rankwire_dropped_total{limit=~"connections|buffer_bytes"}[5m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has no room for more connections"
          description: Raise limits.connections or limits.buffer_bytes, or add nodes.

      - alert: RankwireNodeUnreachable
        expr: max by (job, instance) (rankwire_nodes_unreachable) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot reach another node"
          description: Check the network, and each node's --advertise.

      - alert: RankwireNoWarmStandby
        expr: |
          sum by (job, instance) (rankwire_cold_partitions) > 0
            and on (job) count by (job) (count by (job, instance) (rankwire_ready)) > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "A large board on {{ $labels.instance }} has no warm standby"
          description: A crash would pause it for a whole load. The other nodes may be at limits.resident_entries.

      - alert: RankwireWorkerMissing
        expr: max by (job, instance) (rankwire_workers - rankwire_workers_serving) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "A worker of {{ $labels.instance }} does not serve"
          description: It cannot start, or it is stuck. The log says which.

      - alert: RankwireWorkerReplaced
        expr: sum by (job, instance) (increase(rankwire_worker_restarts_total[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "A worker of {{ $labels.instance }} has ended, and was replaced"
          description: The log says how it ended. Signal 9 often means that memory ran out.

      - alert: RankwireReloadFailed
        expr: max by (job, instance) (rankwire_reload_failed) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has refused to reload its config"
          description: It still runs the earlier one. Correct the file before the next restart.

      - alert: RankwireConfigsDiffer
        expr: max by (job) (rankwire_config_checksum) != min by (job) (rankwire_config_checksum)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The nodes have different boards or other shared tables"
          description: Give all nodes the same file, and run rankwire reload.

      - alert: RankwireLoginKeysFailing
        expr: max by (job, instance) (rankwire_jwks_failing) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot fetch a login provider's keys"
          description: Players cannot sign in once the provider changes its keys. Check its jwks_url.
