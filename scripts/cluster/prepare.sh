#!/usr/bin/env bash
# Makes a cluster's keys, and its node's disk, from this machine's programs. scripts/cluster.sh calls it.
#
#   prepare.sh STATE TOOLS
set -euo pipefail
state=$1 tools=$2
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/guest.sh
source scripts/guest.sh
# shellcheck source=scripts/cluster/images.sh
source scripts/cluster/images.sh

[[ $(uname -sm) == "Linux x86_64" ]] || fail "this needs Linux on x86-64: the guest borrows this machine's bash"
need "qemu-system-x86, busybox-static, containernetworking-plugins, e2fsprogs, gcc, git, iproute2, nftables, openssl, procps and runc" \
  qemu-system-x86_64 busybox /usr/lib/cni/bridge mke2fs gcc git ip nft openssl pgrep runc

# fetch FOLDER unpacks Debian's kernel, its modules and containerd. Installing containerd would start it on this machine.
fetch() {
  local kernel into=$work/fetched
  kernel=$(apt-cache depends linux-image-cloud-amd64 2>/dev/null | grep -o 'linux-image-6\.1\.[^ ]*' | head -n 1) ||
    fail "apt offers no Linux 6.1; run apt-get update on Debian 12"
  (cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$kernel" containerd)
  mkdir "$into"
  dpkg-deb --fsys-tarfile "$work"/containerd_*.deb | tar -x -C "$into" ./usr/bin/{containerd,containerd-shim-runc-v2,ctr} &
  dpkg-deb --fsys-tarfile "$work"/linux-image-*.deb | tar -x -C "$into" --wildcards './boot/vmlinuz-*' \
    './lib/modules/*/kernel/'{crypto,lib,fs/overlayfs,drivers/virtio,'drivers/net/'{veth,virtio_net,net_failover}.ko} \
    './lib/modules/*/kernel/net/'{802,llc,core,bridge,netfilter,ipv4/netfilter,ipv6/netfilter}
  wait $!
  busybox depmod -b "$into" "$(basename "$into"/lib/modules/*)"
  mkdir -p "$(dirname "$1")"
  # The second move is atomic, and fails if another run was quicker.
  mv "$into" "$1.$$"
  mv -T "$1.$$" "$1" 2>/dev/null || rm -r "$1.$$"
}

# kubeconfig ADDRESS TOKEN
kubeconfig() {
  cat <<END
apiVersion: v1
kind: Config
clusters: [{name: test, cluster: {server: "https://$1:6443", certificate-authority-data: $(base64 -w 0 "$state/tls.crt")}}]
users: [{name: test, user: {token: "$2"}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
current-context: test
END
}

fetched=.cache/kubernetes-node-1
[[ -d $fetched ]] || fetch $fetched
cp $fetched/boot/vmlinuz-* "$state/vmlinuz"
mkdir "$state/bin"
ln -s "$tools/bin/kubectl" "$state/bin/"
ln -s "$tools/bin" "$state/tools"

# One certificate serves the API server and the kubelet, and is the API server's name to the kubelet.
openssl ecparam -name prime256v1 -genkey -noout -out "$state/tls.key"
openssl req -x509 -key "$state/tls.key" -subj /CN=cordon-test -days 365 -out "$state/tls.crt" \
  -addext subjectAltName=IP:127.0.0.1,IP:10.0.2.2,IP:10.0.2.15
admin=$(openssl rand -hex 16) node=$(openssl rand -hex 16)
(
  umask 077
  printf '%s\n' "$admin,admin,admin,system:masters" "$node,system:node:node,node,system:nodes" >"$state/tokens"
  kubeconfig 127.0.0.1 "$admin" >"$state/kubeconfig"
  touch "$state/node.img"
)

mkdir -p "$root"/{etc/cni/net.d,node,run,sbin,lib,usr/bin,var/log}
cp -r $fetched/lib/modules "$root/lib/"
for program in bash nft runc busybox "$PWD/$fetched"/usr/bin/* "$tools/bin/kubelet"; do
  borrow "$program" bin
done
for program in bridge host-local loopback; do
  borrow /usr/lib/cni/$program opt/cni/bin
done
link_busybox
ln -s /bin/busybox "$root/sbin/modprobe"
ln -s /bin/env "$root/usr/bin/"
cp scripts/cluster/node/* "$state"/tls.{crt,key} "$root/node/"
mv "$root/node/pods.conflist" "$root/etc/cni/net.d/"
kubeconfig 10.0.2.2 "$node" >"$root/node/kubeconfig"
echo 'root:x:0:0::/:/bin/bash' >"$root/etc/passwd"
echo 'root:x:0:' >"$root/etc/group"
echo '127.0.0.1 localhost' >"$root/etc/hosts"
printf '%032x\n' 1 >"$root/etc/machine-id"
touch "$root/etc/resolv.conf"
cp -L /etc/os-release "$root/etc/"
pack_images "$root/node/images.tar"

open_to_all
mke2fs -q -t ext4 -O ^has_journal -E root_owner=0:0 -d "$root" "$state/node.img" 8G >/dev/null
