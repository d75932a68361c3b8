#!/usr/bin/env bash
# Cordon puts this ahead of ssh on PATH. It runs the next ssh on PATH through the sandbox's proxy.
real=
set -f
IFS=$'\n'
for found in $(type -aP ssh); do
  if [[ $found -ef $0 ]]; then
    real=
  elif [[ -z $real ]]; then
    real=$found
  fi
done
if [[ -z $real ]]; then
  echo "ssh: command not found" >&2
  exit 127
fi

# A route of the user's own stays. For a jump host, ssh runs its own name again, which leads back here.
case $'\n'$("$real" -G "$@" 2>/dev/null </dev/null) in
*$'\n'proxycommand\ * | *$'\n'proxyjump\ *) exec -a ssh "$real" "$@" ;;
esac
exec -a ssh "$real" -o "ProxyCommand=cordon-connect '%h' %p" -o ProxyUseFdpass=yes "$@"
