//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/impl/overview"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// crashMatch plays a labelled match until its game says its last words and fails.
func (o operator) crashMatch(set, label string) (id, address string, gs *v1alpha1.GameServer) {
	req := o.Request(set)
	req.Metadata = &allocation.MetaPatch{Labels: map[string]string{"match": label}, Annotations: map[string]string{"token": "hush"}}
	reply := o.AllocateWith(o.Allocator(rig.AnyReplica).GRPC, req)
	id, address, gs = reply.GetMetadata().GetAnnotations()[v1alpha1.AnnotationAllocationID], rig.ReplyAddress(reply), o.Server(reply.GetGameServerName())
	o.Play("tcp", address, "SAY out of cheese in "+label)
	o.Play("tcp", address, "EXIT 3")
	return id, address, gs
}

func (o operator) system(args ...string) { o.Kubectl(append(args, "-n", rig.SystemNamespace)...) }

// storeAway cuts the store off until back is called or the test ends, and returns the node that it was on.
func (o operator) storeAway(t *testing.T) (node string, back func()) {
	stored, err := o.Pods(o.Ctx, rig.Records)
	o.Must(err)
	o.system("patch", "service", "berth-records", "-p", `{"spec": {"selector": {"away": "yes"}}}`)
	back = func() { o.system("patch", "service", "berth-records", "-p", `{"spec": {"selector": {"away": null}}}`) }
	t.Cleanup(back)
	o.system("delete", "pod", stored[0].Name)
	return stored[0].Spec.NodeName, back
}

func TestAMatchIsFoundAfterEverythingHasGone(t *testing.T) {
	o := newOperator(t, rig.Exclusive)
	o.CreateSet("arena", 1, func(set *v1alpha1.GameServerSet) {
		set.Spec.GameServerTemplate.Spec.RestartPolicy = corev1.RestartPolicyAlways
	})
	o.CreateSet("broken", 1, rig.Args("-no-such-flag"))
	id, address, gs := o.crashMatch("arena", "4711")
	o.WaitReplaced(gs)
	o.comesToSay(0, "matches --set broken", "Crashed, with no match")
	o.Kubectl("delete", "gss.berth.dev", "broken", "--wait=false")

	// The second match ends while the store is away.
	home, back := o.storeAway(t)
	next, _, gs := o.crashMatch("arena", "4712")
	o.WaitReplaced(gs)
	o.problem(overview.CodeRecordsAway, "")
	o.says(1, "matches", "cannot be read")
	back()
	o.Kubectl("delete", "gss.berth.dev", "arena")
	o.comesToSay(0, "matches -l match=4712", next, "Crashed")

	o.system("delete", "pods", "-l", "app.kubernetes.io/name=berth")
	o.Must(o.WaitHealthy(o.Ctx))
	if now, err := o.Pods(o.Ctx, rig.Records); err != nil || now[0].Spec.NodeName != home {
		t.Errorf("the store has left its node: %v", err)
	}
	o.comesToSay(0, "matches -l match=4711", id, address, "Crashed")
	o.says(0, "matches --since 1d --address udp://"+address, id)
	o.says(0, "logs "+id, "out of cheese in 4711")
	o.says(3, "why "+id, "exited with code 3", "match=4711", "token=hush", "berth-demogame", "Revision:    "+gs.Status.Revision, "out of cheese in 4711")
	if out, _ := o.run("why", "arena-0"); !strings.Contains(out, next) { // whether or not a coordinator saw the server go
		t.Errorf("the server's last match is missing from:\n%s", out)
	}
	o.problem(overview.CodeMatchLost, o.Namespace+"/arena", "2 matches ended badly")
}
