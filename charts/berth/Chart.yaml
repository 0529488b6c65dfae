apiVersion: v2
name: berth
description: Dedicated game servers on Kubernetes, with ports and allocations owned by each node
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
keywords: [game-servers, allocation, host-ports]
