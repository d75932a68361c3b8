# Makes the folders that the pod mounts, so that they belong to its user. The kubelet would make them for root,
# which git distrusts. In an image without mkdir it is left to do so.
PATH=/usr/bin:/bin:/usr/local/bin
type -P mkdir >/dev/null || exit 0
while (($# > 0)); do
  [[ -d $2 ]] || mkdir -m "$1" "$2" || exit
  shift 2
done
