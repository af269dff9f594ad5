# docs/deployment.md has examples. values.schema.json refuses any key that is not here.

image:
  repository: sennit
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Starts every object's name. By default the release's name, with "-sennit" if it lacks that word.
fullnameOverride: ""

models:
  # Any volume source, such as {persistentVolumeClaim: {claimName: models}}. The front ends mount it
  # at /models. With none, they serve the image's own LeNet.
  volume: {}
  # The repository's folder within the volume.
  path: ""
  # poll, none, auto or explicit. With poll, every front end follows the volume.
  controlMode: poll

auth:
  # Secrets whose key `tokens` has one token a line. With no tokenSecret, anyone may run models.
  tokenSecret: ""
  # Allows load, unload and deploy, and mounts the volume for writing. It needs a single front end,
  # and the controlMode auto or explicit.
  adminTokenSecret: ""

# TLS between clients and front ends.
tls:
  # A Secret with tls.crt and tls.key. With none, the ports are plain.
  secret: ""
  # Clients must show a certificate that the Secret's ca.crt signed.
  mutual: false

# Mutual TLS between front ends and workers.
workerTls:
  # Without it, whoever reaches a worker can run any model on it.
  enabled: true
  # A Secret with tls.crt, tls.key and ca.crt, for both ends. The certificate must name
  # <fullname>-workers.<namespace>.svc. With none, the chart makes one that lasts ten years.
  secret: ""

service:
  type: ClusterIP
  annotations: {}

networkPolicy:
  # Lets only this release's front ends reach its workers.
  enabled: true
  # NetworkPolicy peers that may reach REST and gRPC, and the metrics port. Empty means anyone.
  clients: []
  scrapers: []

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  # Those by which your Prometheus selects monitors.
  labels: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

frontend:
  replicas: 2
  # Takes the place of `replicas`. The target is a percentage of the CPU request.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 6
    targetCPUUtilizationPercentage: 70
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  # Preparing a model takes several times its size in memory, so set a limit to suit yours.
  resources:
    requests:
      cpu: 250m
      memory: 256Mi
  # A pod that is told to stop serves on for this long, while the Service stops sending to it.
  stopDelaySeconds: 5
  # Then accepted requests get this long.
  shutdownGraceSeconds: 30
  # More flags of `sennit serve`, such as --max-message-size=64M.
  extraArgs: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  podLabels: {}
  # These go into the pod as they are. An init container can mount the volume `models`.
  initContainers: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  runtimeClassName: ""
  serviceAccountName: ""

# A key that `frontend` has too means the same here.
worker:
  replicas: 2
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    targetCPUUtilizationPercentage: 70
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  # A worker has a thread for each whole CPU of its limit, or with no limit for each of the node's.
  resources:
    requests:
      cpu: 1
      memory: 512Mi
    limits:
      cpu: 2
  # How long a rollout waits after each new worker before it stops an old one. A worker is ready
  # before it holds any model, so make this longer than your models take to load.
  minReadySeconds: 30
  # How long accepted batches get once the pod is told to stop.
  shutdownGraceSeconds: 30
  # More flags of `sennit worker`, such as --worker-memory=3G.
  extraArgs: []
  extraVolumes: []
  extraVolumeMounts: []
  podAnnotations: {}
  podLabels: {}
  initContainers: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  runtimeClassName: ""
  serviceAccountName: ""
