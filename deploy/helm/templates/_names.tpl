{{/* Short enough for a Service's name with the longest suffix, "-frontends". */}}
{{- define "sennit.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-sennit" .Release.Name) (contains "sennit" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{/* The name by which front ends find workers, and so the one in the workers' certificate. */}}
{{- define "sennit.workersHost" -}}
{{ include "sennit.fullname" . }}-workers.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "sennit.workerTlsSecret" -}}
{{ .Values.workerTls.secret | default (printf "%s-worker-tls" (include "sennit.fullname" .)) }}
{{- end }}

{{/* The next two take (list $ COMPONENT), where COMPONENT is "frontend" or "worker". */}}

{{- define "sennit.selector" -}}
app.kubernetes.io/name: sennit
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "sennit.labels" -}}
{{- $root := first . -}}
{{ include "sennit.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* Takes (list $ COMPONENT SUFFIX), where SUFFIX ends the object's name. */}}
{{- define "sennit.metadata" -}}
{{- $root := first . -}}
name: {{ print (include "sennit.fullname" $root) (last .) | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "sennit.labels" (initial .) | nindent 2 }}
{{- end }}
