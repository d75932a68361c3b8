# Cordon's deployment file: the policy, and the plugin that provides each seam.
# Run `cordon check` after a change. The reference is docs/deployment.md.

policy {
  mode           = "workspace-write" # read-only if omitted
  workspace_root = cwd()             # for calls whose session has no root of its own

  # Keys, logins, browser profiles, histories and the workspace's .env files: docs/secrets.md.
  # hide_secrets = true

  # writable = ["~/shared-builds"] # more places to write
  # protect  = [".envrc"]          # read-only, although inside the workspace
  # hide     = ["**/*.pem"]        # neither read nor written
  # readable = [".env.test"]       # read, although it would be hidden
  # network  = "none"              # or "proxy", with allow_hosts = ["*.example.com"]

  # limits {             # for each command, with all that it starts
  #   memory    = "4GiB"
  #   processes = 2048
  #   cpus      = 2
  # }
}

# Picks the runner: namespace, then bwrap, then Landlock, on Linux; Seatbelt on macOS.
plugin "sandbox" "sandbox-local" {
  # config {
  #   runners = ["namespace", "bwrap", "landlock"]
  # }
}

# Commands and file tools, both held to the policy.
plugin "shell" "bash-sandbox" {}
plugin "fs" "fs-sandbox" {}

# Asks a person before one call runs with wider permissions.
plugin "approval" "user-approval" {
  config {
    policy = "ask" # or "never"
  }
}

# Names for pairs of a mode and an approval policy: `cordon session set ID --preset NAME`.
plugin "presets" "permission-presets" {}

# Records what each call of a stored session changes in the workspace: `cordon changes`, `cordon undo`.
plugin "snapshot" "snapshot-local" {
  # config {
  #   budget_mib = 2048
  # }
}

# --profile strict: no network, and the well-known secrets out of sight.
profile "strict" {
  policy {
    network      = "none"
    hide_secrets = true
  }
}

# --profile unconfined: no sandbox at all. For a machine that is itself disposable.
profile "unconfined" {
  without = ["sandbox", "approval", "presets"]
  policy {
    mode         = "danger-full-access"
    hide_secrets = false
  }
  plugin "shell" "bash-local" {}
  plugin "fs" "fs-local" {}
}
