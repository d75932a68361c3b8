# shellcheck shell=bash
# Serves one `cluster.sh guest`: it reads a script that ends in a NUL, and answers with a line for its status, then its output.
IFS= read -r -d '' script || exit
output=$(mktemp)
bash -c "$script" </dev/null >"$output" 2>&1
echo $?
cat "$output"
rm "$output"
