# shellcheck shell=bash
# The first process of the node. The node ends when containerd or the kubelet does.
(($$ == 1)) || exit 1
set -e
export PATH=/bin

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /run
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared /
ln -s /proc/self/fd /dev/fd
hostname node

# Collecting garbage is slow under emulation, and memory is plentiful.
export GOGC=400
containerd --config /node/containerd.toml >/var/log/containerd.log 2>&1 &
containerd=$!

modprobe -a virtio_pci virtio_net
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
ip route add default via 10.0.2.2

(
  # With br_netfilter, firewall rules see the traffic between pods too.
  modprobe -a overlay veth br_netfilter
  echo 1 >/proc/sys/net/ipv4/ip_forward
  nft -f /node/firewall.nft
  GOGC='' nc -ll -p 2222 -e bash /node/command.sh &
  until [[ -S /run/containerd/containerd.sock ]]; do sleep 0.2; done
  ctr --namespace k8s.io images import /node/images.tar
  echo "images imported after $(cut -d ' ' -f 1 /proc/uptime) s"
) || kill $containerd &

kubelet --config /node/kubelet.yaml --kubeconfig /node/kubeconfig --node-ip 10.0.2.15 >/var/log/kubelet.log 2>&1 &
wait -n $containerd $! || true
tail -n 6 /var/log/*.log
sleep 1
reboot -f
