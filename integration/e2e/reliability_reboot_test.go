//go:build e2e && long

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func TestNodeReboots(t *testing.T) {
	e := rig.Exclusive(t)
	node, err := e.Cluster.Node("node-2")
	e.Must(err)
	// The kubelet fails the pods of one set after a reboot, and starts those of the others again.
	always := func(set *v1alpha1.GameServerSet) {
		set.Spec.GameServerTemplate.Spec.RestartPolicy = corev1.RestartPolicyAlways
	}
	e.CreateSet("never", 2, rig.OnNode(node.Name))
	e.CreateSet("always", 1, rig.OnNode(node.Name), always)
	e.CreateSet("slow", 1, rig.OnNode(node.Name), always, func(set *v1alpha1.GameServerSet) {
		set.Spec.GameServerTemplate.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "test/never"}}
	})
	e.CreateSet("spared", 1, rig.OnNode("node-1"))
	servers := e.WaitReady("never", 2)
	e.WaitReady("always", 1)
	e.WaitReady("spared", 1)
	match, restarted, spared := relMatch(e, "never"), relMatch(e, "always"), relMatch(e, "spared")
	starting := e.WaitState("slow-0", v1alpha1.Starting)
	relJoin(e, rig.ServerAddress(spared))

	e.Must(node.Stop(e.Ctx))
	e.Must(node.Start(e.Ctx))
	boot, err := node.Run(e.Ctx, "cat", "/proc/sys/kernel/random/boot_id")
	e.Must(err)
	for _, old := range []*v1alpha1.GameServer{match, &relOthers(servers, match.Name)[0], restarted} {
		relWantMigrated(e, old, " to "+strings.TrimSpace(boot))
	}
	gs := e.WaitServer(starting.Name, "starting in a new run", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.State == v1alpha1.Starting && gs.Status.Run != starting.Status.Run
	})
	e.Play("udp", rig.ServerAddress(gs), "hello")
	if warnings := e.Kubectl("get", "events", "-o", "name", "--field-selector", "type=Warning,involvedObject.kind=GameServer,involvedObject.name="+gs.Name); warnings != "" || gs.Status.Failures > 0 {
		t.Errorf("a server that was never Ready has %d failures, and the warnings %q", gs.Status.Failures, warnings)
	}
	e.Must(e.WaitHealthy(e.Ctx))
	e.Must(relUnchanged(e, *spared))
	for _, replica := range e.Replicas() { // the first connection may be to one that lost its power
		e.AllocateWith(e.Allocator(replica).GRPC, e.Request("never"))
	}
}
