# A front end, two workers, Prometheus and Grafana on one machine. See docs/deployment.md.
name: sennit

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-sennit: &sennit
  <<: *confined
  image: sennit:0.1.0
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  # Above the 30 s that accepted requests get.
  stop_grace_period: 35s

services:
  frontend:
    <<: *sennit
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    command:
      - sennit
      - serve
      - --host=0.0.0.0
      - --model-repository=/models
      - --cache-dir=/var/cache/sennit
      - --remote-workers=worker:8003
      # Whoever reaches the ports may deploy. Use tokens before you publish them beyond loopback.
      - --open-admin
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:8001:8001"]
    networks: [default, workers]
    volumes:
      # A new volume starts with the image's own LeNet.
      - ${MODELS:-models}:/models
      - /var/cache/sennit
    healthcheck:
      test: [CMD, sennit, health, --metrics-port=8002]
      interval: 5s
      start_period: 10m
    # So that it stops before they do.
    depends_on: [worker]

  worker:
    <<: *sennit
    # No TLS, since only the front end shares their network.
    command: [sennit, worker, "--listen=0.0.0.0:8003", --insecure, --cache-dir=/var/cache/sennit]
    deploy:
      replicas: 2
    networks: [workers]
    volumes: [/var/cache/sennit]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/8003"]
      interval: 5s

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Anyone who reaches it may look, and nobody can log in.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_DISABLE_LOGIN: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/sennit.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/sennit.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/sennit.yml:ro
      - ../monitoring/dashboard.json:/etc/grafana/dashboards/sennit.json:ro

networks:
  workers:
    internal: true

volumes:
  models:
  prometheus:
