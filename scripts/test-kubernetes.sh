#!/usr/bin/env bash
# Starts a cluster, runs the tests of itest/kubernetes in its network, and stops it. Arguments go to `go test`.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

dir=$(mktemp -d /var/tmp/cordon-cluster.XXXXXX)
# make passes on a signal that the whole process group got, so a second one may arrive during the removal.
trap 'rm -rf "$dir"' EXIT
trap 'trap "" INT TERM; exit 1' INT TERM

# No module can be fetched from the cluster's network.
go mod download
setpriv --pdeathsig KILL bash scripts/cluster.sh with "$dir" go test -count=1 -timeout 30m -parallel 4 -tags kubernetes ./itest/kubernetes "$@"
