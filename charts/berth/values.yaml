ports:
  # Named ranges of host ports for game servers, as "FIRST-LAST". Set a name to null to remove it.
  ranges:
    # The range of a port that names none.
    default: "7000-8000"
  # How long a released port rests, so that a late packet cannot reach the next game.
  quarantine: 30s
  # The API server's --service-node-port-range. No game range may overlap it.
  nodePortRange: "30000-32767"

migration:
  # How long a node must show another address in place of its old one before its servers are replaced.
  confirmAfter: 30s

drain:
  # Taint keys that close a node to new servers, as a cordon does.
  taints:
    - ToBeDeletedByClusterAutoscaler
    - karpenter.sh/disrupted
    - karpenter.sh/disruption
    - aws-node-termination-handler/spot-itn
    - aws-node-termination-handler/asg-lifecycle-termination
    - aws-node-termination-handler/scheduled-maintenance
    - cloud.google.com/impending-node-termination
  # Those of them whose author waits for a match. Under any other, the machine may go at once, so nothing more is handed out.
  patientTaints: [ToBeDeletedByClusterAutoscaler, karpenter.sh/disrupted, karpenter.sh/disruption]
  # How long a closed node's idle servers may go on serving, while their replacements start. Allow for a new node's boot.
  handover: 5m
  # No server is handed out within this time of a drain's deadline. Set it to your longest match.
  deadlineMargin: 30m
  # Keep a PodDisruptionBudget for the servers in use. Without it the eviction webhook still guards them.
  budgets: true

packing:
  # Move idle servers off the nodes that the cluster can do without, so that a node autoscaler removes those.
  emptyNodes: true

# The sidecar of a game with an Agones SDK. It runs the agent's image.
relay:
  # Its requests and limits. Empty follows the game's QoS class, and the namespace's LimitRanges.
  resources: {}
  # A pull Secret in Berth's namespace, which Berth COPIES to every namespace with such a game. It should pull only the agent's image.
  # Without it, game pods name imagePullSecrets, and you keep those Secrets in their namespaces.
  pullSecret: ""

agent:
  # The agent's image, which also holds the SDK relay.
  image:
    # Its name, with your registry in front.
    repository: localhost/berth-agent
    # Its tag.
    tag: dev
    # Always, IfNotPresent or Never.
    pullPolicy: IfNotPresent
  # The kinds of Node address to give to players, best first.
  addressTypes: [ExternalDNS, ExternalIP, InternalDNS, InternalIP]
  # IPv4 or IPv6 to prefer that family within a type. Empty follows the order of the Node.
  addressFamily: ""
  # The host directory for the journal and the relay's socket. It must be emptied by a reboot.
  stateDir: /run/berth
  # The kubelet's --root-dir.
  kubeletDir: /var/lib/kubelet
  # The node's cgroups, which the agent reads to see a game exit at once. With "" it waits for the kubelet.
  cgroupDir: /sys/fs/cgroup
  # The container runtime's socket on the host, for exec probes. It gives the agent control of the node.
  runtimeSocket: ""
  # The ports that the agent takes on each node.
  ports:
    # Gossip, on UDP and TCP.
    gossip: 9370
    # gRPC from the coordinators.
    rpc: 9371
    # /metrics, /healthz and /readyz.
    metrics: 9372
    # The debug pages, on loopback only.
    debug: 9373
  # How many nodes may be without an agent during an upgrade: a number or a percentage.
  maxUnavailable: 1
  # How long a new agent must be ready before the upgrade moves on.
  minReadySeconds: 5
  # The container's requests and limits. The limit lets an agent start with the most idempotency keys that a node may hold.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 1Gi}
  # Your own PriorityClass. Empty uses the chart's.
  priorityClassName: ""
  # The nodes that get an agent. Only they can run game servers.
  nodeSelector:
    kubernetes.io/os: linux
  # The pod's affinity. Berth adds to it that Fargate and virtual nodes get no agent.
  affinity: {}
  # The SELinux context of the agent and its volume driver, which must reach the kubelet's files. Nodes without SELinux ignore it.
  seLinuxOptions: {type: spc_t}
  # Every taint by default: an agent must stay on a draining node until its matches end.
  tolerations:
    - operator: Exists
  # More labels for the pods.
  podLabels: {}
  # Annotations for the pods.
  podAnnotations: {}

# The driver through which games reach their agent. It runs the agent's image, on the agent's nodes.
volumes:
  # The container's requests and limits. It requests nothing, so that it finds room on a node that is full of games.
  resources:
    requests: {cpu: "0", memory: "0"}
    limits: {memory: 64Mi}

