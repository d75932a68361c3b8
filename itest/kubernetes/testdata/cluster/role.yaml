apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: exec}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
