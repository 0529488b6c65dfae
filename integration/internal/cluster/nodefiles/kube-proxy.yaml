kind: KubeProxyConfiguration
apiVersion: kubeproxy.config.k8s.io/v1alpha1
clientConnection:
  kubeconfig: {{.Kubeconfig}}
clusterCIDR: 10.61.0.0/16,fd61::/16
conntrack:
  maxPerCore: 0
oomScoreAdj: 0
