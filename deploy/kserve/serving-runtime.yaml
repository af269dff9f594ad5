# Lets a KServe InferenceService name `runtime: sennit`. See docs/deployment.md.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: sennit
spec:
  annotations:
    prometheus.kserve.io/path: /metrics
    prometheus.kserve.io/port: "8002"
  # Without autoSelect, so that it takes over no service that now gets another runtime.
  supportedModelFormats:
    - {name: onnx, version: "1"}
    - {name: triton, version: "2"}
  protocolVersions: [v2, grpc-v2]
  containers:
    - name: kserve-container
      image: sennit:0.1.0
      command: [sennit, serve]
      args:
        - --host=0.0.0.0
        - --http-port=8080
        - --grpc-port=9000
        - --metrics-port=8002
        - --model-repository=/mnt/models
        - --model-control-mode=none
        - --cache-dir=/var/cache/sennit
        # A revision with a broken model must not take the traffic of one that works.
        - --exit-on-error
      # A command, so that it holds whether a service exposes REST or gRPC.
      readinessProbe:
        exec:
          command: [sennit, health, --metrics-port=8002]
        periodSeconds: 2
        timeoutSeconds: 2
      resources:
        requests: {cpu: "1", memory: 2Gi}
        limits: {cpu: "1", memory: 2Gi}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: sennit-cache, mountPath: /var/cache/sennit}
        - {name: sennit-tmp, mountPath: /tmp}
  volumes:
    - {name: sennit-cache, emptyDir: {}}
    - {name: sennit-tmp, emptyDir: {}}
