#!/usr/bin/env bash
# Installs Cordon in each supported way, outside the checkout, and runs a
# confined command with each. go install sees only what is committed.
set -euo pipefail
cd "$(dirname "$0")/.."
export CGO_ENABLED=0
module=$(go list -m)
native=$(go env GOOS)_$(go env GOARCH)
export POD_ARCHS=${native#*_}

standard=()
for program in bin/*; do
  [[ $program == *-kubernetes || $program == bin/cordon-pod ]] || standard+=("$program")
done

scratch=$(mktemp -d /var/tmp/cordon-install.XXXXXX)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

fail() {
  echo "FAIL: $*" >&2
  exit 1
}

# verify NAME CORDON HELPERS: the install is whole, loads the built-in deployment, and confines.
verify() (
  name=$1 cordon=$2 helpers=$3 site=$scratch/site-$1
  for program in "${standard[@]}"; do
    [[ $program == bin/cordon || $program == bin/cordon-plugins || -x $helpers/${program#bin/} ]] || fail "$name lacks ${program#bin/}"
  done
  mkdir -p "$site/workspace" "$site/home"
  cd "$site/workspace"
  run() { env -i PATH=/usr/bin:/bin HOME="$site/home" "$cordon" "$@" </dev/null; }
  composition=$(run check)
  [[ $composition == *"$helpers/bash-sandbox"* ]] || fail "$name does not use its own plugins: $composition"
  result=$(run run --json -- 'touch inside ../outside') || true
  [[ -e inside && ! -e ../outside && $result == *'"denied":true'* ]] || fail "$name does not confine: $result"
  echo "ok: $name: $(run version)"
)

verify_prefix() {
  verify "$1" "$2/bin/cordon" "$2/libexec/cordon"
  for program in "${standard[@]}"; do
    [[ ! -L $program || $2/libexec/cordon/${program#bin/} -ef $2/bin/cordon ]] || fail "$1 has no link for ${program#bin/}"
  done
  (($(du -sk "$2" | cut -f1) * 1024 <= 60000000)) || fail "$1 takes more than 60 MB: $(du -sh "$2")"
  for shell in bash zsh fish; do
    grep -rq __complete "$2/share/$shell"* || fail "$1 lacks the completions for $shell"
  done
}

# verify_manual NAME PREFIX: what the manual links to outside its own folder is there. The Kubernetes examples have their own package.
verify_manual() {
  local docs=$2/share/doc/cordon/docs link
  [[ -f $docs/install.md ]] || fail "$1 lacks the manual"
  while read -r link; do
    [[ -e $docs/$link || $link == ../examples/kubernetes/* ]] || fail "$1 lacks $link, to which the manual links"
  done < <(grep -oh '](\.\./[^)#]*' "$docs"/*.md | cut -c3-)
}

# verify_kubernetes NAME PREFIX: the example loads, which takes both plugins and the pod's programs. Loading makes no request.
verify_kubernetes() (
  name=$1 prefix=$2 site=$scratch/site-$1
  mkdir -p "$site/home/.kube"
  cp examples/kubernetes/deploy.hcl "$site/kubernetes.hcl"
  echo '{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
    "clusters": [{"name": "c", "cluster": {"server": "https://cluster.invalid"}}]}' >"$site/home/.kube/config"
  cd "$site/workspace"
  said=$(env -i PATH=/usr/bin:/bin HOME="$site/home" "$prefix/bin/cordon" --config "$site/kubernetes.hcl" mcp </dev/null 2>&1) || true
  [[ $said == *"serving session "*" in /workspace"* ]] || fail "$name does not load the Kubernetes plugins: $said"
  echo "ok: $name: the Kubernetes plugins"
)

# older_install PREFIX: before the plugins were one program, each name was a file of its own.
older_install() {
  mkdir -p "$1/libexec/cordon"
  for program in "${standard[@]}"; do
    [[ ! -L $program ]] || install -m 755 /dev/null "$1/libexec/cordon/${program#bin/}"
  done
}

older_install "$scratch/my préfix"
make -s install PREFIX="$scratch/my préfix"
verify_prefix make-install "$scratch/my préfix"
POD_ARCHS=${native#*_} make -s install-kubernetes PREFIX="$scratch/my préfix"
verify_kubernetes make-install "$scratch/my préfix"
make -s uninstall-kubernetes uninstall PREFIX="$scratch/my préfix"
[[ -z $(find "$scratch/my préfix" ! -type d) ]] || fail "make uninstall left files behind"

# A clone has a remote and, here, a tag, which GoReleaser and go install want.
git clone -q --no-tags . "$scratch/clone"
git -C "$scratch/clone" tag v0.0.1

# Only this machine's target: the others differ in nothing that cross.sh does not build.
(
  cd "$scratch/clone"
  goreleaser check --quiet
  sed "s/targets: \[.*\]/targets: [$native]/" .goreleaser.yaml >"$scratch/goreleaser.yaml"
  goreleaser release --snapshot --config "$scratch/goreleaser.yaml" >"$scratch/release.log" 2>&1 || fail "$(cat "$scratch/release.log")"
)
older_install "$scratch/archive"
tar -xzf "$scratch/clone/dist/"cordon_*"$native.tar.gz" -C "$scratch/archive" --strip-components 1
verify_prefix archive "$scratch/archive"
verify_manual archive "$scratch/archive"
tar -xzf "$scratch/clone/dist/"cordon-kubernetes_*"$native.tar.gz" -C "$scratch/archive" --strip-components 1
verify_kubernetes archive "$scratch/archive"
if [[ $native == linux_* ]]; then
  dpkg-deb -x "$scratch/clone/dist/"cordon_*.deb "$scratch/deb"
  verify_prefix deb "$scratch/deb/usr"
  verify_manual deb "$scratch/deb/usr"
  dpkg-deb -x "$scratch/clone/dist/"cordon-kubernetes_*.deb "$scratch/deb"
  verify_kubernetes deb "$scratch/deb/usr"
fi

# Cordon comes from the clone, by git. Its dependencies come from the module
# cache, which has verified them, into a scratch cache that the fake tag cannot outlive.
go mod download
downloads=$(go env GOMODCACHE)/cache/download
(
  cd "$scratch"
  export GOBIN=$scratch/gobin GOMODCACHE=$scratch/modcache GOPROXY=file://$downloads GOSUMDB=off GOPRIVATE=${module%/*}
  export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1
  export GIT_CONFIG_KEY_0=url.file://$scratch/clone.insteadOf GIT_CONFIG_VALUE_0=https://$module
  go install -trimpath "$module"/{host/cmd,plugins,native}/...@v0.0.1 2>"$scratch/go.log" || fail "$(cat "$scratch/go.log")"
)
verify go-install "$scratch/gobin/cordon" "$scratch/gobin"
