#!/usr/bin/env bash
# build-kubernetes.sh DIR [GO BUILD FLAGS]: builds the Kubernetes plugins into DIR, in the form in which they are shipped.
# POD_ARCHS names the architectures of the pods. With POD_ONLY=1, the plugins' own program is left out.
set -euo pipefail
mkdir -p "${1:?usage: build-kubernetes.sh DIR [GO BUILD FLAGS]}"
dir=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."

export CGO_ENABLED=0
for arch in ${POD_ARCHS:-amd64 arm64}; do
  # Kept between runs, so that only what changed is linked and compressed again.
  plain=.cache/pod/linux-$arch packed=$dir/cordon-pod/linux-$arch
  mkdir -p "$plain" "$packed"
  GOOS=linux GOARCH=$arch go build -ldflags='-s -w' "$@" -o "$plain/" ./host/cmd/cordon-inside ./native/...
  GOOS=linux GOARCH=$arch go build -ldflags='-s -w' "$@" -buildmode=pie -o "$plain/" ./kubernetes/cordon-unpack
  for name in cordon-inside landlock-run ns-run net-run cordon-unpack; do
    if ! gzip -dc "$packed/$name.gz" 2>/dev/null | cmp -s - "$plain/$name"; then
      gzip -nc "$plain/$name" >"$packed/.$name.new"
      mv -f "$packed/.$name.new" "$packed/$name.gz"
    fi
  done
done

[[ -n ${POD_ONLY-} ]] || go build -ldflags='-s -w' "$@" -o "$dir/" ./kubernetes/cordon-kubernetes
ln -sf cordon-kubernetes "$dir/bash-kubernetes"
ln -sf cordon-kubernetes "$dir/fs-kubernetes"
