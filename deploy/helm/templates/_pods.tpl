{{/* What the two Deployments share. Each template takes (list $ COMPONENT). */}}

{{- define "sennit.rollout" -}}
{{- $own := get (first .).Values (last .) -}}
selector:
  matchLabels:
    {{- include "sennit.selector" . | nindent 4 }}
{{- if not $own.autoscaling.enabled }}
replicas: {{ $own.replicas }}
{{- end }}
strategy:
  type: RollingUpdate
  rollingUpdate:
    maxSurge: 25%
    maxUnavailable: 0
{{- end }}

{{- define "sennit.podMetadata" -}}
{{- $own := get (first .).Values (last .) -}}
labels:
  {{- merge (include "sennit.labels" . | fromYaml) ($own.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $own.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "sennit.podSettings" -}}
{{- $values := (first .).Values -}}
{{- $own := get $values (last .) -}}
# Sennit reads its flags from SENNIT_* too, and the links to a Service named sennit-grpc, for one,
# would set SENNIT_GRPC_PORT to a URL.
enableServiceLinks: false
automountServiceAccountToken: false
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "sennit.selector" . | nindent 8 }}
{{- with $values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key := list "initContainers" "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" "serviceAccountName" }}
{{- with get $own $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "sennit.containerSettings" -}}
{{- $root := first . -}}
{{- $image := $root.Values.image -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
resources:
  {{- (get $root.Values (last .)).resources | toYaml | nindent 2 }}
{{- end }}

{{- define "sennit.volumeMounts" -}}
{{- $values := (first .).Values -}}
- {name: cache, mountPath: /var/cache/sennit}
- {name: tmp, mountPath: /tmp}
{{- if $values.workerTls.enabled }}
- {name: worker-tls, mountPath: /etc/sennit/worker-tls, readOnly: true}
{{- end }}
{{- with (get $values (last .)).extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "sennit.volumes" -}}
{{- $root := first . -}}
- {name: cache, emptyDir: {}}
- {name: tmp, emptyDir: {}}
{{- if $root.Values.workerTls.enabled }}
- {name: worker-tls, secret: {secretName: {{ include "sennit.workerTlsSecret" $root | quote }}}}
{{- end }}
{{- with (get $root.Values (last .)).extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}
