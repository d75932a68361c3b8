# All that Cordon's account needs, in the namespace of the sessions' pods. docs/kubernetes.md shows how to bind it.
# Whoever has it can run any pod there, and enter every pod there, so keep nothing else in that namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cordon
rules:
  # Each session's pod belongs to a Job, which the cluster removes once the pod has ended.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # An exec over a WebSocket starts with a GET.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get]
  # Only an event says why a pod was refused, as by a quota.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  # Not needed with network = "allow".
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, delete]
