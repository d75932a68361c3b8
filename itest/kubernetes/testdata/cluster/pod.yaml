apiVersion: v1
kind: Pod
metadata: {name: smoke}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: main
      image: cordon.test/bash:1
      command: [bash, -c, read]
      stdin: true
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      resources: {limits: {memory: 32Mi}}
      volumeMounts: [{name: work, mountPath: /work}, {name: kept, mountPath: /kept}]
  volumes:
    - {name: work, emptyDir: {}}
    - {name: kept, persistentVolumeClaim: {claimName: kept}}