coordinator:
  # The coordinator's image.
  image:
    # Its name, with your registry in front.
    repository: localhost/berth-coordinator
    # Its tag.
    tag: dev
    # Always, IfNotPresent or Never.
    pullPolicy: IfNotPresent
  # Every replica allocates, and one of them runs the controllers.
  replicas: 2
  # The most unpinned pods that may wait for a node.
  maxPendingPods: 10
  # The most allocation requests that a replica serves at once. It refuses more.
  maxInFlight: 1024
  # How many callers of one namespace may wait for a server on each replica. All namespaces together may have a quarter more.
  maxWaiting: 10000
  # How long a stopping replica goes on serving while its Services forget it. Keep it well under 30s.
  shutdownDelay: 3s
  # The container's requests and limits. Memory grows with the number of nodes and pods.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 2Gi}
  # Your own PriorityClass. Empty uses the chart's.
  priorityClassName: ""
  # The nodes that may run a coordinator.
  nodeSelector:
    kubernetes.io/os: linux
  # The pod's affinity. Empty prefers a different node for each replica.
  affinity: {}
  # The pod's tolerations.
  tolerations: []
  # More labels for the pods.
  podLabels: {}
  # Annotations for the pods.
  podAnnotations: {}

allocator:
  # The Service berth-allocator.
  service:
    # ClusterIP, NodePort or LoadBalancer. A load balancer must pass TLS through.
    type: ClusterIP
    # A fixed node port. 0 lets Kubernetes choose.
    nodePort: 0
    # The CIDRs that may reach a LoadBalancer. Empty allows all.
    loadBalancerSourceRanges: []
    # Annotations, such as a cloud's load balancer settings.
    annotations: {}
  # More DNS names and IP addresses for the certificate that Berth issues to the allocator.
  hosts: []
  # Your own Secret with the allocator's tls.crt and tls.key.
  tlsSecret: ""
  # Your own Secret with the ca.crt that signs matchmakers' certificates.
  clientCASecret: ""
  # The serial numbers of matchmakers' and peers' certificates to refuse, in hexadecimal and in quotes.
  revoked: []
  # The allocator without TLS, for a service mesh, as the Service berth-allocator-plain.
  plain:
    # Serve it. Whoever reaches a coordinator's port 8480 can then allocate in every namespace.
    enabled: false
    # ClusterIP, NodePort or LoadBalancer. allocator.service has no effect on this Service.
    type: ClusterIP
    # The CIDRs that may reach a LoadBalancer. Empty allows all.
    loadBalancerSourceRanges: []
    # Annotations for the Service.
    annotations: {}

keys:
  # The age at which the keys between agents and coordinators are replaced. At most 8760h.
  rotateAfter: 2160h
  # The wait between the stages of a rotation. It must exceed the time that kubelets take to refresh a Secret.
  settle: 10m
  # Your own keys between agents and coordinators. Set both or neither.
  meshSecrets:
    # The Secret that agents mount.
    agent: ""
    # The Secret that coordinators read.
    coordinator: ""

# The record that each match leaves. The store runs the coordinator's image, where coordinators may run.
records:
  # Keep them.
  enabled: true
  # How long after its end a match is kept.
  maxAge: 168h
  # How much room the store may take. Past it, the oldest go.
  maxSize: 2Gi
  # How much of each node's disk its own records may take. They wait there while the store is away, and fill a new one.
  nodeSize: 128Mi
  # The host directory for those, and for the store's SQLite file unless one of the next two values is set.
  hostDir: /var/lib/berth
  # Keep that file in a volume of this StorageClass, so that it outlives its node.
  storageClass: ""
  # The size of that volume. Keep it well above maxSize.
  claimSize: 4Gi
  # PostgreSQL in place of SQLite.
  postgres:
    # Your own Secret, whose key "url" is like postgres://USER:PASSWORD@HOST:5432/DATABASE?sslmode=require.
    secret: ""
  # Where the kubelet keeps pods' logs. With "" the agent gets no access to them, and records have none.
  podLogsDir: /var/log/pods
  # Keys of annotations that never reach a record. A * at the end stands for any text.
  omitAnnotations: []
  # CloudEvents for each match's start and end.
  webhook:
    # Where to POST them.
    url: ""
    # Your own Secret, whose key "secret" signs them. Its key "ca.crt" can hold a CA for the URL.
    secret: ""
    # How many may wait. Past it, the oldest are dropped.
    maxQueued: 100000
  # The store's requests and limits.
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 512Mi}

