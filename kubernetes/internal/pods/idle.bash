# The pod's first process. It ends the pod once the activity file has stopped changing, whether or not the host is alive.
# Its limits are in seconds: for a pod that nobody has entered, for one that is being entered, and for one in use.
file=$1 unused=$2 entering=$3 idle=$4

# Not 0, so that a command's stray signal only restarts the container, and the files stay.
trap 'exit 143' TERM
# Reading a pipe that nobody writes to is the only way to sleep with builtins.
exec 3<> <(:) || exit 1

# A command's signal can cut a sleep short, and the clock can jump. So the sleeps and the clock must both reach the limit.
tick=$((idle < 100 ? 1 : 10)) quiet=0 since=$SECONDS last=
while :; do
  read -r -t "$tick" -u 3 _
  now='' limit=$unused
  if [[ -e $file ]]; then
    read -r now <"$file"
    limit=$idle
    [[ $now != entering* ]] || limit=$((entering > idle ? entering : idle))
  fi
  if [[ $now != "$last" ]]; then
    quiet=0 since=$SECONDS last=$now
  elif (((quiet += tick) >= limit && SECONDS - since >= limit)); then
    exit 0
  fi
done
