# Runs commands and file tools in a container that you start, with the workspace
# at the same path as on the host:
#
#   podman run --detach --init --name cordon --network none \
#     --volume "$PWD:$PWD" IMAGE sleep infinity
#   cordon --config ~/.config/cordon/container.hcl run -- 'cat /etc/os-release'
#
# Use a copy of this file that the container cannot write to.
#
# The container is the only boundary. These plugins do not confine: modes, path
# rules and escalation do not apply, and its mounts and network are what count.
# docs/containers.md has the details.

plugin "shell" "bash-container" {
  config {
    engine    = env("CORDON_ENGINE", "podman") # or "docker"
    container = env("CORDON_CONTAINER", "cordon")
  }
}

# Both must name the same container, or the deployment fails to load.
plugin "fs" "fs-container" {
  config {
    engine    = env("CORDON_ENGINE", "podman")
    container = env("CORDON_CONTAINER", "cordon")
  }
}
