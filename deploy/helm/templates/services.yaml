{{- $scheme := ternary "http" "https" (empty .Values.tls.secret) -}}
# For clients. It leaves out the metrics port, which has no TLS and no token.
apiVersion: v1
kind: Service
metadata:
  {{- include "sennit.metadata" (list . "frontend" "") | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "sennit.selector" (list . "frontend") | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http, appProtocol: {{ $scheme }}}
    - {name: grpc, port: 8001, targetPort: grpc, appProtocol: {{ ternary "grpc" "https" (eq $scheme "http") }}}
---
# Every front end's address, for Prometheus and for gRPC clients that balance their own calls.
apiVersion: v1
kind: Service
metadata:
  {{- include "sennit.metadata" (list . "frontend" "-frontends") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "sennit.selector" (list . "frontend") | nindent 4 }}
  ports:
    - {name: grpc, port: 8001, targetPort: grpc}
    - {name: metrics, port: 8002, targetPort: metrics}
---
# Every ready worker's address. Front ends look it up every 2 s.
apiVersion: v1
kind: Service
metadata:
  {{- include "sennit.metadata" (list . "worker" "-workers") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "sennit.selector" (list . "worker") | nindent 4 }}
  ports:
    - {name: worker, port: 8003, targetPort: worker}
