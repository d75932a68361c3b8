#!/usr/bin/env bash
# install-kubernetes.sh [--remove] PREFIX: installs the Kubernetes plugins that are in bin/, or removes them again.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

remove=false
if [[ ${1-} == --remove ]]; then
  remove=true
  shift
fi
prefix=${1:?usage: install-kubernetes.sh [--remove] PREFIX}
# Make passes PREFIX=~/.local on as it is.
[[ $prefix != \~/* ]] || prefix=$HOME/${prefix#\~/}
libexec=$prefix/libexec/cordon

if $remove; then
  rm -rf "$libexec"/{bash-kubernetes,fs-kubernetes,cordon-kubernetes,cordon-pod}
  rmdir "$libexec" 2>/dev/null || true
  exit
fi

# A rename, so that a Cordon that is running never reads a half-written file.
put() {
  mkdir -p "$(dirname "$libexec/$2")"
  install -m "$1" "bin/$2" "$libexec/$2.new"
  mv -f "$libexec/$2.new" "$libexec/$2"
}
for file in bin/cordon-pod/*/*.gz; do
  put 644 "${file#bin/}"
done
put 755 cordon-kubernetes
ln -sf cordon-kubernetes "$libexec/bash-kubernetes"
ln -sf cordon-kubernetes "$libexec/fs-kubernetes"
echo "Installed bash-kubernetes and fs-kubernetes in $libexec."
