#!/usr/bin/env bash
# Boots Debian 12's Linux 6.1 and systemd under QEMU's software emulation, and runs the tests of itest/limits inside,
# so that no cgroup is made on this machine. An argument is a pattern for -run.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/guest.sh
source scripts/guest.sh

need "qemu-system-x86, bubblewrap, e2fsprogs, systemd, dbus, nodejs and default-jre-headless" \
  qemu-system-x86_64 bwrap mke2fs /lib/systemd/systemd dbus-daemon node java
own_kernel

for program in bash bwrap cat dbus-daemon dd env head node rm setsid sleep systemd-run touch true unshare; do
  borrow $program bin
done
ln -s bash "$root/bin/sh"
mkdir -p "$root/usr/bin"
ln -s /bin/env "$root/usr/bin/"
borrow /lib/systemd/systemd lib/systemd
# Later releases start every service through this.
[[ ! -e /lib/systemd/systemd-executor ]] || borrow /lib/systemd/systemd-executor lib/systemd

# Of Go and Java the guest needs only what starts them, and Go's compiler.
mkdir -p "$root"/opt/{go,java}
(cd "$(go env GOROOT)" && cp -L --parents VERSION go.env bin/go pkg/tool/linux_amd64/compile "$root/opt/go")
java=$(dirname "$(realpath "$(type -P java)")")/..
(cd "$java" && cp -L --parents bin/java lib/{jvm.cfg,modules,lib{java,jimage,jli,net,nio}.so} lib/server/{libjvm.so,*.jsa} "$root/opt/java")
borrow_libraries "$java"/lib/{libjli.so,server/libjvm.so}

mkdir -p "$root"/{etc/systemd/{system,user},run}
cp itest/limits/testdata/units/* "$root/etc/systemd/system/"
for target in system/{sysinit,basic} user/{basic,default}; do
  echo '[Unit]' >"$root/etc/systemd/$target.target"
done
cp --parents /usr/share/dbus-1/{system.conf,system.d/org.freedesktop.systemd1.conf} "$root"
cp -L /etc/os-release "$root/etc/"
printf '%032x\n' 1 >"$root/etc/machine-id"
printf '%s:x:%d:%d::/:/bin/bash\n' root 0 0 messagebus 100 100 user 1000 1000 >"$root/etc/passwd"
printf '%s:x:%d:\n' root 0 messagebus 100 user 1000 >"$root/etc/group"

cp -P bin/* "$root/cordon/"
go test -c -tags limits -o "$root/tests/limits" ./itest/limits
go build -o "$root/fixtures/" ./itest/limits/testdata/{mount-cgroups,spawn-in,storm}
GOARCH=386 go build -o "$root/fixtures/spawn-in-32" ./itest/limits/testdata/spawn-in
printf '/tests/limits -test.v -test.run=%q && echo "guest passed"\n' "${1-}" >"$root/tests/run.sh"
pack_disk limits

boot limits qemu-system-x86_64 "$kernel" \
  "console=ttyS0 root=/dev/nvme0n1 rw rootwait init=/lib/systemd/systemd systemd.unit=tests.service loglevel=1" \
  -drive "file=$work/limits.img,format=raw,if=none,id=disk,cache=unsafe" -device nvme,drive=disk,serial=disk
tests=()
(($#)) || mapfile -t tests < <(grep -oh '^func Test[[:alnum:]]*(t ' itest/limits/*_test.go | grep -o 'Test[[:alnum:]]*')
passed limits "${tests[@]}" || fail "the guest failed"
