#!/usr/bin/env bash
# Installs the Kubernetes that `make test-kubernetes` runs, at pinned versions, under one folder.
# Name that folder in CORDON_TEST_KUBERNETES, unless it is /opt/cordon-kubernetes.
#
#   kubernetes-tools.sh DIR
set -euo pipefail
dir=${1:?usage: kubernetes-tools.sh DIR}

packages=(kubernetes-{server,node,client}"=1.34.3" "etcd=3.4.16")

missing=0
for package in "${packages[@]}"; do
  compgen -G "$dir/conda-meta/${package/=/-}-*.json" >/dev/null || missing=1
done
((missing)) || exit 0

verb=install
if [[ ! -d $dir/conda-meta ]]; then
  verb=create
  [[ ! -d $dir ]] || rmdir "$dir"
fi
micromamba $verb -q -y -p "$(realpath -m "$dir")" --override-channels -c conda-forge "${packages[@]}"