# The service against which players measure their latency to this cluster. It runs the coordinator's image.
ping:
  # Run it. By default it gets two load balancers, which are open to anyone.
  enabled: false
  # The number of pods.
  replicas: 2
  # The HTTP reply, as the Service berth-ping-http.
  http:
    # The body of every reply, such as the region's name. At most 1024 bytes.
    response: ok
    # Create the Service.
    expose: true
    # Its port.
    port: 80
    # ClusterIP, NodePort or LoadBalancer.
    serviceType: LoadBalancer
    # Local keeps the player's address, and saves a hop between nodes. Cluster lets every node answer.
    externalTrafficPolicy: Local
    # A fixed node port. 0 lets Kubernetes choose.
    nodePort: 0
    # The implementation of a LoadBalancer. Empty uses the cluster's default.
    loadBalancerClass: ""
    # A fixed address for a LoadBalancer, where the cloud takes it from this field.
    loadBalancerIP: ""
    # The CIDRs that may reach a LoadBalancer. Empty allows all.
    loadBalancerSourceRanges: []
    # SingleStack, PreferDualStack or RequireDualStack. Empty is SingleStack.
    ipFamilyPolicy: ""
    # IPv4, IPv6 or both. Empty follows the cluster.
    ipFamilies: []
    # Annotations, such as a cloud's load balancer settings.
    annotations: {}
  # The UDP echo, as the Service berth-ping-udp.
  udp:
    # Packets a second that each pod echoes to one IPv4 address or IPv6 /64.
    rateLimit: 20
    # Packets a second that each pod echoes in all.
    totalRateLimit: 5000
    # The ports of other echo services. Packets from them get no reply, like those from port, nodePort and below 1024.
    ignoreSourcePorts: []
    # Create the Service.
    expose: true
    # Its port.
    port: 50000
    # ClusterIP, NodePort or LoadBalancer.
    serviceType: LoadBalancer
    # Local keeps the player's address, and saves a hop between nodes. Cluster lets every node answer.
    externalTrafficPolicy: Local
    # A fixed node port. 0 lets Kubernetes choose.
    nodePort: 0
    # The implementation of a LoadBalancer. Empty uses the cluster's default.
    loadBalancerClass: ""
    # A fixed address for a LoadBalancer, where the cloud takes it from this field.
    loadBalancerIP: ""
    # The CIDRs that may reach a LoadBalancer. Empty allows all.
    loadBalancerSourceRanges: []
    # SingleStack, PreferDualStack or RequireDualStack. Empty is SingleStack.
    ipFamilyPolicy: ""
    # IPv4, IPv6 or both. Empty follows the cluster.
    ipFamilies: []
    # Annotations, such as a cloud's load balancer settings.
    annotations: {}
  # How long a stopping pod goes on answering while load balancers forget it. At most 60s.
  shutdownDelay: 10s
  # The container's requests and limits. A CPU limit would add its pauses to the players' figures.
  resources:
    requests: {cpu: 50m, memory: 32Mi}
    limits: {memory: 512Mi}
  # Your own PriorityClass. Empty uses the chart's.
  priorityClassName: ""
  # The nodes that may run it.
  nodeSelector:
    kubernetes.io/os: linux
  # The pod's affinity. Empty prefers a different node for each replica.
  affinity: {}
  # The pod's tolerations.
  tolerations: []
  # More labels for the pods.
  podLabels: {}
  # Annotations for the pods.
  podAnnotations: {}

teams:
  # Who may reach the coordinators with the berth command. Each person then gets only what their own Kubernetes rights allow.
  groups: ["system:authenticated"]

dashboard:
  # Where each coordinator serves the dashboard. Beyond loopback it needs passwordSecret.
  address: "127.0.0.1:8080"
  # Your own Secret with the dashboard's password.
  passwordSecret: ""
  # The key in that Secret.
  passwordKey: password

monitoring:
  # A PodMonitor for the agents and coordinators.
  podMonitor:
    # Create it. It needs the Prometheus Operator.
    create: false
    # The labels that your Prometheus selects PodMonitors by.
    labels: {}
    # The time between scrapes, in s or m. The alert rules need 2m or less.
    interval: 30s
  # A PrometheusRule with the alerts in files/alerts.yaml.
  rules:
    # Create it. It needs the Prometheus Operator.
    create: false
    # The labels that your Prometheus selects rules by.
    labels: {}
  # A ConfigMap with the dashboard in files/grafana.json.
  grafana:
    # Create it.
    create: false
    # The labels that Grafana's sidecar finds dashboards by.
    labels: {grafana_dashboard: "1"}

tracing:
  # An OpenTelemetry collector's port for OTLP over gRPC, such as http://otel-collector.monitoring:4317. With it, an allocation
  # joins the trace that its caller has sampled. Coordinators and agents both dial it.
  endpoint: ""

agones:
  # Serve Agones's Kubernetes resources: Fleets, GameServers, FleetAutoscalers and GameServerAllocations.
  # Beside a running Agones, Berth leaves them alone until "berth migrate" has run.
  enabled: false

openshift:
  # Create SecurityContextConstraints for the agents and for game pods: true, false, or auto for a cluster that has that API.
  securityContextConstraints: auto

crds:
  # Install and upgrade the CRDs with the chart. Uninstalling keeps them.
  install: true

priorityClass:
  # Create a PriorityClass for Berth's pods. It never preempts, so it cannot end a match.
  create: true
  # Its value. Keep it above that of your games.
  value: 1000000000

# Secrets for pulling the images, as a list of {name: ...}.
imagePullSecrets: []
# The cluster's DNS domain.
clusterDomain: cluster.local
# debug, info, warn or error.
logLevel: info
