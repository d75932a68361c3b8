#!/usr/bin/env bash
# Installs the tools of the everyday tasks that Debian lacks, from conda-forge and npm, under one folder.
# Name that folder in CORDON_TEST_TOOLS. Every user must be able to read it.
#
#   everyday-tools.sh DIR [--heavy]
set -euo pipefail
dir=${1:?usage: everyday-tools.sh DIR [--heavy]}
mkdir -p "$dir/bin"
dir=$(cd "$dir" && pwd)

# conda NAME PACKAGE... makes a prefix. Only the programs that are linked into bin come onto the tasks' PATH.
conda() {
  [[ -d $dir/$1/conda-meta ]] || micromamba create -q -y -p "$dir/$1" --override-channels -c conda-forge "${@:2}"
}

# node NAME PACKAGE PROGRAM installs one version of a package manager as NAME.
node() {
  local program=$dir/$1/node_modules/.bin/$3
  [[ -x $program ]] || npm install --silent --no-audit --no-fund --prefix "$dir/$1" "$2"
  ln -sf "$program" "$dir/bin/$1"
}

conda git git
conda python uv poetry
conda js bun deno
conda clients httpx nodejs
ln -sf "$dir"/python/bin/{uv,uvx,poetry} "$dir"/js/bin/{bun,deno} "$dir/bin"
node pnpm pnpm@12.30.1 pnpm
node yarn @yarnpkg/cli-dist@4.19.0 yarn
node yarn1 yarn@1 yarn
node husky husky@9 husky
node corepack corepack@0.34 corepack

if [[ ${2-} == --heavy ]]; then
  conda jvm gradle maven openjdk=17
  conda dotnet dotnet-sdk
  conda extra sccache golangci-lint
  ln -sf "$dir"/jvm/bin/gradle "$dir"/dotnet/lib/dotnet/dotnet "$dir"/extra/bin/{sccache,golangci-lint} "$dir/bin"
  node pnpm10 pnpm@10 pnpm
  node playwright playwright-core playwright-core
fi
