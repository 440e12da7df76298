# Run with: promtool test rules alerts.test.yml
# Each alert is quiet at the start. Later it fires for instance a, and for no other.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="rankwire",instance="a"}', values: 1 0x30}
      - {series: 'up{job="rankwire",instance="b"}', values: 1x31}
    alert_rule_test:
      - {alertname: RankwireDown, eval_time: 0m}
      - alertname: RankwireDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: rankwire, instance: a}
            exp_annotations:
              summary: a cannot be scraped
              description: Check that the server runs, and that Prometheus sends the root key.

  - interval: 1m
    input_series:
      - {series: 'rankwire_ready{job="rankwire",instance="a",worker="1"}', values: 1x31}
      - {series: 'rankwire_ready{job="rankwire",instance="a",worker="2"}', values: 1 0x30}
      - {series: 'rankwire_ready{job="rankwire",instance="b"}', values: 1x18 0 1x12}
    alert_rule_test:
      - {alertname: RankwireNotReady, eval_time: 0m}
      - alertname: RankwireNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: rankwire, instance: a}
            exp_annotations:
              summary: a does not accept writes
              description: GET /readyz gives the reason.

  - interval: 1m
    input_series:
      - {series: 'rankwire_read_only{job="rankwire",instance="a"}', values: 0 1x30}
      - {series: 'rankwire_read_only{job="rankwire",instance="b"}', values: 0x31}
    alert_rule_test:
      - {alertname: RankwireReadOnly, eval_time: 0m}
      - alertname: RankwireReadOnly
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: rankwire, instance: a}
            exp_annotations:
              summary: The store of a takes no writes
              description: Its disk may be full, or the database may be away or set up unsafely. The log says which.

  - interval: 1m
    input_series:
      - {series: 'rankwire_partitions{job="rankwire",instance="a"}', values: 32x31}
      - {series: 'rankwire_partitions{job="rankwire",instance="b"}', values: 32x9 0x21}
    alert_rule_test:
      - {alertname: RankwirePartitionsUnowned, eval_time: 9m}
      - alertname: RankwirePartitionsUnowned
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: rankwire}
            exp_annotations:
              summary: Some partitions have no owner
              description: Their boards are not served, unless their owner is not scraped. Look at the nodes in the console.

  - interval: 1m
    input_series:
      - {series: 'rankwire_errors_total{job="rankwire",instance="a",code="internal"}', values: 0x15 1x15}
      - {series: 'rankwire_errors_total{job="rankwire",instance="b",code="bad_request"}', values: 0+9x31}
      - {series: 'rankwire_errors_total{job="rankwire",instance="b",code="internal"}', values: 5x15 0x15}
    alert_rule_test:
      - {alertname: RankwireInternalErrors, eval_time: 0m}
      - alertname: RankwireInternalErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rankwire, instance: a}
            exp_annotations:
              summary: Requests fail on a
              description: The log has a traceback. It comes from a hook, or from a bug.

  - interval: 1m
    input_series:
      - {series: 'rankwire_errors_total{job="rankwire",instance="a",code="overloaded"}', values: 0+20x31}
      - {series: 'rankwire_requests_total{job="rankwire",instance="a",op="submit"}', values: 0+1000x31}
      - {series: 'rankwire_errors_total{job="rankwire",instance="b",code="unavailable"}', values: 0+5x31}
      - {series: 'rankwire_requests_total{job="rankwire",instance="b",op="submit"}', values: 0+1000x31}
    alert_rule_test:
      - {alertname: RankwireRefusingRequests, eval_time: 0m}
      - alertname: RankwireRefusingRequests
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: rankwire, instance: a}
            exp_annotations:
              summary: a refuses more than 1% of requests
              description: It is overloaded, or it cannot reach its store or another node.

  - interval: 1m
    input_series:
      - {series: 'rankwire_request_seconds_bucket{job="rankwire",instance="a",kind="write",le="0.25"}', values: 0+90x31}
      - {series: 'rankwire_request_seconds_bucket{job="rankwire",instance="a",kind="write",le="1.0"}', values: 0+100x31}
      - {series: 'rankwire_request_seconds_bucket{job="rankwire",instance="a",kind="write",le="+Inf"}', values: 0+100x31}
      - {series: 'rankwire_request_seconds_bucket{job="rankwire",instance="b",kind="write",le="0.25"}', values: 0+100x31}
      - {series: 'rankwire_request_seconds_bucket{job="rankwire",instance="b",kind="write",le="1.0"}', values: 0+100x31}
      - {series: 'rankwire_request_seconds_bucket{job="rankwire",instance="b",kind="write",le="+Inf"}', values: 0+100x31}
    alert_rule_test:
      - {alertname: RankwireSlowWrites, eval_time: 0m}
      - alertname: RankwireSlowWrites
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rankwire, instance: a}
            exp_annotations:
              summary: The slowest 1% of writes on a take over 250 ms
              description: Look at the CPU, and at the disk or the database.

  - interval: 1m
    input_series:
      - {series: 'rankwire_ready{job="rankwire",instance="a"}', values: 1x31}
      - {series: 'process_cpu_seconds_total{job="rankwire",instance="a"}', values: 0+58x31}
      - {series: 'rankwire_ready{job="rankwire",instance="b",worker="1"}', values: 1x31}
      - {series: 'process_cpu_seconds_total{job="rankwire",instance="b",worker="1"}', values: 0+40x31}
      - {series: 'process_cpu_seconds_total{job="rankwire",instance="b",worker="2"}', values: 0+40x31}
      - {series: 'process_cpu_seconds_total{job="rankwire",instance="another program"}', values: 0+58x31}
    alert_rule_test:
      - {alertname: RankwireCoreSaturated, eval_time: 0m}
      - alertname: RankwireCoreSaturated
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rankwire, instance: a}
            exp_annotations:
              summary: A process of a uses a whole core
              description: Add workers or nodes. If one board causes it, split that board.

  - interval: 1m
    input_series:
      - {series: 'rankwire_journal_bytes{job="rankwire",instance="a"}', values: 1000+1000x31}
      - {series: 'rankwire_checkpoints_total{job="rankwire",instance="a"}', values: 7x31}
      - {series: 'rankwire_journal_bytes{job="rankwire",instance="b"}', values: 1000x31}
      - {series: 'rankwire_checkpoints_total{job="rankwire",instance="b"}', values: 7+2x31}
      - {series: 'rankwire_journal_bytes{job="rankwire",instance="c"}', values: 0x31}
      - {series: 'rankwire_checkpoints_total{job="rankwire",instance="c"}', values: 7x31}
    alert_rule_test:
      - {alertname: RankwireCheckpointsStalled, eval_time: 0m}
      - alertname: RankwireCheckpointsStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rankwire, instance: a}
            exp_annotations:
              summary: a takes no checkpoints
              description: Its journal grows, and writes will have to wait. The log says why.

  - interval: 1m
    input_series:
      - {series: 'rankwire_dropped_total{job="rankwire",instance="a",limit="connections"}', values: 0+3x31}
      - {series: 'rankwire_dropped_total{job="rankwire",instance="b",limit="address_connections"}', values: 0+3x31}
    alert_rule_test:
      - {alertname: RankwireConnectionsDropped, eval_time: 0m}
      - alertname: RankwireConnectionsDropped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rankwire, instance: a}
            exp_annotations:
              summary: a has no room for more connections
              description: Raise limits.connections or limits.buffer_bytes, or add nodes.

  - interval: 1m
    input_series:
      - {series: 'rankwire_nodes_unreachable{job="rankwire",instance="a"}', values: 0 1x30}
      - {series: 'rankwire_nodes_unreachable{job="rankwire",instance="b"}', values: 0x19 1 0x11}
    alert_rule_test:
      - {alertname: RankwireNodeUnreachable, eval_time: 0m}
      - alertname: RankwireNodeUnreachable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rankwire, instance: a}
            exp_annotations:
              summary: a cannot reach another node
              description: Check the network, and each node's --advertise.

  - interval: 1m
    input_series:
      - {series: 'rankwire_cold_partitions{job="rankwire",instance="a"}', values: 1x31}
      - {series: 'rankwire_ready{job="rankwire",instance="a"}', values: 1x31}
      - {series: 'rankwire_cold_partitions{job="rankwire",instance="b"}', values: 0x31}
      - {series: 'rankwire_ready{job="rankwire",instance="b"}', values: 1x31}
      - {series: 'rankwire_cold_partitions{job="alone",instance="a",worker="1"}', values: 1x31}
      - {series: 'rankwire_ready{job="alone",instance="a",worker="1"}', values: 1x31}
      - {series: 'rankwire_ready{job="alone",instance="a",worker="2"}', values: 1x31}
    alert_rule_test:
      - {alertname: RankwireNoWarmStandby, eval_time: 0m}
      - alertname: RankwireNoWarmStandby
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rankwire, instance: a}
            exp_annotations:
              summary: A large board on a has no warm standby
              description: A crash would pause it for a whole load. The other nodes may be at limits.resident_entries.

  - interval: 1m
    input_series:
      - {series: 'rankwire_workers{job="rankwire",instance="a"}', values: 4x31}
      - {series: 'rankwire_workers_serving{job="rankwire",instance="a"}', values: 4 3x30}
      - {series: 'rankwire_workers{job="rankwire",instance="b"}', values: 4x31}
      - {series: 'rankwire_workers_serving{job="rankwire",instance="b"}', values: 4x19 3 4x11}
    alert_rule_test:
      - {alertname: RankwireWorkerMissing, eval_time: 0m}
      - alertname: RankwireWorkerMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rankwire, instance: a}
            exp_annotations:
              summary: A worker of a does not serve
              description: It cannot start, or it is stuck. The log says which.

  - interval: 1m
    input_series:
      - {series: 'rankwire_worker_restarts_total{job="rankwire",instance="a"}', values: 0x15 1x15}
      - {series: 'rankwire_worker_restarts_total{job="rankwire",instance="b"}', values: 2x31}
    alert_rule_test:
      - {alertname: RankwireWorkerReplaced, eval_time: 0m}
      - alertname: RankwireWorkerReplaced
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rankwire, instance: a}
            exp_annotations:
              summary: A worker of a has ended, and was replaced
              description: The log says how it ended. Signal 9 often means that memory ran out.

  - interval: 1m
    input_series:
      - {series: 'rankwire_reload_failed{job="rankwire",instance="a"}', values: 0 1x30}
      - {series: 'rankwire_reload_failed{job="rankwire",instance="b"}', values: 0x9 1x7 0x12}  # corrected
    alert_rule_test:
      - {alertname: RankwireReloadFailed, eval_time: 0m}
      - alertname: RankwireReloadFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rankwire, instance: a}
            exp_annotations:
              summary: a has refused to reload its config
              description: It still runs the earlier one. Correct the file before the next restart.

  - interval: 1m
    input_series:
      - {series: 'rankwire_config_checksum{job="rankwire",instance="a"}', values: 11x31}
      - {series: 'rankwire_config_checksum{job="rankwire",instance="b"}', values: 11 22x30}
    alert_rule_test:
      - {alertname: RankwireConfigsDiffer, eval_time: 0m}
      - alertname: RankwireConfigsDiffer
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rankwire}
            exp_annotations:
              summary: The nodes have different boards or other shared tables
              description: Give all nodes the same file, and run rankwire reload.

  - interval: 1m
    input_series:
      - {series: 'rankwire_jwks_failing{job="rankwire",instance="a"}', values: 0 1x30}
      - {series: 'rankwire_jwks_failing{job="rankwire",instance="b"}', values: 0x15 1x15}
    alert_rule_test:
      - {alertname: RankwireLoginKeysFailing, eval_time: 0m}
      - alertname: RankwireLoginKeysFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rankwire, instance: a}
            exp_annotations:
              summary: a cannot fetch a login provider's keys
              description: Players cannot sign in once the provider changes its keys. Check its jwks_url.
