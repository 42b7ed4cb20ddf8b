#!/usr/bin/env bash
# Installs and upgrades the chart on a Kubernetes control plane of its own, on loopback, and checks
# the pods that come of it. No pod runs, since there is no node.
# It needs helm, kubectl, etcd, kube-apiserver and kube-controller-manager on PATH, and the ports
# 23790, 23800 and 26443.
set -euo pipefail
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
stage=$(mktemp -d)
trap 'jobs -p | xargs -r kill -9; wait 2>/dev/null; rm -rf "$stage"' EXIT
cd "$stage"
export KUBECONFIG=$stage/kubeconfig KUBECACHEDIR=$stage/cache

soon() {
  for _ in {1..120}; do
    if "$@" >/dev/null 2>&1; then return; fi
    sleep 1
  done
  tail ./*.log >&2
  "$@"
}

# has OBJECT PATH VALUE
has() { [[ $(kubectl get "$1" -o "jsonpath={$2}") == "$3" ]]; }

token=$(openssl rand -hex 16)
echo "$token,admin,1,system:masters" >tokens
openssl genrsa -out accounts.key 2048
etcd --listen-client-urls http://127.0.0.1:23790 --advertise-client-urls http://127.0.0.1:23790 \
  --listen-peer-urls http://127.0.0.1:23800 >etcd.log 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:23790 --bind-address 127.0.0.1 --secure-port 26443 \
  --advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir certs \
  --token-auth-file tokens --authorization-mode RBAC --service-cluster-ip-range 10.0.0.0/24 \
  --service-account-issuer https://127.0.0.1:26443 --service-account-key-file accounts.key \
  --service-account-signing-key-file accounts.key >apiserver.log 2>&1 &
soon test -s certs/apiserver.crt
kubectl config set-cluster own --server https://127.0.0.1:26443 --certificate-authority certs/apiserver.crt
kubectl config set-credentials admin --token "$token"
kubectl config set-context own --cluster own --user admin --namespace fleet
kubectl config use-context own
soon kubectl get --raw /readyz
kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 --leader-elect=false \
  --controllers statefulset,serviceaccount >controller.log 2>&1 &
kubectl create namespace fleet
kubectl label namespace fleet pod-security.kubernetes.io/enforce=restricted

helm lint --strict "$here/chirpd" -f "$here/example.yaml"
helm template site "$here/chirpd" -f "$here/example.yaml" |
  kubectl apply --dry-run=server --validate=strict -f -
helm install site "$here/chirpd" -f "$here/example.yaml"
gpus='.spec.containers[0].resources.requests.nvidia\.com/gpu'
soon has pod/site-roof-0 "$gpus" 1
soon kubectl get pod/site-mast-0 pvc/journal-site-roof-0 pvc/journal-site-mast-0
has pod/site-mast-0 "$gpus" ''

password=$(kubectl get secret/site-http -o 'jsonpath={.data.password}')
helm upgrade site "$here/chirpd" -f "$here/example.yaml" --set receivers.roof.gpus=2 \
  --set nats.caSecret=nats-tls,nats.certSecret=nats-tls
soon has pod/site-roof-0 "$gpus" 2
has secret/site-http .data.password "$password"
kubectl get pods,pvc,services
helm uninstall site
echo "The chart passed, with $(helm version --short) and $(kube-apiserver --version)."
