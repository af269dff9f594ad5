{{- range $component := list "frontend" "worker" }}
{{- $budget := (get $.Values $component).disruptionBudget }}
{{- if $budget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sennit.metadata" (list $ $component (print "-" $component)) | nindent 2 }}
spec:
  maxUnavailable: {{ $budget.maxUnavailable }}
  # Or front ends that have no worker, and so are not ready, would hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sennit.selector" (list $ $component) | nindent 6 }}
{{- end }}
{{- end }}
