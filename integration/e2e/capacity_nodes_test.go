//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

// capacityStartOn starts a set's one server on a node, and then lets the set use node-1 as well.
func capacityStartOn(e *rig.Env, node, set string, mutators ...rig.Mutator) *v1alpha1.GameServer {
	e.T.Helper()
	label := "test.berth.dev/" + set
	e.T.Cleanup(func() { e.Kubectl("label", "nodes", "--selector", label, label+"-") })
	e.Kubectl("label", "--overwrite", "node", node, label+"=true")
	e.CreateSet(set, 1, append(mutators, portsTemplate(func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{label: "true"} }))...)
	gs := &e.WaitReady(set, 1)[0]
	if gs.Status.NodeName != node {
		e.Fatalf("%s is on %s, want %s", gs.Name, gs.Status.NodeName, node)
	}
	e.Kubectl("label", "--overwrite", "node", "node-1", label+"=true")
	return gs
}

// capacityBreakJournal fails every write of a node's agent to a file, as a broken disk would, by a limit on their size.
func capacityBreakJournal(e *rig.Env, node *cluster.Node) (mend func()) {
	e.T.Helper()
	listener, err := node.Run(e.Ctx, "ss", "-Hltnp", "sport = :9373")
	e.Must(err)
	pid := regexp.MustCompile(`pid=(\d+)`).FindStringSubmatch(listener)
	if pid == nil {
		e.Fatalf("no process serves the agent's debug pages: %q", listener)
	}
	limit := func(bytes string) {
		_, err := node.Run(e.Ctx, "prlimit", "--pid", pid[1], "--fsize="+bytes+":")
		e.Must(err)
	}
	mend = sync.OnceFunc(func() { limit("unlimited") })
	e.T.Cleanup(mend)
	limit("0")
	return mend
}

func TestCapacityLeavesASickNode(t *testing.T) {
	o := newOperator(t, rig.Exclusive)
	node := portsNode(o.Env, "node-2")
	// servedElsewhere sends its caller only once there is a stand-in, since one who is refused would start servers too.
	servedElsewhere := func(o operator, set string, lost *v1alpha1.GameServer, why ...reasons.Reason) {
		o.T.Helper()
		setsWaitClass(o.Env, lost.Name, v1alpha1.ClassWithheld, why...)
		o.WaitSet(set, "a stand-in", func(set *v1alpha1.GameServerSet) bool {
			return set.Status.ReadyReplicas == 1 && set.Status.ExtraReplicas == 1
		})
		reply := relRetry(o.Env, o.Allocator(rig.AnyReplica).GRPC, set, "")
		if got := o.Play("udp", rig.ReplyAddress(reply), "hello"); reply.NodeName == node.Name || got.Name != reply.GameServerName {
			o.T.Errorf("the caller got %s on %s, and reached %s", reply.GameServerName, reply.NodeName, got.Name)
		}
		o.WaitSet(set, "its whole buffer, by an extra server", func(set *v1alpha1.GameServerSet) bool {
			return set.Status.ReadyReplicas == 1 && set.Status.AllocatedReplicas == 1 && set.Status.ExtraReplicas == 1
		})
		if out, _ := o.run("why", lost.Name); strings.Contains(out, "and can be handed out") {
			o.T.Errorf("berth why says:\n%s", out)
		}
	}
	recovered := func(o operator, set string) {
		o.T.Helper()
		o.Must(o.WaitHealthy(o.Ctx))
		o.WaitCounts(set, 1, 1)
		setsForceDelete(o.Env, set)
	}

	o.step("unwritable journal", func(o operator) {
		lost := capacityStartOn(o.Env, node.Name, "disk", capacityBuffer(4))
		mend := capacityBreakJournal(o.Env, node)
		if reply, err := o.Allocator(rig.AnyReplica).GRPC(o.Ctx, o.Request("disk"), ""); err == nil { // this is what finds the fault
			o.T.Fatalf("%s was handed out with no record", reply.GetGameServerName())
		}
		servedElsewhere(o, "disk", lost, reasons.NodePaused)
		o.Must(operatorFinds(o.Server(lost.Name).Status.Message, "journal"))
		mend()
		recovered(o, "disk")
	})
	o.step("hung kubelet", func(o operator) {
		lost := capacityStartOn(o.Env, node.Name, "kubelet", capacityBuffer(4))
		o.T.Cleanup(func() { o.Must(node.StartKubelet(o.Ctx)) })
		o.Must(node.StopKubelet(o.Ctx))
		servedElsewhere(o, "kubelet", lost, reasons.NotListedByKubelet, reasons.NodePaused)
		o.Must(node.StartKubelet(o.Ctx))
		recovered(o, "kubelet")
	})
}
