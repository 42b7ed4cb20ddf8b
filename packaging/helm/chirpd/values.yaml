image:
  repository: ""  # Where you pushed the image of packaging/Containerfile.
  tag: ""         # The chart's appVersion, if empty.
  pullSecrets: []

# A pod for each, whose name is its `node`. Each may replace any key of `defaults`; maps are merged.
receivers: {}
#  roof:
#    settings: {input: "rtl_tcp://10.0.0.7:1234", sample-rate: 2.4M, center-freq: 433.92M}
#  mast:
#    listenPort: 5555
#    gpus: 0

defaults:
  settings: {}    # Of chirpd, by their names.
  streams: {}     # Sections, each a map of settings.
  listenPort: 0   # Takes ZeroMQ samples here, through the receiver's Service. 0 for none.
  udpPort: 0      # Likewise for UDP packets.
  gpus: 1         # With 0, it searches on the CPU.
  resources:
    requests: {cpu: "1", memory: 1Gi}
  storage:
    size: 2Gi     # Above journal-limit, which is 1 GiB by default, plus any snippet-limit.
    className: ""
  serviceType: ClusterIP
  runtimeClassName: ""
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  # Secrets by name, each mounted at /etc/chirpd/secrets/NAME, for settings such as mqtt-credentials.
  secrets: []

nats:
  url: ""                # publish-nats. Empty for none.
  credentialsSecret: ""  # Has nats-credentials under the key `credentials`.
  caSecret: ""           # Has ca.crt.
  certSecret: ""         # Has tls.crt and tls.key.

http:
  secret: ""         # Has one password under the key `password`. If empty, the chart makes one.
  podMonitor: false  # Has the Prometheus Operator scrape /metrics.
