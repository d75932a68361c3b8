#!/usr/bin/env bash
# Checks every Go module (tests too), the .proto files, generated code and the shell scripts.
set -euo pipefail
cd "$(dirname "$0")/.."
repo=$PWD
export CGO_ENABLED=0
# A cache that checkouts share hands back findings with another checkout's paths, where no nolint comment is found.
export GOLANGCI_LINT_CACHE=$repo/.cache/golangci-lint

files() { git ls-files --cached --others --exclude-standard -- "$@"; }

echo "gofmt"
unformatted=$(files '*.go' | xargs gofmt -l)
if [[ -n $unformatted ]]; then
  printf 'Run gofmt -w on:\n%s\n' "$unformatted" >&2
  exit 1
fi

for mod in $(files go.mod '*/go.mod'); do
  echo "golangci-lint: $mod"
  (
    cd "$(dirname "$mod")"
    # ./... leaves out the programs that tests build from testdata.
    fixtures=$(files '*testdata/*.go' | sed 's|^|./|; s|/[^/]*$||' | sort -u)
    # shellcheck disable=SC2086
    golangci-lint run --config "$repo/.golangci.yml" --build-tags agents,compat,everyday,kernels,kubernetes,limits,parity,soak ./... $fixtures
  )
done

echo "go.mod"
go mod tidy -diff

echo "buf"
buf lint
bash scripts/generate.sh --check

echo "shellcheck"
files '*.sh' .ci/run | xargs shellcheck
