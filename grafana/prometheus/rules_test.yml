# promtool test rules rules_test.yml
rule_files: [limits.yml, rules.yml]
evaluation_interval: 5m
group_eval_order: [fanout-limits, fanout]

tests:
  - name: the coordination share, against a half or the pipeline's own limit
    interval: 5m
    input_series:
      - {series: 'fanout_cost_usd_total{pipeline="high",role="merge"}', values: 6x12}
      - {series: 'fanout_cost_usd_total{pipeline="high",role="work"}', values: 4x12}
      - {series: 'fanout_cost_usd_total{pipeline="low",role="merge"}', values: 4x12}
      - {series: 'fanout_cost_usd_total{pipeline="low",role="work"}', values: 6x12}
      - {series: 'fanout_tokens_total{pipeline="low",role="merge"}', values: 900x12}
      - {series: 'fanout_cost_usd_total{pipeline="demo-research",role="plan"}', values: 8x12}
      - {series: 'fanout_cost_usd_total{pipeline="demo-research",role="work"}', values: 2x12}
      - {series: 'fanout_cost_usd_total{pipeline="planning",role="plan"}', values: 1x12}
      - {series: 'fanout_cost_usd_total{pipeline="planning",role="work"}', values: _ _ 9x10}
      - {series: 'fanout_cost_usd_total{pipeline="free",role="merge"}', values: 0x12}
      - {series: 'fanout_tokens_total{pipeline="free",role="merge"}', values: 700x12}
      - {series: 'fanout_tokens_total{pipeline="free",role="work"}', values: 300x12}
    alert_rule_test:
      - {eval_time: 5m, alertname: FanoutCoordinationShareHigh, exp_alerts: []}
      - eval_time: 45m
        alertname: FanoutCoordinationShareHigh
        exp_alerts:
          - exp_labels: {pipeline: high, severity: warning}
            exp_annotations: {summary: "Coordination took 60% of a day's bill"}
          - exp_labels: {pipeline: free, severity: warning}
            exp_annotations: {summary: "Coordination took 70% of a day's bill"}

  - name: a high share is no alarm when most of that day's tasks were reused
    interval: 5m
    input_series:
      - {series: 'fanout_cost_usd_total{pipeline="reusing",role="merge"}', values: 1x300 10x12}
      - {series: 'fanout_cost_usd_total{pipeline="reusing",role="work"}', values: 9x300 10x12}
      - {series: 'fanout_tasks_total{pipeline="reusing",verdict="trusted"}', values: 300x300 330x12}
      - {series: 'fanout_tasks_reused_total{pipeline="reusing"}', values: 0x300 28x12}
      - {series: 'fanout_cost_usd_total{pipeline="lapsed",role="merge"}', values: 1x300 10x12}
      - {series: 'fanout_cost_usd_total{pipeline="lapsed",role="work"}', values: 9x300 10x12}
      - {series: 'fanout_tasks_total{pipeline="lapsed",verdict="trusted"}', values: 300x300 330x12}
      - {series: 'fanout_tasks_reused_total{pipeline="lapsed"}', values: 280x300 295x12}
    alert_rule_test:
      - eval_time: 26h
        alertname: FanoutCoordinationShareHigh
        exp_alerts:
          - exp_labels: {pipeline: lapsed, severity: warning}
            exp_annotations: {summary: "Coordination took 90% of a day's bill"}

  - name: untrusted workers that rise, and not those that were always so, or are few
    interval: 5m
    input_series:
      - {series: 'fanout_tasks_total{pipeline="rising",verdict="trusted"}', values: 95x300 165x12}
      - {series: 'fanout_tasks_total{pipeline="rising",verdict="failed"}', values: 5x300 35x12}
      - {series: 'fanout_tasks_total{pipeline="steady",verdict="trusted"}', values: 70x300 140x12}
      - {series: 'fanout_tasks_total{pipeline="steady",verdict="failed"}', values: 30x300 60x12}
      - {series: 'fanout_tasks_total{pipeline="few",verdict="trusted"}', values: 9x300 11x12}
      - {series: 'fanout_tasks_total{pipeline="few",verdict="failed"}', values: 0x300 2x12}
    alert_rule_test:
      - {eval_time: 24h30m, alertname: FanoutUntrustedWorkersRising, exp_alerts: []}
      - eval_time: 25h30m
        alertname: FanoutUntrustedWorkersRising
        exp_alerts:
          - exp_labels: {pipeline: rising, severity: warning}
            exp_annotations: {summary: "30% of a day's workers were untrusted"}

  - name: a first overrun, in a series that is new or behind a gap
    interval: 5m
    input_series:
      - {series: 'fanout_overruns_total{pipeline="new"}', values: _x24 1x24}
      - {series: 'fanout_overruns_total{pipeline="gap"}', values: 3 _x23 4x24}
      - {series: 'fanout_overruns_total{pipeline="old"}', values: 3 _x23 3x24}
      - {series: 'fanout_overruns_total{pipeline="never"}', values: 0x48}
    alert_rule_test:
      - {eval_time: 1h55m, alertname: FanoutOverrun, exp_alerts: []}
      - eval_time: 2h5m
        alertname: FanoutOverrun
        exp_alerts:
          - exp_labels: {pipeline: new, severity: critical}
            exp_annotations: &overrun
              summary: A provider billed above what was held, so the cap may not hold
          - exp_labels: {pipeline: gap, severity: critical}
            exp_annotations: *overrun
      - {eval_time: 3h10m, alertname: FanoutOverrun, exp_alerts: []}

  - name: the spend rate, which a journal's past at first sight is not part of
    interval: 5m
    input_series:
      - {series: fanout_journal_readable, values: 1x48}
      - {series: 'fanout_cost_usd_total{pipeline="old",role="work"}', values: 500+0.5x48}
      - {series: 'fanout_cost_usd_total{pipeline="new",role="work"}', values: _x24 12x24}
      - {series: 'fanout_cost_usd_total{pipeline="demo-nightly",role="work"}', values: _x24 40x24}
    alert_rule_test:
      - {eval_time: 10m, alertname: FanoutSpendRateHigh, exp_alerts: []}
      - eval_time: 2h5m
        alertname: FanoutSpendRateHigh
        exp_alerts:
          - exp_labels: {pipeline: new, severity: warning}
            exp_annotations: {summary: $12.00 was spent in an hour}
      - {eval_time: 3h10m, alertname: FanoutSpendRateHigh, exp_alerts: []}

  - name: an approval that waits, and not a queue that keeps moving
    interval: 5m
    input_series:
      - series: 'fanout_pending_since_timestamp_seconds{pipeline="left",state="awaiting_approval"}'
        values: 0x24
      - series: 'fanout_pending_since_timestamp_seconds{pipeline="busy",state="awaiting_approval"}'
        values: 0+300x24
    alert_rule_test:
      - {eval_time: 55m, alertname: FanoutApprovalWaiting, exp_alerts: []}
      - eval_time: 1h10m
        alertname: FanoutApprovalWaiting
        exp_alerts:
          - exp_labels: {pipeline: left, state: awaiting_approval, severity: warning}
            exp_annotations:
              summary: A tool call has waited over an hour for a person; see `fanout runs`

  - name: an exporter that is down, or cannot read its journal
    interval: 5m
    input_series:
      - {series: 'up{job="fanout",instance="down"}', values: 1 1 0x10}
      - {series: 'up{job="fanout",instance="blind"}', values: 1x12}
      - {series: 'fanout_journal_readable{job="fanout",instance="blind"}', values: 1 1 0x10}
    alert_rule_test:
      - {eval_time: 15m, alertname: FanoutMetricsMissing, exp_alerts: []}
      - eval_time: 30m
        alertname: FanoutMetricsMissing
        exp_alerts:
          - exp_labels: {job: fanout, instance: down, severity: warning}
            exp_annotations: &missing
              summary: The journal is not being read, so no other alert can fire
          - exp_labels: {job: fanout, instance: blind, severity: warning}
            exp_annotations: *missing

  - name: an account that is nearly spent, until its next period
    interval: 5m
    input_series:
      - {series: 'fanout_account_budget_usd{account="team"}', values: 10x5}
      - {series: 'fanout_account_spent_usd{account="team"}', values: 1 7.9 8.5 0x2}
      - {series: 'fanout_account_budget_usd{account="closed"}', values: 0x5}
      - {series: 'fanout_account_spent_usd{account="closed"}', values: 3x5}
    alert_rule_test:
      - {eval_time: 5m, alertname: FanoutAccountLow, exp_alerts: []}
      - eval_time: 10m
        alertname: FanoutAccountLow
        exp_alerts:
          - exp_labels: {account: team, severity: warning}
            exp_annotations: {summary: "85% of an account is spent; see `fanout account`"}
      - {eval_time: 15m, alertname: FanoutAccountLow, exp_alerts: []}

  - name: a last run that was partial or failed, until one is complete
    interval: 5m
    input_series:
      - {series: 'fanout_last_run{pipeline="p",status="complete"}', values: 0 0 1}
      - {series: 'fanout_last_run{pipeline="p",status="partial"}', values: 1 0 0}
      - {series: 'fanout_last_run{pipeline="p",status="failed"}', values: 0 1 0}
    alert_rule_test:
      - eval_time: 0m
        alertname: FanoutLastRunUnfinished
        exp_alerts:
          - exp_labels: {pipeline: p, status: partial, severity: warning}
            exp_annotations: {summary: "A pipeline's last run ended partial; see `fanout runs`"}
      - eval_time: 5m
        alertname: FanoutLastRunUnfinished
        exp_alerts:
          - exp_labels: {pipeline: p, status: failed, severity: warning}
            exp_annotations: {summary: "A pipeline's last run ended failed; see `fanout runs`"}
      - {eval_time: 10m, alertname: FanoutLastRunUnfinished, exp_alerts: []}
