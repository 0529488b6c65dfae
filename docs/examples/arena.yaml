# Four servers of the demo game. Berth gives each a host port that is free on its node.
apiVersion: berth.dev/v1alpha1
kind: GameServerSet
metadata:
  name: arena
spec:
  replicas: 4
  ports:
    - name: game
      containerPort: 7654
      protocol: TCPUDP
  gameServerTemplate:
    spec:
      containers:
        - name: game
          image: localhost/berth-demogame:dev
          # A server is Ready, and can be allocated, when its pod is ready.
          readinessProbe:
            tcpSocket: {port: 7654}
            periodSeconds: 2
          resources:
            requests: {cpu: 10m, memory: 16Mi}
