{{- if .Values.serviceMonitor.enabled }}
{{- $metadata := include "sennit.metadata" (list . "frontend" "") | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- merge $metadata (pick .Values.serviceMonitor "labels") | toYaml | nindent 2 }}
spec:
  # Gives job="sennit", which the alert rules and the dashboard look for.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "sennit.selector" (list . "frontend") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
