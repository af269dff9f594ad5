apiVersion: 1
providers:
  - name: Sennit
    type: file
    options:
      path: /etc/grafana/dashboards
