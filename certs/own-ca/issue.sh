#!/usr/bin/env bash
# Issues Plimsoll a certificate from your CA, stores it in the Secret plimsoll-serving, and sets
# caBundle on the APIServices that point at Plimsoll. Run it again to renew.
set -euo pipefail

if (($# < 2 || $# > 3)); then
  echo "usage: $0 CA_CERTIFICATE CA_KEY [NAMESPACE]" >&2
  exit 2
fi
ca=$1 ca_key=$2 namespace=${3:-kube-system}
host=plimsoll.$namespace.svc
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=plimsoll \
  -keyout "$work/tls.key" -out "$work/request"
openssl x509 -req -in "$work/request" -CA "$ca" -CAkey "$ca_key" -days 365 \
  -set_serial "0x$(openssl rand -hex 16)" -out "$work/tls.crt" \
  -extfile <(printf 'subjectAltName=DNS:%s\nextendedKeyUsage=serverAuth\n' "$host")
# Certificates only, should the CA's file hold its key too.
sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' "$ca" >"$work/ca.crt"

kubectl create secret generic plimsoll-serving --namespace "$namespace" --type kubernetes.io/tls \
  --from-file "$work/tls.crt" --from-file "$work/tls.key" --from-file "$work/ca.crt" \
  --dry-run=client --output yaml | kubectl apply --server-side --filename -

bundle=$(openssl base64 -A <"$work/ca.crt")
kubectl get apiservices --no-headers \
  --output custom-columns=:.metadata.name,:.spec.service.namespace,:.spec.service.name |
  while read -r name service_namespace service; do
    if [[ $service_namespace/$service == "$namespace/plimsoll" ]]; then
      kubectl patch apiservice "$name" --type merge --patch "{\"spec\": {\"caBundle\": \"$bundle\"}}"
    fi
  done
