# Runs each session's commands and file tools in a Kubernetes pod of its own:
#
#   cordon --config ~/.config/cordon/kubernetes.hcl run -- 'cat /etc/os-release'
#
# The account needs the Role in role.yaml. docs/kubernetes.md has the details.

policy {
  mode           = "workspace-write"
  workspace_root = "/workspace" # in the pod; it need not exist here
  network        = "none"       # also a NetworkPolicy

  # The pod's resources, which all of a session's commands share.
  limits {
    memory = "1GiB"
    cpus   = 1
  }
}

plugin "shell" "bash-kubernetes" {
  config {
    namespace = env("CORDON_NAMESPACE", "agents")
    image     = env("CORDON_IMAGE", "buildpack-deps:bookworm") # or pod_template = "pod.yaml"
    idle      = "1h"                                           # then the pod is deleted, with its files
  }
}

# Both must name the same cluster and namespace, or the deployment fails to load.
plugin "fs" "fs-kubernetes" {
  config {
    namespace = env("CORDON_NAMESPACE", "agents")
  }
}

# Approvals, like the log, stay on this machine.
plugin "approval" "user-approval" {}
plugin "presets" "permission-presets" {}
