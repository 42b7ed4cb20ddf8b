apiVersion: v2
name: chirpd
description: A chirpd for each receiver, with its journal on a volume and its events in NATS
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
