# An example: Prometheus watching one installation. See docs/operations/runbook.md.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  # The rules expect this job's name.
  - job_name: paidonce
    scheme: https
    authorization:
      # A file beside this one, holding the value of PAIDONCE_METRICS_TOKEN.
      credentials_file: metrics-token
    static_configs:
      # One address is enough: every web process reports the whole installation.
      - targets: [pay.example.com]
