global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

# Workers have no metrics port: the front end reports on them.
scrape_configs:
  - job_name: sennit
    static_configs:
      - targets: ["frontend:8002"]
