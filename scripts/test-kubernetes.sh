#!/usr/bin/env bash
# Starts a cluster, runs the tests of itest/kubernetes in its network, and stops it. Arguments go to `go test`.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

dir=$(mktemp -d /var/tmp/cordon-cluster.XXXXXX)
trap 'rm -rf "$dir"' EXIT

# No module can be fetched from the cluster's network.
go mod download
setpriv --pdeathsig KILL bash scripts/cluster.sh with "$dir" go test -count=1 -timeout 30m -tags kubernetes ./itest/kubernetes "$@"
