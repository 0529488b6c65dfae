kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization:
  mode: AlwaysAllow
cgroupsPerQOS: false
enforceNodeAllocatable: []
crashLoopBackOff:
  maxContainerRestartPeriod: 2s
evictionHard:
  memory.available: 50Mi
failSwapOn: false
featureGates:
  KubeletCrashLoopBackOffMax: true
  KubeletInUserNamespace: true
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
maxPods: 250
oomScoreAdj: 0
resolvConf: ""
syncFrequency: 10s
volumePluginDir: /var/lib/kubelet/volume-plugins
