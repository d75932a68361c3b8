version: 2
project_name: cordon

before:
  hooks:
    - bash scripts/completions.sh .cache/share go run -trimpath ./host/cmd/cordon
    - bash scripts/link-plugins.sh .cache/links ../../bin/cordon
    - env POD_ONLY=1 bash scripts/build-kubernetes.sh .cache/kubernetes -trimpath

# The archive is laid out as a prefix: cordon finds its plugins in ../libexec/cordon.
builds:
  - &program
    id: cordon
    main: ./host/bundle
    binary: bin/cordon
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/cordon/cordon/internal/version.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - {<<: *program, id: landlock-run, main: ./native/landlock-run, binary: libexec/cordon/landlock-run}
  - {<<: *program, id: ns-run, main: ./native/ns-run, binary: libexec/cordon/ns-run}
  - {<<: *program, id: net-run, main: ./native/net-run, binary: libexec/cordon/net-run}
  - {<<: *program, id: cordon-kubernetes, main: ./kubernetes/cordon-kubernetes, binary: libexec/cordon/cordon-kubernetes}

archives:
  - id: cordon
    ids: &standard [cordon, landlock-run, ns-run, net-run]
    formats: [tar.gz]
    wrap_in_directory: true
    files:
      - {src: .cache/links/*, dst: libexec/cordon}
      - {src: .cache/share, dst: share}
      - {src: LICENSE, dst: share/doc/cordon/LICENSE}
      - {src: README.md, dst: share/doc/cordon/README.md}
      - {src: CONTRIBUTING.md, dst: share/doc/cordon/CONTRIBUTING.md}
      - {src: SECURITY.md, dst: share/doc/cordon/SECURITY.md}
      - {src: docs/*.md, dst: share/doc/cordon/docs}
      - {src: examples/*.hcl, dst: share/doc/cordon/examples}
      - {src: "examples/runner-plugin/*.{go,mod,sum}", dst: share/doc/cordon/examples/runner-plugin}
      - {src: "examples/node-approval/{README.md,package.json,plugin.js}", dst: share/doc/cordon/examples/node-approval}
      - {src: "sdk/proto/cordon/v1/*.proto", dst: share/doc/cordon/sdk/proto/cordon/v1}
      - {src: "host/example_test.go", dst: share/doc/cordon/host/example_test.go}
  # To be unpacked over the same prefix.
  - id: cordon-kubernetes
    ids: [cordon-kubernetes]
    name_template: "cordon-kubernetes_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    wrap_in_directory: true
    files:
      - {src: .cache/kubernetes/*-kubernetes, dst: libexec/cordon}
      - {src: .cache/kubernetes/cordon-pod, dst: libexec/cordon/cordon-pod}
      - {src: LICENSE, dst: share/doc/cordon-kubernetes/LICENSE}
      - {src: examples/kubernetes/*, dst: share/doc/cordon-kubernetes/examples}

nfpms:
  - id: cordon
    ids: *standard
    formats: [deb]
    description: Runs a coding agent's commands and file edits in a kernel-enforced sandbox
    homepage: https://github.com/cordon/cordon
    maintainer: The Cordon project
    license: Apache-2.0
    section: devel
    bindir: /usr
    recommends: [bubblewrap]
    contents:
      - {type: symlink, src: ../../bin/cordon, dst: /usr/libexec/cordon/cordon-plugins}
      - {type: symlink, src: cordon-plugins, dst: /usr/libexec/cordon/bash-container}
      - {type: symlink, src: cordon-plugins, dst: /usr/libexec/cordon/bash-local}
      - {type: symlink, src: cordon-plugins, dst: /usr/libexec/cordon/bash-sandbox}
      - {type: symlink, src: cordon-plugins, dst: /usr/libexec/cordon/fs-container}
      - {type: symlink, src: cordon-plugins, dst: /usr/libexec/cordon/fs-local}
      - {type: symlink, src: cordon-plugins, dst: /usr/libexec/cordon/fs-sandbox}
      - {type: symlink, src: cordon-plugins, dst: /usr/libexec/cordon/permission-presets}
      - {type: symlink, src: cordon-plugins, dst: /usr/libexec/cordon/sandbox-local}
      - {type: symlink, src: cordon-plugins, dst: /usr/libexec/cordon/snapshot-local}
      - {type: symlink, src: cordon-plugins, dst: /usr/libexec/cordon/user-approval}
      - {src: .cache/share/bash-completion/completions/cordon, dst: /usr/share/bash-completion/completions/cordon}
      - {src: .cache/share/zsh/site-functions/_cordon, dst: /usr/share/zsh/vendor-completions/_cordon}
      - {src: .cache/share/fish/vendor_completions.d/cordon.fish, dst: /usr/share/fish/vendor_completions.d/cordon.fish}
      - {src: LICENSE, dst: /usr/share/doc/cordon/copyright}
      - {src: README.md, dst: /usr/share/doc/cordon/README.md}
      - {src: CONTRIBUTING.md, dst: /usr/share/doc/cordon/CONTRIBUTING.md}
      - {src: SECURITY.md, dst: /usr/share/doc/cordon/SECURITY.md}
      - {src: docs/*.md, dst: /usr/share/doc/cordon/docs}
      - {src: examples/*.hcl, dst: /usr/share/doc/cordon/examples}
      - {src: "examples/runner-plugin/*.{go,mod,sum}", dst: /usr/share/doc/cordon/examples/runner-plugin}
      - {src: "examples/node-approval/{README.md,package.json,plugin.js}", dst: /usr/share/doc/cordon/examples/node-approval}
      - {src: "sdk/proto/cordon/v1/*.proto", dst: /usr/share/doc/cordon/sdk/proto/cordon/v1}
      - {src: "host/example_test.go", dst: /usr/share/doc/cordon/host/example_test.go}
  - id: cordon-kubernetes
    ids: [cordon-kubernetes]
    package_name: cordon-kubernetes
    formats: [deb]
    description: Cordon's plugins that give each session a Kubernetes pod
    homepage: https://github.com/cordon/cordon
    maintainer: The Cordon project
    license: Apache-2.0
    section: devel
    bindir: /usr
    dependencies: [cordon]
    contents:
      - {type: symlink, src: cordon-kubernetes, dst: /usr/libexec/cordon/bash-kubernetes}
      - {type: symlink, src: cordon-kubernetes, dst: /usr/libexec/cordon/fs-kubernetes}
      - {type: tree, src: .cache/kubernetes/cordon-pod, dst: /usr/libexec/cordon/cordon-pod}
      - {src: LICENSE, dst: /usr/share/doc/cordon-kubernetes/copyright}
      - {src: examples/kubernetes/*, dst: /usr/share/doc/cordon-kubernetes/examples}

checksum:
  name_template: checksums.txt

release:
  draft: true
