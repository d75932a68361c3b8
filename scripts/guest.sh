# shellcheck shell=bash
# Sourced by the scripts that run tests in QEMU guests. They put a guest's files in $root, and their own in $work.

PATH=$PATH:/usr/sbin:/sbin
export CGO_ENABLED=0

fail() {
  echo "$(basename "$0" .sh): $*" >&2
  exit 1
}

# need PACKAGES TOOL...
need() {
  local tool
  for tool in "${@:2}"; do
    command -v "$tool" >/dev/null || fail "$tool is missing; install $1"
  done
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
mkdir -p "$root"/{bin,cordon,dev,mnt,proc,sys,tests,tmp,var/tmp}

# fetch_kernel ARCHITECTURE FILE [APT-OPTION...] unpacks Debian 12's kernel, and installs nothing.
fetch_kernel() {
  local package
  package=$(apt-cache "${@:3}" depends "linux-image-cloud-$1" 2>/dev/null | grep -o 'linux-image-6\.1\.[^ ]*' | head -n 1) ||
    fail "apt offers no Linux 6.1; run apt-get update on Debian 12"
  (cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" "${@:3}" download "$package")
  dpkg-deb --fsys-tarfile "$work"/linux-image-*.deb | tar -x -C "$work" --wildcards './boot/vmlinuz-*'
  mkdir -p "$(dirname "$2")"
  mv "$work"/boot/vmlinuz-* "$2"
}

# own_kernel sets $kernel for a guest that borrows this machine's programs. KERNEL names an image to use in place of Debian's.
own_kernel() {
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "this needs Linux on x86-64: the guest borrows this machine's bash"
  kernel=${KERNEL:-.cache/vmlinuz-6.1}
  [[ -n ${KERNEL-} || -f $kernel ]] || fetch_kernel amd64 "$kernel"
}

# borrow PROGRAM FOLDER copies one of this machine's programs to a folder of the guest, with its libraries.
borrow() {
  local program
  program=$(type -P "$1")
  mkdir -p "$root/$2"
  cp "$program" "$root/$2/"
  borrow_libraries "$program"
}

# borrow_libraries FILE...
borrow_libraries() {
  local library
  for library in $(ldd "$@" 2>/dev/null | grep -o '/[^ ]* (' | tr -d '('); do
    [[ -e $root/$library ]] || cp -L --parents "$library" "$root"
  done
}

open_to_all() {
  chmod -R a+rX "$root"
  chmod 1777 "$root/tmp" "$root/var/tmp"
}

# pack_disk NAME makes $work/NAME.img from $root. A guest reads only what it uses of a disk, and all of an archive.
pack_disk() {
  open_to_all
  mke2fs -q -t ext4 -O ^has_journal -E root_owner=0:0 -d "$root" "$work/$1.img" 1G >/dev/null
}

# pack adds the guest's first process to $root, and makes the archive that the guest boots from.
pack() {
  go build -tags kernels -ldflags='-s -w' -o "$root/init" ./itest/guest
  open_to_all
  (cd "$root" && find . | cpio -o -H newc -R 0:0 --quiet) >"$work/initramfs"
}

# boot NAME QEMU KERNEL KERNEL-ARGUMENTS [QEMU-ARGUMENT...]. The guest has no network device. Its clock counts
# instructions, so that a slow or busy host cannot make a plugin miss its deadline.
boot() {
  # QEMU translates a program anew for each address that it is loaded at, so addresses are not randomized.
  local quick="norandmaps mitigations=off kpti=0 init_on_alloc=0"
  local archive=()
  [[ ! -f $work/initramfs ]] || archive=(-initrd "$work/initramfs")
  timeout 900 "$2" -accel tcg -icount shift=0 -m 1024 -nic none -display none -monitor none -no-reboot \
    -serial "file:$work/$1.log" -kernel "$3" "${archive[@]}" -append "quiet panic=-1 $quick $4" "${@:5}" </dev/null
}

# passed NAME TEST... prints a guest's console, and succeeds if the guest did, left nothing out, and passed a test of each name.
passed() {
  local text=$work/$1.txt test
  tr -d '\r' <"$work/$1.log" | grep -v '^=== ' | tee "$text"
  grep -qx 'guest passed' "$text" || return
  ! grep -q -e '--- SKIP' -e 'no tests to run' "$text" || return
  for test in "${@:2}"; do
    grep -q "^--- PASS: $test" "$text" || {
      echo "$test did not run"
      return 1
    }
  done
}
