{{- $secret := include "chirpd.httpSecret" . }}
{{- if not .Values.http.secret }}
{{- $earlier := lookup "v1" "Secret" .Release.Namespace $secret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret }}
  labels: {{- include "chirpd.selector" . | nindent 4 }}
data:
  password: {{ dig "data" "password" (randAlphaNum 32 | b64enc) $earlier }}
{{- end }}
{{- if .Values.http.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "chirpd.selector" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "chirpd.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      authorization:
        credentials: {name: {{ $secret | quote }}, key: password}
{{- end }}
