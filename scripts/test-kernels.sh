#!/usr/bin/env bash
# Boots Debian 12's Linux 6.1 under QEMU's software emulation, and runs the tests
# of itest/kernels inside it. Arguments choose among the guests:
#   TestOldKernel         has Landlock ABI 2
#   TestNoLandlock        has none
#   TestNoUserNamespaces  switches user namespaces off
#   TestCaseFolding       has a disk whose folders can ignore case
# KERNEL names an image to use in place of the one that apt downloads.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/guest.sh
source scripts/guest.sh

need "qemu-system-x86, cpio, bubblewrap, busybox-static and e2fsprogs" qemu-system-x86_64 cpio bwrap busybox mke2fs chattr
own_kernel

for program in bash busybox cat chattr chmod ln mkdir mv setsid sleep touch true unshare; do
  borrow $program bin
done
ln -s bash "$root/bin/sh"
# Off the guest's PATH until a test asks for it.
borrow bwrap opt/bwrap
cp -P bin/{cordon,cordon-plugins,sandbox-local,bash-sandbox,fs-sandbox,*-run} "$root/cordon/"
go test -c -tags kernels -o "$root/tests/kernels" ./itest/kernels
pack

# guest TESTS KERNEL-ARGUMENTS [QEMU-ARGUMENT...]
guest() {
  boot "$1" qemu-system-x86_64 "$kernel" "console=ttyS0 $2 -- /tests/kernels -test.v -test.run=^$1" "${@:3}"
}
(($#)) || set -- TestOldKernel TestNoLandlock TestNoUserNamespaces TestCaseFolding
for tests; do
  case $tests in
  TestNoLandlock*) guest "$tests" lsm=yama & ;;
  TestCaseFolding*)
    # The kernel needs no module for an NVMe disk.
    mke2fs -q -t ext4 -O casefold "$work/$tests.img" 64M >/dev/null
    guest "$tests" "" -drive "file=$work/$tests.img,format=raw,if=none,id=disk" -device nvme,drive=disk,serial=disk &
    ;;
  *) guest "$tests" "" & ;;
  esac
done
wait

failed=()
for tests; do
  passed "$tests" "$tests" || failed+=("$tests")
done
((${#failed[@]} == 0)) || fail "${failed[*]} failed"
