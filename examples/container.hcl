# Runs commands and file tools in a container that you start, with the workspace
# at the same path as on the host:
#
#   podman run --detach --init --name cordon --network none \
#     --volume "$PWD:$PWD" IMAGE sleep infinity
#   cordon --config ~/.config/cordon/container.hcl run -- 'cat /etc/os-release'
#
# Keep your copy of this file where the container cannot write to it.
#
# The container is the only boundary. These plugins do not confine: modes, path
# rules and escalation do not apply. The container's own mounts and network
# decide what a command can reach. docs/containers.md has the details.

plugin "shell" "bash-container" {
  config {
    engine    = env("CORDON_ENGINE", "podman") # or "docker"
    container = env("CORDON_CONTAINER", "cordon")
  }
}

# Both plugins must name the same container, or the deployment fails to load.
plugin "fs" "fs-container" {
  config {
    engine    = env("CORDON_ENGINE", "podman")
    container = env("CORDON_CONTAINER", "cordon")
  }
}
