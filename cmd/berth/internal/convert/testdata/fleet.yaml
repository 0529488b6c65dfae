# The autoscaler comes first, and an unrelated object stands between.
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata: {name: arena}
spec:
  fleetName: arena
  policy:
    type: Buffer
    buffer: {bufferSize: 20%, minReplicas: 2, maxReplicas: 50}
  sync: {type: FixedInterval, fixedInterval: {seconds: 10}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: maps}
data: {rotation: dust}
---
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
  labels: &labels
    team: blue
spec:
  replicas: 4
  scheduling: Distributed
  strategy:
    rollingUpdate: {maxSurge: 2}
  allocationOverflow:
    labels: {old: "true"}
  priorities:
    - {type: Counter, key: rooms}
  template:
    metadata:
      labels:
        <<: *labels
        version: 1.10
      annotations: {motd: "Grüße aus Köln"}
    spec:
      container: game
      ports:
        - {name: game, containerPort: 7654}
        - {name: Query_Port, portPolicy: Passthrough, protocol: TCPUDP, range: query}
        - {name: admin, portPolicy: Static, containerPort: 80, hostPort: 8080, protocol: TCP, container: panel}
        - {portPolicy: None, containerPort: 9000}
      health: {periodSeconds: 10, disabled: no}
      sdkServer: {grpcPort: 9357, httpPort: 9000}
      eviction: {safe: Always}
      counters:
        rooms: {count: 1}
        halls: {limit: 3}
      lists:
        players: {capacity: 8, values: [ann]}
      template:
        metadata:
          labels: {team: red, tier: game}
        spec:
          serviceAccountName: agones-sdk
          containers:
            - name: game
              image: localhost/arena:1
              imagePullPolcy: Always
              env:
                - {name: TICK, value: 60}
                - {name: CHEATS, value: off}
              resources:
                limits: {cpu: 0.5, memory: 1Gi}
            - name: panel
              image: localhost/panel:1
              readinessProbe:
                httpGet: {port: 80}
          volumes:
            - {name: scratch, emptyDir: {}}
            - {name: typo, emptydir: {}}
            - {name: maps, configMap: {name: maps, defaultMode: 0644}}
