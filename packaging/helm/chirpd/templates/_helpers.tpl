{{- define "chirpd.selector" -}}
app.kubernetes.io/name: chirpd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "chirpd.httpSecret" -}}
{{ .Values.http.secret | default (printf "%s-http" .Release.Name) }}
{{- end }}

{{/* A map as lines of a settings file. YAML reads on and off as booleans. */}}
{{- define "chirpd.lines" -}}
{{- range $name, $value := . }}
{{- if kindIs "bool" $value }}{{ $value = ternary "on" "off" $value }}{{ end }}
{{- if kindIs "slice" $value }}{{ $value = join "," $value }}{{ end }}
{{ $name }} = "{{ $value }}"
{{- end }}
{{- end }}

{{/* A receiver's settings file. Its own settings replace the chart's. */}}
{{- define "chirpd.conf" -}}
{{- $own := dict "node" .node "journal" "/var/lib/chirpd/events.db" "http" "0.0.0.0:8080" -}}
{{- $_ := set $own "http-keys" "/etc/chirpd/http/password" -}}
{{- $_ = set $own "backend" (ternary "cuda" "cpu" (gt (int .receiver.gpus) 0)) -}}
{{- with int .receiver.listenPort }}{{ $_ = set $own "listen" (printf "tcp://0.0.0.0:%d" .) }}{{ end -}}
{{- with int .receiver.udpPort }}{{ $_ = set $own "input" (printf "udp://0.0.0.0:%d" .) }}{{ end -}}
{{- with .nats.url }}{{ $_ = set $own "publish-nats" . }}{{ end -}}
{{- if .nats.credentialsSecret }}{{ $_ = set $own "nats-credentials" "/etc/chirpd/nats-credentials/credentials" }}{{ end -}}
{{- if .nats.caSecret }}{{ $_ = set $own "nats-ca" "/etc/chirpd/nats-ca/ca.crt" }}{{ end -}}
{{- if .nats.certSecret -}}
{{- $_ = set $own "nats-cert" "/etc/chirpd/nats-cert/tls.crt" -}}
{{- $_ = set $own "nats-key" "/etc/chirpd/nats-cert/tls.key" -}}
{{- end -}}
{{- include "chirpd.lines" (mergeOverwrite $own .receiver.settings) | trim }}
{{- range $stream, $settings := .receiver.streams }}

[stream.{{ $stream }}]{{ include "chirpd.lines" $settings }}
{{- end }}
{{- end }}
