# Values for two receivers: a dongle searched on a GPU, and a ZeroMQ sender searched on the CPU.
image:
  repository: registry.example.org/chirpd
nats:
  url: nats://nats:4222
  credentialsSecret: nats-sensor
defaults:
  settings: {detector: burst}
receivers:
  roof:
    settings: {input: "rtl_tcp://roof.example.org:1234", sample-rate: 2.4M, center-freq: 433.92M}
  mast:
    gpus: 0
    listenPort: 5555
    settings: {format: cf32, sample-rate: 1000000, swap-iq: off}
