#!/usr/bin/env bash
# Shows a write inside a scratch workspace succeed, and one outside it denied.
# It judges by the disk, and fails if either goes the other way.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)

# Not under /tmp, where confined commands may write.
scratch=$(mktemp -d /var/tmp/cordon-demo.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/workspace" "$scratch/outside"
cd "$scratch/workspace"

# The demo reads none of the user's settings, and leaves nothing behind.
export CORDON_CONFIG=$repo/examples/deploy.hcl CORDON_STATE_DIR=$scratch/state XDG_CACHE_HOME=$scratch/cache
unset CORDON_PROFILE TMPDIR

status=0
show() {
  local flags=("${@:1:$#-1}") script=${*: -1}
  printf "\n\$ cordon %s -- '%s'\n" "${flags[*]}" "$script"
  status=0
  "$repo/bin/cordon" "${flags[@]}" -- "$script" </dev/null 2>&1 || status=$?
  echo "(exit status $status)"
}
fail() {
  printf '\nThe demo failed: %s. Run bin/cordon doctor to see why.\n' "$1" >&2
  exit 1
}

echo "The workspace is $PWD."

show run 'echo hello > inside.txt && cat inside.txt'
[[ $status == 0 && -f inside.txt ]] || fail "the write inside the workspace did not succeed"

show run 'echo hello > ../outside/escape.txt'
[[ ! -e ../outside/escape.txt ]] || fail "the write outside the workspace went through"
[[ $status == 1 ]] || fail "the command did not run"

show run --json 'touch ../outside/quiet.txt 2>/dev/null; true'
[[ ! -e ../outside/quiet.txt ]] || fail "the write outside the workspace went through"

printf '\nOn disk, inside.txt exists, and the folder outside is still empty.\n'
