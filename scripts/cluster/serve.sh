#!/usr/bin/env bash
# The first process of a cluster's network and PID namespaces. It starts the node and the control plane, creates
# STATE/ready, and ends when any of them does. scripts/cluster.sh calls it.
#
#   serve.sh STATE LOGS
set -euo pipefail
(($$ == 1)) || {
  echo "this runs inside a cluster's namespaces: use scripts/cluster.sh" >&2
  exit 1
}
cd "$1"
logs=$2
export KUBECONFIG=$PWD/kubeconfig KUBECACHEDIR=$PWD/kubectl-cache GOGC=200

# start PROGRAM ARGUMENT...
parts=()
start() {
  "$@" >"$logs/$(basename "$1").log" 2>&1 &
  parts+=($!)
}

# await COMMAND... repeats a command until it succeeds.
await() {
  until "$@" >/dev/null 2>&1; do
    for part in "${parts[@]}"; do kill -0 "$part"; done
    sleep 0.5
  done
}

ip link set lo up
# QEMU listens on the node's own address, so the API server finds the kubelet where the kubelet says that it is.
# Connections must come from another address, or the guest would drop them as forged.
ip route add local 10.0.2.15 dev lo src 127.0.0.1

# The guest keeps real time, as tokens and leases need. It reaches this namespace's 127.0.0.1 as 10.0.2.2.
# QEMU translates a program anew for each address that it is loaded at, so addresses are not randomized.
quick="norandmaps nokaslr mitigations=off init_on_alloc=0 tsc=reliable no_timer_check nowatchdog cryptomgr.notests audit=0"
# Tracing takes a second to set up. Without RDRAND, the first programs wait for entropy.
quick+=" initcall_blacklist=tracer_init_tracefs,trace_eval_init,ftrace_check_for_weak_functions,init_kprobe_trace rodata=off"
start qemu-system-x86_64 -accel tcg,thread=multi -cpu qemu64,+rdrand -smp 2 -m 4096 -nodefaults -display none -no-reboot \
  -serial "file:$logs/console.log" -kernel vmlinuz \
  -append "quiet panic=-1 $quick lsm=landlock,yama console=ttyS0 root=/dev/nvme0n1 rw rootwait init=/bin/bash -- /node/init.sh" \
  -drive file=node.img,format=raw,if=none,id=disk,cache=unsafe -device nvme,drive=disk,serial=disk \
  -netdev user,id=net,ipv6=off,hostfwd=tcp:10.0.2.15:10250-:10250,hostfwd=tcp:10.0.2.15:2222-:2222 \
  -device virtio-net-pci,netdev=net,romfile=

etcd=http://127.0.0.2:2379
start tools/etcd --data-dir etcd --listen-client-urls $etcd --advertise-client-urls $etcd \
  --listen-peer-urls http://127.0.0.2:2380 --unsafe-no-fsync

start tools/kube-apiserver --etcd-servers $etcd --bind-address 127.0.0.1 --advertise-address 10.0.2.2 \
  --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/24 \
  --tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file tokens --authorization-mode Node,RBAC \
  --service-account-issuer https://cordon.test --service-account-key-file tls.key --service-account-signing-key-file tls.key \
  --kubelet-client-certificate tls.crt --kubelet-client-key tls.key --kubelet-certificate-authority tls.crt \
  --kubelet-preferred-address-types InternalIP --profiling=false \
  --enable-admission-plugins NodeRestriction,PodSecurity --disable-admission-plugins TaintNodesByCondition
await tools/kubectl get --raw /readyz

# There is no node lifecycle controller, and so no taint by condition: a busy machine must not cost the node its pods.
controllers=serviceaccount,root-ca-cert-publisher,namespace,garbagecollector,podgc,job,ttl-after-finished,resourcequota,disruption
controllers+=,persistentvolume-binder,pv-protection,pvc-protection,ephemeral-volume,clusterrole-aggregation
client=(--kubeconfig kubeconfig --leader-elect=false --secure-port 0)
start tools/kube-controller-manager "${client[@]}" --controllers "$controllers" --root-ca-file tls.crt
start tools/kube-scheduler "${client[@]}"

await grep -q '^images imported' "$logs/console.log"
await tools/kubectl wait --for condition=Ready node/node --timeout 10s
await tools/kubectl get serviceaccount default
touch ready
wait -n "${parts[@]}"
