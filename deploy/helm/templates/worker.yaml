{{- $this := list . "worker" -}}
{{- $own := .Values.worker -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sennit.metadata" (append $this "-worker") | nindent 2 }}
spec:
  {{- include "sennit.rollout" $this | nindent 2 }}
  minReadySeconds: {{ $own.minReadySeconds }}
  # Kubernetes refuses a deadline that is not above minReadySeconds.
  progressDeadlineSeconds: {{ add $own.minReadySeconds 600 }}
  template:
    metadata:
      {{- include "sennit.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "sennit.podSettings" $this | nindent 6 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      terminationGracePeriodSeconds: {{ $own.shutdownGraceSeconds }}
      containers:
        - name: worker
          {{- include "sennit.containerSettings" $this | nindent 10 }}
          command: [sennit, worker]
          args:
            - --listen=0.0.0.0:8003
            - --cache-dir=/var/cache/sennit
            {{- if .Values.workerTls.enabled }}
            - --tls-cert=/etc/sennit/worker-tls/tls.crt
            - --tls-key=/etc/sennit/worker-tls/tls.key
            - --tls-ca=/etc/sennit/worker-tls/ca.crt
            {{- else }}
            - --insecure
            {{- end }}
            {{- range $own.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: worker, containerPort: 8003}
          # The listener replaces a computing process that hangs or dies, so only it is probed.
          livenessProbe:
            tcpSocket: {port: worker}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            {{- /* Kubernetes' gRPC probe does not speak TLS. */}}
            {{- if .Values.workerTls.enabled }}
            tcpSocket: {port: worker}
            {{- else }}
            grpc: {port: 8003}
            {{- end }}
            periodSeconds: 2
            timeoutSeconds: 2
          volumeMounts:
            {{- include "sennit.volumeMounts" $this | nindent 12 }}
      volumes:
        {{- include "sennit.volumes" $this | nindent 8 }}
