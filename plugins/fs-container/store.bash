# Replaces a file with stdin, atomically: PATH NEW-SHA256 [OLD-SHA256].
# Without an old sum the file must not exist. It prints "stale" if that is not so.
export LC_ALL=C
path=$1 dir=${1%/*}/
sum() { local line && line=$(sha256sum <"$1") && echo "${line%% *}"; }

# Podman drops output, the reason for a failure included, if input is left unread.
temp=
trap 'cat >/dev/null; rm -f "$temp"' EXIT
mkdir -p "$dir" && temp=$(mktemp "$dir.cordon-XXXXXX") || exit
cat >"$temp" || exit
# Input also ends when the engine's client dies.
if [[ $(sum "$temp") != "$2" ]]; then
	echo "the content did not arrive whole" >&2
	exit 1
fi

mode=$(printf %o $((0666 & ~$(umask))))
if [[ -f $path ]]; then
	if [[ ! -w $path ]]; then
		echo "permission denied" >&2
		exit 1
	fi
	mode=$(stat -c %a "$path") || exit
	chown "$(stat -c %u:%g "$path")" "$temp" 2>/dev/null
fi
chmod "$mode" "$temp" && sync "$temp" || exit

current=
if [[ -f $path && ! -L $path ]]; then
	current=$(sum "$path") || exit
elif [[ -e $path || -L $path ]]; then
	current=other
fi
if [[ $current != "$3" ]]; then
	echo stale
	exit
fi
mv -f "$temp" "$path" || exit
sync "$dir" 2>/dev/null
echo stored
