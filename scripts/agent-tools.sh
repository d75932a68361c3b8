#!/usr/bin/env bash
# Installs the agents that `make test-agents` runs, at pinned versions, and the Node.js that they need, under one folder.
# Name that folder in CORDON_TEST_AGENTS. Every user must be able to read it.
#
#   agent-tools.sh DIR
set -euo pipefail
dir=${1:?usage: agent-tools.sh DIR}
mkdir -p "$dir"
dir=$(cd "$dir" && pwd)

agents=(
  @anthropic-ai/claude-code@2.1.358
  @openai/codex@0.177.3
  @google/gemini-cli@0.72.0
  opencode-ai@1.19.5
  @agentclientprotocol/claude-agent-acp@0.101
)

[[ -d $dir/conda-meta ]] || { rmdir "$dir" && micromamba create -q -y -p "$dir" --override-channels -c conda-forge nodejs=24 ripgrep; }
[[ $(cat "$dir/agents" 2>/dev/null) != "${agents[*]}" ]] || exit 0
PATH=$dir/bin:$PATH npm install --global --prefix "$dir" --silent --no-audit --no-fund "${agents[@]}"
echo "${agents[*]}" >"$dir/agents"
