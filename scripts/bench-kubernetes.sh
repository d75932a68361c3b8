#!/usr/bin/env bash
# Starts the test cluster, runs the benchmark's kubernetes table in its network, and stops it. Arguments go to the benchmark.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

dir=$(mktemp -d /var/tmp/cordon-cluster.XXXXXX)
trap 'rm -rf "$dir"' EXIT
trap 'trap "" INT TERM; exit 1' INT TERM

POD_ARCHS=amd64 bash scripts/build-kubernetes.sh bin
# shellcheck disable=SC2016 # The cluster sets KUBECONFIG.
setpriv --pdeathsig KILL bash scripts/cluster.sh with "$dir" \
  bash -c 'exec go run ./bench -only kubernetes -image cordon.test/tools:1 -kubeconfig "$KUBECONFIG" "$@"' bench "$@"
