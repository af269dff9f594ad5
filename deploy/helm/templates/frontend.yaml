{{- $this := list . "frontend" -}}
{{- $own := .Values.frontend -}}
{{- $auth := .Values.auth -}}
{{- $writes := not (empty $auth.adminTokenSecret) -}}
{{- $secrets := dict "tls" .Values.tls.secret "tokens" $auth.tokenSecret "admin-tokens" $auth.adminTokenSecret -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sennit.metadata" (append $this "-frontend") | nindent 2 }}
spec:
  {{- include "sennit.rollout" $this | nindent 2 }}
  template:
    metadata:
      {{- include "sennit.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "sennit.podSettings" $this | nindent 6 }}
      {{- /* An fsGroup changes the owner of the volume's files, so only a writer gets one. */}}
      {{- $group := ternary (dict "fsGroup" .Values.podSecurityContext.runAsGroup) dict $writes }}
      securityContext:
        {{- merge (deepCopy .Values.podSecurityContext) $group | toYaml | nindent 8 }}
      terminationGracePeriodSeconds: {{ add $own.stopDelaySeconds $own.shutdownGraceSeconds 5 }}
      containers:
        - name: frontend
          {{- include "sennit.containerSettings" $this | nindent 10 }}
          command: [sennit, serve]
          args:
            - --host=0.0.0.0
            - {{ printf "--model-repository=%s" (printf "/models/%s" (.Values.models.path | default "") | clean) | quote }}
            - --model-control-mode={{ .Values.models.controlMode }}
            - --cache-dir=/var/cache/sennit
            - --shutdown-grace={{ $own.shutdownGraceSeconds }}
            - --remote-workers={{ include "sennit.workersHost" . }}:8003
            {{- if .Values.workerTls.enabled }}
            - --worker-tls-cert=/etc/sennit/worker-tls/tls.crt
            - --worker-tls-key=/etc/sennit/worker-tls/tls.key
            - --worker-tls-ca=/etc/sennit/worker-tls/ca.crt
            {{- end }}
            {{- if .Values.tls.secret }}
            - --tls-cert=/etc/sennit/tls/tls.crt
            - --tls-key=/etc/sennit/tls/tls.key
            {{- end }}
            {{- if .Values.tls.mutual }}
            - --tls-ca=/etc/sennit/tls/ca.crt
            {{- end }}
            {{- if $auth.tokenSecret }}
            - --token-file=/etc/sennit/tokens/tokens
            {{- end }}
            {{- if $auth.adminTokenSecret }}
            - --admin-token-file=/etc/sennit/admin-tokens/tokens
            {{- end }}
            {{- range $own.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          # The metrics port never has TLS. A front end is live before it loads anything, so slow
          # loads need no startup probe.
          livenessProbe:
            httpGet: {path: /v2/health/live, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            preStop:
              sleep: {seconds: {{ $own.stopDelaySeconds }}}
          volumeMounts:
            {{- include "sennit.volumeMounts" $this | nindent 12 }}
            {{- if .Values.models.volume }}
            - {name: models, mountPath: /models, readOnly: {{ not $writes }}}
            {{- end }}
            {{- range $name, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $name }}, mountPath: /etc/sennit/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        {{- include "sennit.volumes" $this | nindent 8 }}
        {{- with .Values.models.volume }}
        - name: models
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- range $name, $secret := $secrets }}
        {{- if $secret }}
        - {name: {{ $name }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- end }}
