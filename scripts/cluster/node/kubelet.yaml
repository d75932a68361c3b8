apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
tlsCertFile: /node/tls.crt
tlsPrivateKeyFile: /node/tls.key
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: false}
  x509: {clientCAFile: /node/tls.crt}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
hairpinMode: none
healthzPort: 0
# An image that was removed could not be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}
# A pod that overfills an emptyDir is found this soon.
volumeStatsAggPeriod: 5s
runtimeRequestTimeout: 5m
