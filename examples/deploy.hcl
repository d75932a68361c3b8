# Cordon's deployment file. The policy says what commands may do, and each plugin
# block names the program that does one kind of work for Cordon.
# Run `cordon check` after a change. The reference is docs/deployment.md.

policy {
  mode           = "workspace-write" # the mode is read-only if you omit this
  workspace_root = cwd()             # the workspace, unless a session or --workspace names another

  # Hides keys, logins, browser profiles, shell histories and the workspace's .env files.
  # docs/secrets.md has the list.
  # hide_secrets = true

  # writable = ["~/shared-builds"] # commands can also write here
  # protect  = [".envrc"]          # read-only, although it is inside the workspace
  # hide     = ["**/*.pem"]        # can be neither read nor written
  # readable = [".env.test"]       # can be read, although another rule hides it
  # network  = "none"              # or "proxy", with allow_hosts = ["*.example.com"]

  # limits {             # for each command, together with every process that it starts
  #   memory    = "4GiB"
  #   processes = 2048
  #   cpus      = 2
  # }
}

# Chooses the runner, the program that puts a command in the sandbox. On Linux it takes the
# first of namespace, bwrap and landlock that works. On macOS it takes seatbelt.
plugin "sandbox" "sandbox-local" {
  # config {
  #   runners = ["namespace", "bwrap", "landlock"]
  # }
}

# These run commands and serve the file tools (read, write and edit). Both enforce the policy.
plugin "shell" "bash-sandbox" {}
plugin "fs" "fs-sandbox" {}

# Asks you before a call runs with more access than the policy gives.
plugin "approval" "user-approval" {
  config {
    policy = "ask" # or "never"
  }
}

# A preset sets a mode and an approval policy together: `cordon session set ID --preset NAME`.
plugin "presets" "permission-presets" {}

# Records what each call of a stored session changes in the workspace,
# for `cordon changes` and `cordon undo`.
plugin "snapshot" "snapshot-local" {
  # config {
  #   budget_mib = 2048
  # }
}

# `--profile strict` closes the network and hides the well-known secrets.
profile "strict" {
  policy {
    network      = "none"
    hide_secrets = true
  }
}

# `--profile unconfined` uses no sandbox at all. It is for a machine that is itself disposable.
profile "unconfined" {
  without = ["sandbox", "approval", "presets"]
  policy {
    mode         = "danger-full-access"
    hide_secrets = false
  }
  plugin "shell" "bash-local" {}
  plugin "fs" "fs-local" {}
}
