#!/usr/bin/env bash
# Builds the shipped programs, and vets all code and tests, for every supported platform.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

tags=agents,compat,everyday,kernels,kubernetes,limits,parity,soak
for target in linux/amd64 linux/arm64 darwin/arm64 windows/amd64; do
  echo "$target"
  export GOOS=${target%/*} GOARCH=${target#*/}
  # Vet compiles the rest. Linking each plugin by itself too would take minutes.
  go build ./host/bundle ./native/...
  packages=$(go list -tags $tags ./...)
  # client-go takes minutes to compile for each target. These two have between them every system and architecture that it ships for.
  [[ $target == linux/amd64 || $target == darwin/arm64 ]] ||
    packages=$(grep -Ev '/cordon/kubernetes/(internal/pods|[a-z]+-kubernetes)$' <<<"$packages")
  # shellcheck disable=SC2086
  go vet -tags $tags $packages
done
