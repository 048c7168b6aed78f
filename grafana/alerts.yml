# Each `runbook` is a path in Penstock's package. Check changes with: promtool test rules alerts.test.yml
groups:
  - name: penstock
    rules:
      - alert: PenstockDown
        expr: up{job="penstock"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'The daemon at {{ $labels.instance }} does not answer.'
          runbook: docs/runbook.md#penstockdown

      - alert: PenstockPartitionStopped
        expr: sum by (pipeline) (penstock_partitions{state="stopped"}) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'Pipeline {{ $labels.pipeline }} has stopped partitions: {{ $value }}.'
          runbook: docs/runbook.md#penstockpartitionstopped

      - alert: PenstockRetentionAtRisk
        expr: |
          min by (pipeline) (
            penstock_retention_headroom_ratio < 0.25
            and penstock_lag_seconds > 2 * penstock_checkpoint_interval_seconds + 600
          )
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: 'Retention may delete records of pipeline {{ $labels.pipeline }} before they are stored.'
          runbook: docs/runbook.md#penstockretentionatrisk

      - alert: PenstockLagging
        expr: |
          max by (pipeline) (penstock_lag_seconds > 2 * penstock_checkpoint_interval_seconds + 300)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Pipeline {{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind.'
          runbook: docs/runbook.md#penstocklagging

      - alert: PenstockCommitsLate
        expr: |
          max by (pipeline) (
            penstock_checkpoint_age_seconds > 2 * penstock_checkpoint_interval_seconds + 60
          )
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'Pipeline {{ $labels.pipeline }} has records that its sink does not commit.'
          runbook: docs/runbook.md#penstockcommitslate

      - alert: PenstockNothingCommitted
        expr: |
          max by (pipeline) (
            penstock_last_commit_age_seconds > 2 * penstock_checkpoint_interval_seconds + 300
          )
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'A partition of pipeline {{ $labels.pipeline }} has committed nothing for {{ $value | humanizeDuration }}.'
          runbook: docs/runbook.md#penstocknothingcommitted

      - alert: PenstockSourceSilent
        expr: min by (pipeline) (penstock_source_up) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'The source of pipeline {{ $labels.pipeline }} does not answer.'
          runbook: docs/runbook.md#penstocksourcesilent

      - alert: PenstockNotReading
        expr: |
          sum by (pipeline) (penstock_partitions{state="running"}) == 0
          unless sum by (pipeline) (penstock_partitions{state="stopped"}) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: 'No daemon is reading any partition of pipeline {{ $labels.pipeline }}.'
          runbook: docs/runbook.md#penstocknotreading

      - alert: PenstockStoreErrors
        expr: sum by (pipeline) (rate(penstock_retries_total{code=~"store[.].+"}[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Calls to the store of pipeline {{ $labels.pipeline }} keep failing.'
          runbook: docs/runbook.md#penstockstoreerrors

      - alert: PenstockTableStale
        expr: max by (pipeline, table) (penstock_table_wait_seconds) > 120
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'Table {{ $labels.table }} of pipeline {{ $labels.pipeline }} has taken no commit for {{ $value | humanizeDuration }}.'
          runbook: docs/runbook.md#penstocktablestale

      - alert: PenstockTableSmallFiles
        expr: max by (pipeline, table) (penstock_table_small_files) > 2000
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: 'Table {{ $labels.table }} of pipeline {{ $labels.pipeline }} has {{ $value }} files that wait to be merged.'
          runbook: docs/runbook.md#penstocktablesmallfiles

      - alert: PenstockTableConflicts
        expr: sum by (pipeline, table) (rate(penstock_table_conflicts_total[10m])) > 0.5
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: 'Commits to table {{ $labels.table }} of pipeline {{ $labels.pipeline }} keep meeting rivals.'
          runbook: docs/runbook.md#penstocktableconflicts

      - alert: PenstockDeadLetters
        expr: |
          sum by (pipeline) (increase(penstock_records_committed_total{outcome="dead_letter"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: 'Records of pipeline {{ $labels.pipeline }} became dead letters.'
          runbook: docs/runbook.md#penstockdeadletters

      - alert: PenstockRebalancing
        expr: max by (pipeline) (increase(penstock_rebalances_total[10m])) > 6
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The group of pipeline {{ $labels.pipeline }} keeps rebalancing.'
          runbook: docs/runbook.md#penstockrebalancing

      - alert: PenstockReloadFailed
        expr: penstock_config_last_reload_successful == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: 'The daemon at {{ $labels.instance }} refused its new config, and runs the old one.'
          runbook: docs/runbook.md#penstockreloadfailed
