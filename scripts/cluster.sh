#!/usr/bin/env bash
# Runs a Kubernetes cluster of one node for tests. The control plane runs in a network namespace that has only loopback,
# and the node is a QEMU guest under software emulation. DIR holds the cluster's disk, keys and logs. It needs root.
#
#   cluster.sh up DIR              starts a cluster, which stays until `down`, and waits until it can run pods
#   cluster.sh run DIR COMMAND...  runs a command in the cluster's network, with KUBECONFIG set and kubectl on the PATH
#   cluster.sh guest DIR SCRIPT    runs a bash script as root on the node
#   cluster.sh down DIR            stops the cluster, and removes all of it but DIR/logs
#   cluster.sh with DIR COMMAND... does up, run and down; the cluster ends even if this script is killed
set -euo pipefail
scripts=$(dirname "$(realpath "$0")")

fail() {
  echo "cluster: $*" >&2
  exit 1
}

usage() {
  sed -n 's/^#   /usage: /p' "$0" >&2
  exit 2
}

(($# >= 2)) || usage
verb=$1 dir=$(realpath -m "$2")
shift 2
state=$dir/state
((EUID == 0)) || fail "this needs root, to make and enter a network namespace"

# running sets $pid to the process that holds the cluster's namespaces. The id alone could be another process's by now.
running() {
  pid=$(cat "$state/pid" 2>/dev/null) && grep -qszxF "$state" "/proc/$pid/cmdline"
}

run() {
  running || fail "no cluster runs in $dir; start one with: $0 up $dir"
  KUBECONFIG=$state/kubeconfig KUBECACHEDIR=$state/kubectl-cache PATH=$state/bin:$PATH \
    CORDON_TEST_CLUSTER=$dir CORDON_TEST_KUBECONFIG=$state/kubeconfig CORDON_TEST_KUBECTL=$state/bin/kubectl \
    nsenter --target "$pid" --net "$@"
}

# up [WRAPPER...]
up() {
  local tools=${CORDON_TEST_KUBERNETES:-/opt/cordon-kubernetes} deadline=$((SECONDS + 600))
  [[ -x $tools/bin/kubelet ]] || fail "Kubernetes is missing; install it with: scripts/kubernetes-tools.sh $tools"
  [[ $dir != *[,[:space:]]* ]] || fail "choose a folder without a comma or a space in its path"
  ! running || fail "a cluster already runs in $dir"
  [[ -e $dir/.cluster || -z $(ls -A "$dir" 2>/dev/null) ]] || fail "$dir holds other files; choose a new folder"
  rm -rf "$state" "$dir/logs"
  mkdir -p "$state" "$dir/logs"
  touch "$dir/.cluster"
  trap down EXIT
  bash "$scripts/cluster/prepare.sh" "$state" "$(realpath "$tools")"

  # When the first process of a PID namespace ends, the kernel ends the others.
  "$@" setsid env -i PATH="$PATH:/usr/sbin" unshare --net --pid --kill-child \
    bash "$scripts/cluster/serve.sh" "$state" "$dir/logs" </dev/null >"$dir/logs/serve.log" 2>&1 &
  pid=$!
  echo "$pid" >"$state/pid"
  disown
  until [[ -e $state/ready ]]; do
    sleep 0.2
    kill -0 "$pid" 2>/dev/null && ((SECONDS < deadline)) && continue
    tail -n 15 "$dir"/logs/* >&2
    fail "the cluster did not start; its logs are in $dir/logs"
  done
  trap - EXIT
  echo "cluster: ready after $SECONDS s"
}

down() {
  local first
  if running; then
    # The holder ends once the namespace is empty.
    first=$(pgrep -P "$pid") || first=$pid
    kill -KILL "$first"
    while running; do sleep 0.05; done
  fi
  [[ ! -e $dir/.cluster ]] || rm -rf "$state"
}

case $verb:$# in
  up:0 | down:0) $verb ;;
  run:[1-9]*) run "$@" ;;
  with:[1-9]*)
    up setpriv --pdeathsig KILL
    trap down EXIT
    run "$@"
    ;;
  guest:1)
    # The other end is cluster/node/command.sh.
    # shellcheck disable=SC2016
    run bash -c 'exec 3<>/dev/tcp/10.0.2.15/2222 && printf "%s\0" "$1" >&3 && read -r status <&3 && cat <&3 && exit "$status"
      echo "cluster: the node did not answer" >&2; exit 255' - "$1"
    ;;
  *) usage ;;
esac
