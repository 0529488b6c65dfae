// Package simulation measures Berth at sizes that one machine cannot run for real. "make simulate" runs its
// benchmarks, which are built with the tag bench, and "-args -help" lists their flags. The ordinary tests run each
// at a tiny size.
//
// The coordinator, gRPC with mutual TLS and the journals are always real, and the kernel and the kubelet are always
// simulated. The rest depends on the benchmark:
//
//   - Cluster and Soak have a real etcd, API server and scheduler, and whole agents with real gossip.
//   - Scale and Overload have a stand-in for the API server, which serves every GameServer and pod and takes the
//     coordinator's writes. Their agents are parked: they answer and report, but run no timers or audits, and their
//     gossip only answers the coordinator's.
//   - Gossip has only the real gossip, of every node and one coordinator.
//
// All traffic is on loopback. As root, the package runs in a network namespace of its own.
package simulation
