apiVersion: game.kruise.io/v1alpha1
kind: GameServerSet
metadata:
  name: world
spec:
  replicas: 3
  serviceName: worlds
  reserveGameServerIds: [1, "5", "10 - 19"]
  scaleStrategy: {scaleDownStrategyType: ReserveIds, maxUnavailable: 50%}
  updateStrategy:
    type: OnDelete
    rollingUpdate:
      partition: 1
      podUpdatePolicy: InPlaceIfPossible
      inPlaceUpdateStrategy: {gracePeriodSeconds: 5}
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
  lifecycle:
    preDelete:
      labelsHandler: {hold: "true"}
  network:
    networkType: Kubernetes-HostPort
    networkConf:
      - name: ContainerPorts
        value: "game:25565, 25565/UDP,SameAsHost/TCPUDP,http"
      - name: ContainerPorts
        value: "ghost:80"
  serviceQualities:
    - name: idle
      containerName: game
      permanent: false
      exec: {command: [/idle]}
      serviceQualityAction:
        - {state: true, opsState: WaitToBeDeleted, deletionPriority: "10", networkDisabled: true}
        - {state: false, opsState: Busy, updatePriority: "{{.Result}}", labels: {busy: "yes"}}
  gameServerTemplate:
    reclaimPolicy: Cascade
    metadata:
      labels: {app: world}
    spec:
      containers:
        - name: game
          image: localhost/world:1
          env:
            - name: NETWORK
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['game.kruise.io/network-status']"}
          volumeMounts:
            - {name: save, mountPath: /save}
    volumeClaimTemplates:
      - apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: save}
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 1Gi}
