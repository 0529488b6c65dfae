apiVersion: v1
kind: List
metadata: {resourceVersion: ""}
items:
  - apiVersion: agones.dev/v1
    kind: Fleet
    metadata:
      annotations:
        agones.dev/sdk-version: 1.56.0
        kubectl.kubernetes.io/last-applied-configuration: |
          {"kind":"Fleet"}
      creationTimestamp: "2026-01-02T03:04:05Z"
      generation: 3
      name: lobby
      namespace: default
      resourceVersion: "812"
      uid: 0c0ffee0-0000-4000-8000-000000000001
    spec:
      replicas: 3
      scheduling: Packed
      strategy: {type: Recreate}
      template:
        metadata: {creationTimestamp: null}
        spec:
          health: {}
          sdkServer: {}
          lists:
            players: {capacity: 16, values: []}
          ports:
            - {name: default, containerPort: 7654}
          template:
            metadata: {creationTimestamp: null}
            spec:
              containers:
                - {name: game, image: "localhost/lobby:1", resources: {}}
    status: {replicas: 3, readyReplicas: 3}
  - apiVersion: autoscaling.agones.dev/v1
    kind: FleetAutoscaler
    metadata: {name: lobby, namespace: default}
    spec:
      fleetName: lobby
      policy:
        type: List
        list: {key: players, bufferSize: 10, minCapacity: 20, maxCapacity: 100}
  - apiVersion: agones.dev/v1
    kind: GameServer
    metadata:
      name: lobby-x7k2p-4fj9s
      labels: {agones.dev/fleet: lobby, agones.dev/gameserverset: lobby-x7k2p}
  - apiVersion: agones.dev/v1
    kind: GameServer
    metadata:
      generateName: duel-
      labels: {mode: duel}
    spec:
      ports:
        - {name: default, portPolicy: Dynamic, containerPort: 7654, hostPort: 7123}
      players: {initialCapacity: 2}
      template:
        spec:
          containers:
            - {name: game, image: "localhost/duel:1"}
