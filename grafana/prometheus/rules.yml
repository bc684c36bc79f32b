# Growth is the last value less the last one before the window, or all of it if there was none.
# Unlike increase(), that sees a new series' first value, and what was spent between two scrapes
# that are far apart. ../queries.py does the same for the dashboard.
groups:
  - name: fanout
    rules:
      - record: pipeline_role:fanout_cost_usd:growth1d
        expr: |
          sum by (pipeline, role) (
            (fanout_cost_usd_total - last_over_time(fanout_cost_usd_total[30d] offset 1d) >= 0)
            or fanout_cost_usd_total)
      - record: pipeline_role:fanout_tokens:growth1d
        expr: |
          sum by (pipeline, role) (
            (fanout_tokens_total - last_over_time(fanout_tokens_total[30d] offset 1d) >= 0)
            or fanout_tokens_total)
      - record: pipeline_verdict:fanout_tasks:growth1d
        expr: |
          sum by (pipeline, verdict) (
            (fanout_tasks_total - last_over_time(fanout_tasks_total[30d] offset 1d) >= 0)
            or fanout_tasks_total)
      - record: pipeline:fanout_tasks_reused:growth1d
        expr: |
          sum by (pipeline) (
            (fanout_tasks_reused_total - last_over_time(fanout_tasks_reused_total[30d] offset 1d) >= 0)
            or fanout_tasks_reused_total)
      - record: pipeline:fanout_overruns:growth1h
        expr: |
          sum by (pipeline) (
            (fanout_overruns_total - last_over_time(fanout_overruns_total[30d] offset 1h) >= 0)
            or fanout_overruns_total)
      # In a journal's first hour here, what it held at first sight is its past, and no rate.
      - record: pipeline:fanout_cost_usd:growth1h
        expr: |
          sum by (pipeline) (
            (fanout_cost_usd_total - last_over_time(fanout_cost_usd_total[30d] offset 1h) >= 0)
            or (fanout_cost_usd_total - min_over_time(fanout_cost_usd_total[1h])
              unless on (job, instance) last_over_time(fanout_journal_readable[30d] offset 1h))
            or fanout_cost_usd_total)

      # In tokens where the bill is zero.
      - record: pipeline:fanout_coordination_share:ratio1d
        expr: |
          sum by (pipeline) (pipeline_role:fanout_cost_usd:growth1d{role!="work"})
            / (sum by (pipeline) (pipeline_role:fanout_cost_usd:growth1d) > 0)
          or sum by (pipeline) (pipeline_role:fanout_tokens:growth1d{role!="work"})
            / (sum by (pipeline) (pipeline_role:fanout_tokens:growth1d) > 0)
      - record: pipeline:fanout_untrusted_share:ratio1d
        expr: |
          sum by (pipeline) (pipeline_verdict:fanout_tasks:growth1d{verdict!="trusted"})
            / (sum by (pipeline) (pipeline_verdict:fanout_tasks:growth1d) > 0)

      # Where most tasks were reused, the merge is rightly most of a small bill.
      - alert: FanoutCoordinationShareHigh
        expr: |
          pipeline:fanout_coordination_share:ratio1d > on (pipeline) (
            pipeline:fanout_coordination_share:limit
            or on (pipeline) 0 * pipeline:fanout_coordination_share:ratio1d + 0.5)
          unless on (pipeline) pipeline:fanout_tasks_reused:growth1d
            > 0.5 * sum by (pipeline) (pipeline_verdict:fanout_tasks:growth1d)
        for: 30m  # a run that has only planned so far is all coordination
        labels:
          severity: warning
        annotations:
          summary: "Coordination took {{ $value | humanizePercentage }} of a day's bill"

      # At least three, more than a tenth, and more than twice the share of the week before.
      - alert: FanoutUntrustedWorkersRising
        expr: |
          pipeline:fanout_untrusted_share:ratio1d > 0.1
          and on (pipeline)
            sum by (pipeline) (pipeline_verdict:fanout_tasks:growth1d{verdict!="trusted"}) >= 3
          unless on (pipeline) pipeline:fanout_untrusted_share:ratio1d <= 2
            * sum by (pipeline) (
              sum_over_time(pipeline_verdict:fanout_tasks:growth1d{verdict!="trusted"}[7d] offset 1d))
            / sum by (pipeline) (sum_over_time(pipeline_verdict:fanout_tasks:growth1d[7d] offset 1d))
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of a day's workers were untrusted"

      - alert: FanoutOverrun
        expr: pipeline:fanout_overruns:growth1h > 0
        labels:
          severity: critical
        annotations:
          summary: "A provider billed above what was held, so the cap may not hold"

      - alert: FanoutSpendRateHigh
        expr: |
          pipeline:fanout_cost_usd:growth1h > on (pipeline) (
            pipeline:fanout_cost_usd:limit1h
            or on (pipeline) 0 * pipeline:fanout_cost_usd:growth1h + 10)
        labels:
          severity: warning
        annotations:
          summary: '${{ printf "%.2f" $value }} was spent in an hour'

      - alert: FanoutAccountLow
        expr: fanout_account_spent_usd / (fanout_account_budget_usd > 0) >= 0.8
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of an account is spent; see `fanout account`"

      - alert: FanoutLastRunUnfinished
        expr: max by (pipeline, status) (fanout_last_run{status=~"partial|failed"}) == 1
        labels:
          severity: warning
        annotations:
          summary: "A pipeline's last run ended {{ $labels.status }}; see `fanout runs`"

      - alert: FanoutApprovalWaiting
        expr: time() - min by (pipeline, state) (fanout_pending_since_timestamp_seconds) > 3600
        labels:
          severity: warning
        annotations:
          summary: "A tool call has waited over an hour for a person; see `fanout runs`"

      - alert: FanoutMetricsMissing
        expr: up{job="fanout"} == 0 or fanout_journal_readable == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The journal is not being read, so no other alert can fire"
