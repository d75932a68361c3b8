#!/usr/bin/env bash
# completions.sh SHARE COMMAND...: writes the completions of the cordon that
# COMMAND runs to the places under SHARE where each shell looks.
set -euo pipefail
share=$1
shift
mkdir -p "$share/bash-completion/completions" "$share/zsh/site-functions" "$share/fish/vendor_completions.d"
"$@" completion bash >"$share/bash-completion/completions/cordon"
"$@" completion zsh >"$share/zsh/site-functions/_cordon"
"$@" completion fish >"$share/fish/vendor_completions.d/cordon.fish"
