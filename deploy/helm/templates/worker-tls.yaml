{{- if and .Values.workerTls.enabled (not .Values.workerTls.secret) }}
{{- $installed := lookup "v1" "Secret" .Release.Namespace (include "sennit.workerTlsSecret" .) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "sennit.metadata" (list . "worker" "-worker-tls") | nindent 2 }}
type: kubernetes.io/tls
data:
  {{- if $installed }}
  {{- /* Pods see a changed Secret at different times, so an upgrade keeps the one they have. */}}
  {{- toYaml $installed.data | nindent 2 }}
  {{- else }}
  {{- /* The authority's key is thrown away, so it can sign nothing else. */}}
  {{- $authority := genCA "Sennit workers' authority" 3650 }}
  {{- $leaf := genSignedCert "Sennit" nil (list (include "sennit.workersHost" .)) 3650 $authority }}
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $leaf.Cert }}
  tls.key: {{ b64enc $leaf.Key }}
  {{- end }}
{{- end }}
