# An example of scraping Rankwire. See docs/monitoring.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: rankwire  # the rule RankwireDown goes by this name
    authorization:
      credentials_file: rankwire.key  # RANKWIRE_API_KEY; not needed from server.metrics_addresses
    static_configs:
      - targets: ["127.0.0.1:7400"]  # list each server, and not a proxy in front of them
