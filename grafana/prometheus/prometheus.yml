global:
  scrape_interval: 30s
  evaluation_interval: 1m

rule_files:
  - limits.yml
  - rules.yml

scrape_configs:
  # One target for each exporter: `fanout metrics --serve 9464`.
  - job_name: fanout
    static_configs:
      - targets: ["127.0.0.1:9464"]
        labels:
          # Keep this when the address changes, or the journal's past is counted as new spend.
          instance: journal
