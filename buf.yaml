version: v2
modules:
  - path: sdk/proto
lint:
  use:
    - STANDARD
breaking:
  use:
    - FILE
