# Prometheus rules for front ends that are scraped as job="sennit". Each alert has a runbook under its
# name in docs/operations.md. `namespace` and `service`, where targets have them, keep releases apart.
groups:
  - name: sennit
    rules:
      - alert: SennitDown
        expr: absent(up{job="sennit"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No front end answers.
          runbook: docs/operations.md#sennitdown

      - alert: SennitFrontEndDown
        expr: up{job="sennit"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          runbook: docs/operations.md#sennitfrontenddown

      # A front end that has never found a worker has no series for one.
      - alert: SennitNoWorker
        expr: up{job="sennit"} == 1 unless on (job, instance) sennit_worker_state{state="ready"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no ready worker."
          runbook: docs/operations.md#sennitnoworker

      - alert: SennitWorkerDown
        expr: max without (state) (sennit_worker_state{state="ready"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.worker }} of {{ $labels.instance }} is not ready."
          runbook: docs/operations.md#sennitworkerdown

      - alert: SennitWorkerRestarting
        expr: increase(sennit_worker_restarts_total[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.worker }} of {{ $labels.instance }} keeps being lost."
          runbook: docs/operations.md#sennitworkerrestarting

      - alert: SennitModelNotReady
        expr: max without (version) (sennit_model_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No version of {{ $labels.model }} can run on {{ $labels.instance }}."
          runbook: docs/operations.md#sennitmodelnotready

      # The gauge shows a version that failed before the first scrape, and the counter a failed
      # reload of the version that serves.
      - alert: SennitModelLoadFailed
        expr: |
          (
            min without (version) (sennit_model_ready) == 0
            or increase(sennit_model_load_failures_total[15m]) > 0
          )
          and max without (version) (sennit_model_ready) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A load of {{ $labels.model }} failed on {{ $labels.instance }}, and what was there serves."
          runbook: docs/operations.md#sennitmodelloadfailed

      # Wrong and cancelled requests are left out of both shares, so a caller cannot hide a fault.
      - alert: SennitServerErrors
        expr: |
          sum by (namespace, service, model) (rate(nv_inference_request_failure{job="sennit", reason="BACKEND"}[5m]))
          / (
            sum by (namespace, service, model) (rate(nv_inference_request_failure{job="sennit", reason="BACKEND"}[5m]))
            + sum by (namespace, service, model) (rate(nv_inference_request_success{job="sennit"}[5m]))
          ) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.model }} fail by the server's fault."
          runbook: docs/operations.md#sennitservererrors

      - alert: SennitRequestsRefused
        expr: |
          sum by (namespace, service, model) (rate(nv_inference_request_failure{job="sennit", reason="REJECTED"}[5m]))
          / (
            sum by (namespace, service, model) (rate(nv_inference_request_failure{job="sennit", reason="REJECTED"}[5m]))
            + sum by (namespace, service, model) (rate(nv_inference_request_success{job="sennit"}[5m]))
          ) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.model }} are refused."
          runbook: docs/operations.md#sennitrequestsrefused

      - alert: SennitLongQueue
        expr: |
          histogram_quantile(
            0.9, sum by (namespace, service, model, le) (rate(sennit_queue_duration_seconds_bucket[5m]))
          ) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of requests to {{ $labels.model }} wait over a second for a worker."
          runbook: docs/operations.md#sennitlongqueue
