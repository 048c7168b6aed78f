# promtool test rules alerts.test.yml
rule_files:
  - alerts.yml

tests:
  - name: a daemon that is gone, but not one that restarts
    interval: 1m
    input_series:
      - series: up{job="penstock",instance="a"}
        values: '1 0x10'
      - series: up{job="penstock",instance="b"}
        values: '1 1 1 1 0 0 1'
    alert_rule_test:
      - { alertname: PenstockDown, eval_time: 1m, exp_alerts: [] }
      - alertname: PenstockDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: penstock, instance: a, severity: critical }
            exp_annotations:
              summary: 'The daemon at a does not answer.'
              runbook: docs/runbook.md#penstockdown

  - name: stopped partitions
    interval: 1m
    input_series:
      - series: penstock_partitions{pipeline="orders",state="stopped"}
        values: '0 2x10'
      - series: penstock_partitions{pipeline="fine",state="stopped"}
        values: '0x10'
      - series: penstock_partitions{pipeline="fine",state="running"}
        values: '4x10'
    alert_rule_test:
      - { alertname: PenstockPartitionStopped, eval_time: 1m, exp_alerts: [] }
      - alertname: PenstockPartitionStopped
        eval_time: 5m
        exp_alerts:
          - exp_labels: { pipeline: orders, severity: critical }
            exp_annotations:
              summary: 'Pipeline orders has stopped partitions: 2.'
              runbook: docs/runbook.md#penstockpartitionstopped

  - name: little headroom with old records, but not a new topic that waits for its first checkpoint
    interval: 1m
    input_series:
      - series: penstock_retention_headroom_ratio{pipeline="orders"}
        values: '0.1x40'
      - series: penstock_lag_seconds{pipeline="orders"}
        values: '9000x40'
      - series: penstock_checkpoint_interval_seconds{pipeline="orders"}
        values: '30x40'
      - series: penstock_retention_headroom_ratio{pipeline="new"}
        values: '0x40'
      - series: penstock_lag_seconds{pipeline="new"}
        values: '590x40'
      - series: penstock_checkpoint_interval_seconds{pipeline="new"}
        values: '600x40'
      - series: penstock_retention_headroom_ratio{pipeline="roomy"}
        values: '0.9x40'
      - series: penstock_lag_seconds{pipeline="roomy"}
        values: '9000x40'
      - series: penstock_checkpoint_interval_seconds{pipeline="roomy"}
        values: '30x40'
    alert_rule_test:
      - { alertname: PenstockRetentionAtRisk, eval_time: 10m, exp_alerts: [] }
      - alertname: PenstockRetentionAtRisk
        eval_time: 20m
        exp_alerts:
          - exp_labels: { pipeline: orders, severity: critical }
            exp_annotations:
              summary: 'Retention may delete records of pipeline orders before they are stored.'
              runbook: docs/runbook.md#penstockretentionatrisk

  - name: lag that keeps growing, but not the lag of a long checkpoint
    interval: 1m
    input_series:
      - series: penstock_lag_seconds{pipeline="orders"}
        values: '0+60x40'
      - series: penstock_checkpoint_interval_seconds{pipeline="orders"}
        values: '30x40'
      - series: penstock_lag_seconds{pipeline="parquet"}
        values: '590x40'
      - series: penstock_checkpoint_interval_seconds{pipeline="parquet"}
        values: '600x40'
    alert_rule_test:
      - { alertname: PenstockLagging, eval_time: 10m, exp_alerts: [] }
      - alertname: PenstockLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: { pipeline: orders, severity: warning }
            exp_annotations:
              summary: 'Pipeline orders is 20m 0s behind.'
              runbook: docs/runbook.md#penstocklagging

  - name: a commit that does not come, but not one that is not due
    interval: 1m
    input_series:
      - series: penstock_checkpoint_age_seconds{pipeline="orders"}
        values: '0+60x40'
      - series: penstock_checkpoint_interval_seconds{pipeline="orders"}
        values: '30x40'
      - series: penstock_checkpoint_age_seconds{pipeline="parquet"}
        values: '590x40'
      - series: penstock_checkpoint_interval_seconds{pipeline="parquet"}
        values: '600x40'
    alert_rule_test:
      - { alertname: PenstockCommitsLate, eval_time: 5m, exp_alerts: [] }
      - alertname: PenstockCommitsLate
        eval_time: 10m
        exp_alerts:
          - exp_labels: { pipeline: orders, severity: critical }
            exp_annotations:
              summary: 'Pipeline orders has records that its sink does not commit.'
              runbook: docs/runbook.md#penstockcommitslate

  - name: records that wait with no commit, but not for a long checkpoint
    interval: 1m
    input_series:
      - series: penstock_last_commit_age_seconds{pipeline="orders"}
        values: '0+60x40'
      - series: penstock_checkpoint_interval_seconds{pipeline="orders"}
        values: '30x40'
      - series: penstock_last_commit_age_seconds{pipeline="parquet"}
        values: '590x40'
      - series: penstock_checkpoint_interval_seconds{pipeline="parquet"}
        values: '600x40'
    alert_rule_test:
      - { alertname: PenstockNothingCommitted, eval_time: 10m, exp_alerts: [] }
      - alertname: PenstockNothingCommitted
        eval_time: 15m
        exp_alerts:
          - exp_labels: { pipeline: orders, severity: critical }
            exp_annotations:
              summary: 'A partition of pipeline orders has committed nothing for 15m 0s.'
              runbook: docs/runbook.md#penstocknothingcommitted

  - name: a silent source
    interval: 1m
    input_series:
      - series: penstock_source_up{pipeline="orders"}
        values: '1 0x10'
      - series: penstock_source_up{pipeline="fine"}
        values: '1x10'
    alert_rule_test:
      - { alertname: PenstockSourceSilent, eval_time: 3m, exp_alerts: [] }
      - alertname: PenstockSourceSilent
        eval_time: 8m
        exp_alerts:
          - exp_labels: { pipeline: orders, severity: critical }
            exp_annotations:
              summary: 'The source of pipeline orders does not answer.'
              runbook: docs/runbook.md#penstocksourcesilent

  - name: a pipeline that nobody reads, but not a spare daemon
    interval: 1m
    input_series:
      - series: penstock_partitions{pipeline="orders",state="running"}
        values: '0x20'
      - series: penstock_partitions{pipeline="orders",state="stopped"}
        values: '0x20'
      - series: penstock_partitions{pipeline="shared",state="running",instance="a"}
        values: '0x20'
      - series: penstock_partitions{pipeline="shared",state="running",instance="b"}
        values: '4x20'
      - series: penstock_partitions{pipeline="halted",state="running"}
        values: '0x20'
      - series: penstock_partitions{pipeline="halted",state="stopped"}
        values: '4x20'
    alert_rule_test:
      - { alertname: PenstockNotReading, eval_time: 5m, exp_alerts: [] }
      - alertname: PenstockNotReading
        eval_time: 15m
        exp_alerts:
          - exp_labels: { pipeline: orders, severity: critical }
            exp_annotations:
              summary: 'No daemon is reading any partition of pipeline orders.'
              runbook: docs/runbook.md#penstocknotreading

  - name: the store's failures, but not a rare one or the broker's
    interval: 1m
    input_series:
      - series: penstock_retries_total{pipeline="orders",code="store.denied"}
        values: '0+60x30'
      - series: penstock_retries_total{pipeline="rare",code="store.unavailable"}
        values: '0+1x30'
      - series: penstock_retries_total{pipeline="broker",code="kafka.unanswered"}
        values: '0+60x30'
    alert_rule_test:
      - { alertname: PenstockStoreErrors, eval_time: 5m, exp_alerts: [] }
      - alertname: PenstockStoreErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: { pipeline: orders, severity: warning }
            exp_annotations:
              summary: 'Calls to the store of pipeline orders keep failing.'
              runbook: docs/runbook.md#penstockstoreerrors

  - name: a single dead letter
    interval: 1m
    input_series:
      - series: penstock_records_committed_total{pipeline="orders",outcome="dead_letter"}
        values: '0x5 1x10'
      - series: penstock_records_committed_total{pipeline="fine",outcome="written"}
        values: '0+100x15'
    alert_rule_test:
      - { alertname: PenstockDeadLetters, eval_time: 4m, exp_alerts: [] }
      - alertname: PenstockDeadLetters
        eval_time: 10m
        exp_alerts:
          - exp_labels: { pipeline: orders, severity: warning }
            exp_annotations:
              summary: 'Records of pipeline orders became dead letters.'
              runbook: docs/runbook.md#penstockdeadletters

  - name: endless rebalances, but not a rolling restart
    interval: 1m
    input_series:
      - series: penstock_rebalances_total{pipeline="orders"}
        values: '0+2x40'
      - series: penstock_rebalances_total{pipeline="rolled"}
        values: '0+4x3 12x36'
    alert_rule_test:
      - { alertname: PenstockRebalancing, eval_time: 10m, exp_alerts: [] }
      - alertname: PenstockRebalancing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { pipeline: orders, severity: warning }
            exp_annotations:
              summary: 'The group of pipeline orders keeps rebalancing.'
              runbook: docs/runbook.md#penstockrebalancing

  - name: a refused config, until a good one follows
    interval: 1m
    input_series:
      - series: penstock_config_last_reload_successful{instance="a"}
        values: '1 0x10'
      - series: penstock_config_last_reload_successful{instance="b"}
        values: '1 0 0 1x8'
    alert_rule_test:
      - { alertname: PenstockReloadFailed, eval_time: 0m, exp_alerts: [] }
      - alertname: PenstockReloadFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: 'The daemon at a refused its new config, and runs the old one.'
              runbook: docs/runbook.md#penstockreloadfailed

  - name: a table that takes no commit, but not one that gets no rows
    interval: 1m
    input_series:
      - series: penstock_table_wait_seconds{pipeline="shop",table="orders"}
        values: '0+60x20'
      - series: penstock_table_wait_seconds{pipeline="shop",table="quiet"}
        values: '0x20'
      - series: penstock_table_snapshot_age_seconds{pipeline="shop",table="quiet"}
        values: '9000+60x20'
    alert_rule_test:
      - { alertname: PenstockTableStale, eval_time: 5m, exp_alerts: [] }
      - alertname: PenstockTableStale
        eval_time: 10m
        exp_alerts:
          - exp_labels: { pipeline: shop, table: orders, severity: critical }
            exp_annotations:
              summary: 'Table orders of pipeline shop has taken no commit for 10m 0s.'
              runbook: docs/runbook.md#penstocktablestale

  - name: small files that stay, but not those of a backlog that are merged
    interval: 1m
    input_series:
      - series: penstock_table_small_files{pipeline="shop",table="orders"}
        values: '3000x90'
      - series: penstock_table_small_files{pipeline="shop",table="merged"}
        values: '5000x40 20x50'
    alert_rule_test:
      - { alertname: PenstockTableSmallFiles, eval_time: 30m, exp_alerts: [] }
      - alertname: PenstockTableSmallFiles
        eval_time: 70m
        exp_alerts:
          - exp_labels: { pipeline: shop, table: orders, severity: warning }
            exp_annotations:
              summary: 'Table orders of pipeline shop has 3000 files that wait to be merged.'
              runbook: docs/runbook.md#penstocktablesmallfiles

  - name: many conflicts, but not the few of some daemons
    interval: 1m
    input_series:
      - series: penstock_table_conflicts_total{pipeline="shop",table="orders"}
        values: '0+60x60'
      - series: penstock_table_conflicts_total{pipeline="shop",table="shared"}
        values: '0+5x60'
    alert_rule_test:
      - { alertname: PenstockTableConflicts, eval_time: 20m, exp_alerts: [] }
      - alertname: PenstockTableConflicts
        eval_time: 50m
        exp_alerts:
          - exp_labels: { pipeline: shop, table: orders, severity: warning }
            exp_annotations:
              summary: 'Commits to table orders of pipeline shop keep meeting rivals.'
              runbook: docs/runbook.md#penstocktableconflicts
