{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sennit.metadata" (list . "frontend" "-frontend") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sennit.selector" (list . "frontend") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8000}, {port: 8001}]
      {{- with .Values.networkPolicy.clients }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports: [{port: 8002}]
      {{- with .Values.networkPolicy.scrapers }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sennit.metadata" (list . "worker" "-worker") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sennit.selector" (list . "worker") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8003}]
      from:
        - podSelector:
            matchLabels:
              {{- include "sennit.selector" (list . "frontend") | nindent 14 }}
{{- end }}
