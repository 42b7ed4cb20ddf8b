{{- if not .Values.receivers }}{{ fail "receivers is empty: name at least one, as values.yaml shows" }}{{ end }}
{{- $repository := required "image.repository must say where you pushed the image" .Values.image.repository }}
{{- range $node, $given := .Values.receivers }}
{{- $name := printf "%s-%s" $.Release.Name $node }}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,50}[a-z0-9]$" $name) }}
{{- fail (printf "%s names a pod, so it takes up to 52 small letters, digits and -" $name) }}
{{- end }}
{{- range $key, $_ := $given }}
{{- if not (hasKey $.Values.defaults $key) }}
{{- fail (printf "receivers.%s has the key %s; chirpd's own go under settings" $node $key) }}
{{- end }}
{{- end }}
{{- $receiver := mergeOverwrite (deepCopy $.Values.defaults) ($given | default dict) }}
{{- $conf := include "chirpd.conf" (dict "node" $node "receiver" $receiver "nats" $.Values.nats) }}
{{- $labels := printf "%s\napp.kubernetes.io/component: %q" (include "chirpd.selector" $) $node }}
{{- $mounts := dict "http" (include "chirpd.httpSecret" $) }}
{{- range $kind := list "credentials" "ca" "cert" }}
{{- with get $.Values.nats (printf "%sSecret" $kind) }}{{ $_ := set $mounts (printf "nats-%s" $kind) . }}{{ end }}
{{- end }}
{{- range $receiver.secrets }}{{ $_ := set $mounts (printf "secrets/%s" .) . }}{{ end }}
{{- $resources := deepCopy $receiver.resources }}
{{- with int $receiver.gpus }}{{ $_ := mergeOverwrite $resources (dict "limits" (dict "nvidia.com/gpu" .)) }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
data:
  chirpd.conf: | {{- $conf | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  type: {{ $receiver.serviceType }}
  selector: {{- $labels | nindent 4 }}
  # A daemon that is in trouble must still get its samples, and show its page.
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 8080}
    {{- with int $receiver.listenPort }}
    - {name: samples, port: {{ . }}}
    {{- end }}
    {{- with int $receiver.udpPort }}
    - {name: packets, port: {{ . }}, protocol: UDP}
    {{- end }}
---
# A StatefulSet never runs two pods under one name, and gives each the same journal.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  podManagementPolicy: Parallel  # So that an upgrade also replaces a pod that is not ready.
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations:
        checksum/settings: {{ sha256sum $conf }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 20
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $receiver.nodeSelector }}
      tolerations: {{ toJson $receiver.tolerations }}
      {{- with $receiver.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: chirpd
          image: {{ printf "%s:%s" $repository (toString ($.Values.image.tag | default $.Chart.AppVersion)) | quote }}
          args: [--config, /etc/chirpd/settings/chirpd.conf]
          ports:
            - {name: http, containerPort: 8080}
          resources: {{ toJson $resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # A restart cures none of the troubles of /healthz, so living takes only an answer.
          # On a card newer than the build, the driver compiles the kernels at the first start.
          startupProbe:
            exec: &answers
              command: [chirpctl, status, --config, /etc/chirpd/settings/chirpd.conf]
            timeoutSeconds: 10
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            exec: *answers
            timeoutSeconds: 10
            periodSeconds: 20
          readinessProbe:
            exec:
              command:
                - sh
                - -c
                - >-
                  printf 'Authorization: Bearer %s\n' "$(cat /etc/chirpd/http/password)" |
                  curl -sS --fail-with-body --noproxy '*' -H @- http://127.0.0.1:8080/healthz
            timeoutSeconds: 5
            periodSeconds: 5
          volumeMounts:
            - {name: journal, mountPath: /var/lib/chirpd}
            - {name: settings, mountPath: /etc/chirpd/settings, readOnly: true}
            {{- range $path, $_ := $mounts }}
            - {name: secret-{{ sha256sum $path | trunc 8 }}, mountPath: /etc/chirpd/{{ $path }}, readOnly: true}
            {{- end }}
      volumes:
        - name: settings
          configMap: {name: {{ $name }}}
        {{- range $path, $secret := $mounts }}
        - name: secret-{{ sha256sum $path | trunc 8 }}
          secret: {secretName: {{ $secret | quote }}, defaultMode: 288}  # 0440
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: journal
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $receiver.storage.className }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: {storage: {{ $receiver.storage.size }}}
{{- end }}
