{{- /* Refuses values that would install, and then not do what they say. */ -}}
{{- with .Values }}
{{- if and .tls.mutual (not .tls.secret) }}
{{- fail "tls.mutual needs tls.secret" }}
{{- end }}
{{- if and .workerTls.secret (not .workerTls.enabled) }}
{{- fail "workerTls.secret needs workerTls.enabled" }}
{{- end }}
{{- if and (or .networkPolicy.clients .networkPolicy.scrapers) (not .networkPolicy.enabled) }}
{{- fail "networkPolicy.clients and networkPolicy.scrapers need networkPolicy.enabled" }}
{{- end }}
{{- if and .models.path (not .models.volume) }}
{{- fail "models.path needs models.volume" }}
{{- end }}
{{- if .auth.adminTokenSecret }}
{{- if has .models.controlMode (list "poll" "none") }}
{{- fail "auth.adminTokenSecret needs models.controlMode auto or explicit: poll and none refuse admin calls" }}
{{- end }}
{{- if or .frontend.autoscaling.enabled (gt (int .frontend.replicas) 1) }}
{{- fail "auth.adminTokenSecret needs frontend.replicas=1 and no frontend.autoscaling: an admin call changes only the front end that gets it" }}
{{- end }}
{{- end }}
{{- end }}
