# Starts cordon-inside on this connection, after fetching the programs from the host if this build is not here yet.
# The script asks in lines, and the host sends nothing but the answer, so no reader can take bytes that are meant for the next.
# The arguments are Cordon's folder, the pod's UID, the folder in which an image may bring builds, an address outside
# the pod or nothing, and more flags for cordon-inside.

[[ $CORDON_INSTANCE == "$2" ]] || { echo other; exit 1; }

# Both of these store SIZE bytes of gzip from stdin as the program PATH, whole or not at all. One that is there already stays.
with_tools() {
  mkdir -p "${2%/*}" && head -c "$1" | gzip -d >"$2.$$" && chmod 755 "$2.$$" && { ln "$2.$$" "$2" 2>/dev/null || [[ -x $2 ]]; }
  local status=$?
  rm -f "$2.$$"
  return $status
}
with_unpack() { "$loader" "$unpack" "$1" "$2"; }

# Bash cannot hold a NUL, so cordon-unpack comes in pieces that are escaped for printf.
fetch_unpack() {
  local path size piece
  while read -r _ _ _ _ _ path; do
    [[ ${path##*/} != ld-*.so* ]] || loader=$path
  done </proc/$$/maps
  [[ $loader ]] || { echo helpless; return 1; }
  echo escaped
  while read -r size || return; ((size > 0)); do
    IFS= read -r -N "$size" piece && printf %b "$piece" >&3 || return
  done 3>"$unpack"
}

# A subshell, so that the commands get the image's environment as it is. Its PATH may hold folders that they can write to.
fetch() (
  PATH=/usr/bin:/bin:/usr/local/bin LC_ALL=C store=with_tools unpack=$1.unpack.$$ loader=
  if ! type -P mkdir head gzip chmod ln rm >/dev/null; then
    fetch_unpack || exit
    store=with_unpack
  fi
  # The last one shows that the others are there.
  for name in landlock-run ns-run net-run cordon-inside; do
    echo "send $name"
    read -r size && "$store" "$size" "$1/$name" || exit
  done
)

echo "entering $$ $RANDOM" >"$1/activity"
echo "machine $HOSTTYPE"
read -r cordon_build || exit
cordon_programs=$3/$cordon_build
[[ -x $cordon_programs/cordon-inside ]] || cordon_programs=$1/$cordon_build
[[ -x $cordon_programs/cordon-inside ]] || fetch "$cordon_programs" || exit

cordon_outside=$4
if [[ -z $4 && $KUBERNETES_SERVICE_HOST ]]; then
  cordon_outside=[$KUBERNETES_SERVICE_HOST]:$KUBERNETES_SERVICE_PORT
fi
unset CORDON_INSTANCE
echo ready
exec "$cordon_programs/cordon-inside" --state "$1/state" --activity "$1/activity" --outside "$cordon_outside" "${@:5}"
