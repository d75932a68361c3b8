#!/usr/bin/env bash
# Builds the shipped programs, and vets all code and tests, for every supported platform.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0

for target in linux/amd64 linux/arm64 darwin/arm64 windows/amd64; do
  echo "$target"
  export GOOS=${target%/*} GOARCH=${target#*/}
  # Vet compiles the rest. Linking each plugin by itself too would take minutes.
  go build ./host/bundle ./native/...
  go vet -tags agents,compat,everyday,kernels,kubernetes,limits,parity,soak ./...
done
