# For `promtool test rules`. Samples are a minute apart. A case with no exp_alerts expects silence.
rule_files: [../../deploy/monitoring/alerts.yml]

tests:
  - name: One front end stops answering, and then the other
    interval: 1m
    input_series:
      - series: up{job="sennit", instance="a"}
        values: 1 0x20
      - series: up{job="sennit", instance="b"}
        values: 1x9 0x10
    alert_rule_test:
      - {eval_time: 5m, alertname: SennitFrontEndDown}
      - eval_time: 6m
        alertname: SennitFrontEndDown
        exp_alerts:
          - exp_labels: {severity: warning, job: sennit, instance: a}
            exp_annotations:
              summary: a does not answer.
              runbook: docs/operations.md#sennitfrontenddown
      - {eval_time: 11m, alertname: SennitDown}
      - eval_time: 12m
        alertname: SennitDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No front end answers.
              runbook: docs/operations.md#sennitdown

  - name: Every target is gone
    interval: 1m
    input_series:
      - series: up{job="other"}
        values: 1x5
    alert_rule_test:
      - eval_time: 2m
        alertname: SennitDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No front end answers.
              runbook: docs/operations.md#sennitdown

  - name: a loses one of two workers, b has found none, and c is down
    interval: 1m
    input_series:
      - series: up{job="sennit", instance="a"}
        values: 1x20
      - series: up{job="sennit", instance="b"}
        values: 1x20
      - series: up{job="sennit", instance="c"}
        values: 0x20
      - series: sennit_worker_state{job="sennit", instance="a", worker="0", state="ready"}
        values: 1x20
      - series: sennit_worker_state{job="sennit", instance="a", worker="0", state="unreachable"}
        values: 0x20
      - series: sennit_worker_state{job="sennit", instance="a", worker="1", state="ready"}
        values: 1 0x19
    alert_rule_test:
      - {eval_time: 1m, alertname: SennitNoWorker}
      - eval_time: 2m
        alertname: SennitNoWorker
        exp_alerts:
          - exp_labels: {severity: critical, job: sennit, instance: b}
            exp_annotations:
              summary: b has no ready worker.
              runbook: docs/operations.md#sennitnoworker
      - {eval_time: 10m, alertname: SennitWorkerDown}
      - eval_time: 11m
        alertname: SennitWorkerDown
        exp_alerts:
          - exp_labels: {severity: warning, job: sennit, instance: a, worker: "1"}
            exp_annotations:
              summary: Worker 1 of a is not ready.
              runbook: docs/operations.md#sennitworkerdown

  - name: The last worker is lost
    interval: 1m
    input_series:
      - series: up{job="sennit", instance="a"}
        values: 1x5
      - series: sennit_worker_state{job="sennit", instance="a", worker="0", state="ready"}
        values: 1 0x4
      - series: sennit_worker_state{job="sennit", instance="a", worker="0", state="unreachable"}
        values: 0 1x4
    alert_rule_test:
      - eval_time: 3m
        alertname: SennitNoWorker
        exp_alerts:
          - exp_labels: {severity: critical, job: sennit, instance: a}
            exp_annotations:
              summary: a has no ready worker.
              runbook: docs/operations.md#sennitnoworker

  - name: One worker is lost once, and another four times
    interval: 1m
    input_series:
      - series: sennit_worker_restarts_total{job="sennit", instance="a", worker="0"}
        values: 0x15 1x30
      - series: sennit_worker_restarts_total{job="sennit", instance="a", worker="1"}
        values: 0x15 1 2 3 4x27
    alert_rule_test:
      - eval_time: 20m
        alertname: SennitWorkerRestarting
        exp_alerts:
          - exp_labels: {severity: warning, job: sennit, instance: a, worker: "1"}
            exp_annotations:
              summary: Worker 1 of a keeps being lost.
              runbook: docs/operations.md#sennitworkerrestarting
      - {eval_time: 35m, alertname: SennitWorkerRestarting}

  - name: One model never loaded, one fell back at the start, and one fails a reload
    interval: 1m
    input_series:
      - series: sennit_model_ready{job="sennit", instance="a", model="never", version="1"}
        values: 0x40
      - series: sennit_model_load_failures_total{job="sennit", instance="a", model="never"}
        values: 1x40
      - series: sennit_model_ready{job="sennit", instance="a", model="older", version="1"}
        values: 1x40
      - series: sennit_model_ready{job="sennit", instance="a", model="older", version="2"}
        values: 0x20 stale
      - series: sennit_model_load_failures_total{job="sennit", instance="a", model="older"}
        values: 1x40
      - series: sennit_model_ready{job="sennit", instance="a", model="reloaded", version="1"}
        values: 1x40
      - series: sennit_model_load_failures_total{job="sennit", instance="a", model="reloaded"}
        values: 0x9 1x30
    alert_rule_test:
      - {eval_time: 4m, alertname: SennitModelNotReady}
      - eval_time: 5m
        alertname: SennitModelNotReady
        exp_alerts:
          - exp_labels: {severity: critical, job: sennit, instance: a, model: never}
            exp_annotations:
              summary: No version of never can run on a.
              runbook: docs/operations.md#sennitmodelnotready
      - eval_time: 5m
        alertname: SennitModelLoadFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: sennit, instance: a, model: older}
            exp_annotations:
              summary: A load of older failed on a, and what was there serves.
              runbook: docs/operations.md#sennitmodelloadfailed
      - eval_time: 12m
        alertname: SennitModelLoadFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: sennit, instance: a, model: older}
            exp_annotations:
              summary: A load of older failed on a, and what was there serves.
              runbook: docs/operations.md#sennitmodelloadfailed
          - exp_labels: {severity: warning, job: sennit, instance: a, model: reloaded}
            exp_annotations:
              summary: A load of reloaded failed on a, and what was there serves.
              runbook: docs/operations.md#sennitmodelloadfailed
      - {eval_time: 30m, alertname: SennitModelLoadFailed}

  - name: Shares of failures, beside an idle model and a Triton server
    interval: 1m
    input_series:
      - series: nv_inference_request_success{job="sennit", model="m"}
        values: 0+90x20
      - series: nv_inference_request_failure{job="sennit", model="m", reason="BACKEND"}
        values: 0+10x20
      - series: nv_inference_request_failure{job="sennit", model="m", reason="REJECTED"}
        values: 0+30x20
      - series: nv_inference_request_failure{job="sennit", model="m", reason="OTHER"}
        values: 0+9000x20
      - series: nv_inference_request_success{job="sennit", model="rare"}
        values: 0+1000x20
      - series: nv_inference_request_failure{job="sennit", model="rare", reason="BACKEND"}
        values: 0+5x20
      - series: nv_inference_request_failure{job="sennit", model="rare", reason="REJECTED"}
        values: 0+5x20
      - series: nv_inference_request_success{job="sennit", model="idle"}
        values: 7x20
      - series: nv_inference_request_failure{job="sennit", model="idle", reason="BACKEND"}
        values: 7x20
      - series: nv_inference_request_success{job="triton", model="t"}
        values: 0+1x20
      - series: nv_inference_request_failure{job="triton", model="t", reason="BACKEND"}
        values: 0+1x20
    alert_rule_test:
      - {eval_time: 5m, alertname: SennitServerErrors}
      - eval_time: 7m
        alertname: SennitServerErrors
        exp_alerts:
          - exp_labels: {severity: critical, model: m}
            exp_annotations:
              summary: 10% of requests to m fail by the server's fault.
              runbook: docs/operations.md#sennitservererrors
      - {eval_time: 10m, alertname: SennitRequestsRefused}
      - eval_time: 12m
        alertname: SennitRequestsRefused
        exp_alerts:
          - exp_labels: {severity: warning, model: m}
            exp_annotations:
              summary: 25% of requests to m are refused.
              runbook: docs/operations.md#sennitrequestsrefused

  - name: A fifth of requests wait long in one namespace, and a twentieth in another
    interval: 1m
    input_series:
      - series: sennit_queue_duration_seconds_bucket{namespace="busy", model="m", le="1"}
        values: 0+80x20
      - series: sennit_queue_duration_seconds_bucket{namespace="busy", model="m", le="5"}
        values: 0+100x20
      - series: sennit_queue_duration_seconds_bucket{namespace="busy", model="m", le="+Inf"}
        values: 0+100x20
      - series: sennit_queue_duration_seconds_bucket{namespace="calm", model="m", le="1"}
        values: 0+950x20
      - series: sennit_queue_duration_seconds_bucket{namespace="calm", model="m", le="5"}
        values: 0+1000x20
      - series: sennit_queue_duration_seconds_bucket{namespace="calm", model="m", le="+Inf"}
        values: 0+1000x20
    alert_rule_test:
      - {eval_time: 10m, alertname: SennitLongQueue}
      - eval_time: 12m
        alertname: SennitLongQueue
        exp_alerts:
          - exp_labels: {severity: warning, namespace: busy, model: m}
            exp_annotations:
              summary: A tenth of requests to m wait over a second for a worker.
              runbook: docs/operations.md#sennitlongqueue
