version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - nolintlint
    - unconvert
    - wastedassign
  settings:
    errcheck:
      # Text for a person: there is nowhere left to report that printing it failed.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
  exclusions:
    rules:
      # System-call structs have other field types on other platforms.
      - path: _(linux|darwin|unix)(_test)?\.go$
        linters: [unconvert]

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
