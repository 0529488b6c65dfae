apiVersion: agones.dev/v1
kind: Fleet
metadata: {name: ranked}
spec:
  replicas: 2
  template:
    spec:
      template:
        spec:
          containers: [{name: game, image: "localhost/ranked:1"}]
---
apiVersion: autoscaling.agones.dev/v1
kind: FleetAutoscaler
metadata: {name: ranked}
spec:
  fleetName: ranked
  policy:
    type: Chain
    chain:
      - id: launch day
        type: Schedule
        schedule:
          between: {start: 2030-10-31T00:00:00-07:00, end: "2030-11-01T00:00:00-07:00"}
          policy:
            type: Buffer
            buffer: {bufferSize: 50%, minReplicas: 100, maxReplicas: 2000}
      - id: weekend
        type: Schedule
        schedule:
          activePeriod: {timezone: America/Los_Angeles, startCron: "0 18 * * FRI,SAT", duration: 6h}
          policy:
            type: Buffer
            buffer: {bufferSize: 20, maxReplicas: 400}
      - id: forecast
        type: Webhook
        webhook:
          service: {name: sizer, path: scale, port: 8443}
          caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJOakNCNmFBREFnRUNBaFJESTY2bWFHZEc3SVhxWm5PRFBDb3VyandPcmpBRkJnTXJaWEF3RURFT01Bd0cKQTFVRUF3d0ZjMmw2WlhJd0lCY05Nall4TWpNd01ESTFNalU1V2hnUE1qRXlOakV5TURZd01qVXlOVGxhTUJBeApEakFNQmdOVkJBTU1CWE5wZW1WeU1Db3dCUVlESzJWd0F5RUEyMEJscDROeWFiV2EydjA5QWs0NStnUE9aQmF2CjlkTmlLL2hIVjY1dlBIcWpVekJSTUIwR0ExVWREZ1FXQkJSM0tjVjloSEZHQzFVQzloU2UwSWZTbzRpTGN6QWYKQmdOVkhTTUVHREFXZ0JSM0tjVjloSEZHQzFVQzloU2UwSWZTbzRpTGN6QVBCZ05WSFJNQkFmOEVCVEFEQVFILwpNQVVHQXl0bGNBTkJBQ2twb2RHOXhSOVJvQ2wzWE9vYkkzUWd0T2JHVkVSR1VzUzRPYWt3OVJqd0pBK2NIY1gvCmF1bGgwc2lhTW41MmQrYlU0c3VnTkplQktYVTZqVkFxbUFBPQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
      - id: default
        type: Buffer
        buffer: {bufferSize: 5, minReplicas: 5, maxReplicas: 100}
  sync: {type: FixedInterval, fixedInterval: {seconds: 30}}
