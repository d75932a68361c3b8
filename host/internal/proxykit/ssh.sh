#!/usr/bin/env bash
# Cordon puts this ahead of ssh on PATH, and names it in GIT_SSH. It runs the next ssh on PATH through the sandbox's proxy.
first='' real=''
set -f
IFS=$'\n'
for found in $(type -aP ssh); do
  if [[ $found -ef $0 ]]; then
    real=
  else
    first=${first:-$found} real=${real:-$found}
  fi
done
real=${real:-$first}
if [[ -z $real ]]; then
  echo "ssh: command not found" >&2
  exit 127
fi
# A login shell or an agent's own shell may have set another PATH, and ssh needs this folder on it.
[[ $0 != */* ]] || PATH=${0%/*}:$PATH

# A route of the user's own stays. For a jump host, ssh runs its own name again, which leads back here.
case $'\n'$("$real" -G "$@" 2>/dev/null </dev/null) in
*$'\n'proxycommand\ * | *$'\n'proxyjump\ *) exec -a ssh "$real" "$@" ;;
esac
exec -a ssh "$real" -o "ProxyCommand=cordon-connect '%h' %p" -o ProxyUseFdpass=yes "$@"
