//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/agones/allocationv1"
	"berth.dev/berth/api/agones/multiclusterv1"
	"berth.dev/berth/api/client"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/link"
	"berth.dev/berth/integration/internal/rig"
	"berth.dev/berth/integration/internal/tools"
)

func TestRegions(t *testing.T) {
	eu, us := twoRegions(t)
	for _, r := range []region{eu, us} {
		r.CreateSet("arena", 2)
		r.CreateSet("rare", 0, func(set *v1alpha1.GameServerSet) {
			set.Spec.Replicas, set.Spec.Autoscaling = nil, &v1alpha1.Autoscaling{MaxReplicas: 3}
		})
	}
	for _, step := range []struct {
		name string
		run  func(eu, us region)
	}{
		{"the guide joins them", followRegionsGuide},
		{"nearest, spill over and back", spillOverAndBack},
		{"a waiting caller starts a server in one", waitInOneRegion},
		{"a dead peer", loseAPeer},
		{"the peer's only agent restarts", restartAPeersAgent},
		{"Agones's policies", allocateByPolicy},
		{"faults", func(eu, us region) { endureRegionFaults(eu, us, 10, 1) }},
	} {
		if !t.Run(step.name, func(t *testing.T) {
			eu, us := eu, us
			eu.Env, us.Env = eu.For(t), us.For(t)
			step.run(eu, us)
		}) {
			return
		}
	}
}

func followRegionsGuide(eu, us region) {
	page, err := os.ReadFile("../../docs/guides/second-region.md")
	eu.Must(err)
	script := strings.NewReplacer("NAMESPACE=games", "NAMESPACE="+eu.Namespace, "berth join eu us", "berth join eu us "+strings.Join(endpointFlags(eu, us), " ")).
		Replace(guideScript(string(page)))
	eu.runGuide("second-region", script, eu.JointKubeconfig("eu", us.Env, "us"), filepath.Dir(tools.Require(eu.T, "jq")))
}

func spillOverAndBack(eu, us region) {
	eu.WaitReady("arena", 2)
	us.WaitReady("arena", 2)
	eu.shows(us, 2)
	door := eu.Allocator(rig.AnyReplica)
	var replies []*allocation.AllocationResponse
	for i, want := range []region{us, us, eu} {
		reply, err := []rig.AllocateFunc{door.GRPC, door.REST}[i%2](eu.Ctx, us.nearer(eu, "arena"), fmt.Sprint("spill-", i))
		if eu.Must(err); regionOf(reply) != want.name {
			eu.Fatalf("request %d got %v, want a server in %s", i, reply, want.name)
		}
		want.Play("udp", rig.ReplyAddress(reply), "hello")
		replies = append(replies, reply)
	}
	if why := replies[2].GetMetadata().GetAnnotations()[v1alpha1.AnnotationChosenBecause]; !strings.Contains(why, "america") || replies[0].GetSource() != eu.out.Address() {
		eu.Fatalf("the reason for spilling over is %q, and the first source is %q", why, replies[0].GetSource())
	}

	us.says(0, "release "+replies[0].GetGameServerName())
	eu.shows(us, 1)
	eu.Eventually("requests to come back", func(ctx context.Context) error {
		limited := us.nearer(eu, "arena")
		limited.Latency.LimitMs = 50
		reply, err := door.GRPC(ctx, limited, "")
		if err == nil {
			replies[0] = reply
		}
		return err
	})
	us.comesToSay(0, "matches --set arena", "europe")
	for i, r := range []region{us, us, eu} {
		r.says(0, "release "+replies[i].GetGameServerName())
	}
	eu.Eventually("the Peer's status", func(ctx context.Context) error {
		peer, err := eu.Berth.Peers(rig.SystemNamespace).Get(ctx, us.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if s := peer.Status; !meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionAnswering) || s.FreeServers == nil ||
			s.RoundTripMs == nil || int64(*s.RoundTripMs) < 2*regionDelay.Milliseconds() {
			return fmt.Errorf("it is %+v", s)
		}
		return nil
	})
}

func waitInOneRegion(eu, us region) {
	patient := metadata.AppendToOutgoingContext(eu.Ctx, "prefer", "wait=60")
	reply, err := eu.Allocator(rig.AnyReplica).GRPC(patient, us.nearer(eu, "rare"), "patient")
	if eu.Must(err); regionOf(reply) != us.name || len(eu.Servers("rare")) != 0 {
		eu.Fatalf("got %v, and %d servers were started in the other region", reply, len(eu.Servers("rare")))
	}
	us.Play("udp", rig.ReplyAddress(reply), "hello")
}

func loseAPeer(eu, us region) {
	eu.WaitReady("arena", 2)
	us.WaitReady("arena", 2)
	replicas := eu.Replicas()
	first, second := eu.Allocator(replicas[0]), eu.Allocator(replicas[1])
	match, err := first.GRPC(eu.Ctx, us.nearer(eu, "arena"), "before")
	eu.Must(err)

	eu.out.SetFault(link.BlackHole)
	eu.sees(us, false)
	instead, err := second.GRPC(eu.Ctx, us.nearer(eu, "arena"), "during")
	if eu.Must(err); regionOf(instead) != eu.name {
		eu.Fatalf("got %v", instead)
	}
	if _, err := second.GRPC(eu.Ctx, us.nearer(eu, "arena"), "before"); status.Code(err) != codes.Unavailable || !strings.Contains(err.Error(), "OutcomeUnknown") {
		eu.Fatalf("a key whose cluster is away got %v", err)
	}
	eu.comesToSay(3, "status", us.name, "NoAnswer")

	eu.out.Heal()
	eu.sees(us, true)
	again, err := second.GRPC(eu.Ctx, us.nearer(eu, "arena"), "before")
	if eu.Must(err); again.GetGameServerName() != match.GetGameServerName() || regionOf(again) != us.name {
		eu.Fatalf("the key had %v, and now has %v", match, again)
	}
	us.says(0, "release "+match.GetGameServerName())
	eu.says(0, "release "+instead.GetGameServerName())
}

// restartAPeersAgent silences at once the peer's servers and the only keeper of its keys.
func restartAPeersAgent(eu, us region) {
	eu.WaitReady("arena", 2)
	node := us.WaitReady("arena", 2)[0].Status.NodeName
	eu.shows(us, 2)
	door := eu.Allocator(eu.Replicas()[0])
	onlyThere := us.nearer(eu, "arena")
	onlyThere.Latency.LimitMs = 50
	var waited *allocation.AllocationResponse
	failed := make(chan error, 1)
	relKillAgent(us.Env, node, func() {
		eu.comesToSay(3, "status", us.name, string(reasons.KeysUnavailable))
		eu.Eventually("the replica to send nothing there", func(ctx context.Context) error {
			if reply, err := door.GRPC(ctx, onlyThere, ""); !rig.Refused(err, reasons.KeysUnavailable) || strings.Contains(err.Error(), "in cluster") {
				return fmt.Errorf("it gave %v (%w)", reply, err)
			}
			return nil
		})
		go func() {
			var err error
			waited, err = door.GRPC(metadata.AppendToOutgoingContext(eu.Ctx, "prefer", "wait=120"), onlyThere, "")
			failed <- err
		}()
		for _, key := range []string{"", "restart"} {
			instead, err := door.GRPC(eu.Ctx, us.nearer(eu, "arena"), key)
			if eu.Must(err); regionOf(instead) != eu.name {
				eu.Fatalf("with the key %q got %v", key, instead)
			}
			eu.says(0, "release "+instead.GetGameServerName())
		}
	})
	if eu.Must(<-failed); regionOf(waited) != us.name {
		eu.Fatalf("the caller who waited got %v", waited)
	}
	us.Must(us.WaitHealthy(us.Ctx))
	us.says(0, "release "+waited.GetGameServerName())
}

// allocateByPolicy sets the second cluster up as Agones's manual does, with the first one at the best priority.
func allocateByPolicy(eu, us region) {
	eu.WaitReady("arena", 2)
	us.WaitReady("arena", 2)
	secret, err := us.Kube.CoreV1().Secrets(rig.SystemNamespace).Get(us.Ctx, "berth-peer-europe", metav1.GetOptions{})
	us.Must(err)
	authority := secret.Data["ca.crt"]
	secret.ObjectMeta = metav1.ObjectMeta{Name: "to-europe"}
	delete(secret.Data, "ca.crt")
	_, err = us.Kube.CoreV1().Secrets(us.Namespace).Create(us.Ctx, secret, metav1.CreateOptions{})
	us.Must(err)
	agones, err := client.NewAgones(us.Config)
	us.Must(err)
	for name, spec := range map[string]multiclusterv1.Spec{
		"there": {Priority: 1, Weight: 100, ConnectionInfo: multiclusterv1.ConnectionInfo{
			ClusterName: "there", Namespace: eu.Namespace, AllocationEndpoints: []string{us.out.Address()}, SecretName: "to-europe", ServerCA: authority,
		}},
		"here": {Priority: 2, Weight: 100, ConnectionInfo: multiclusterv1.ConnectionInfo{ClusterName: "here", Namespace: us.Namespace}},
	} {
		_, err := agones.Policies(us.Namespace).Create(us.Ctx, &multiclusterv1.GameServerAllocationPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
		us.Must(err)
	}
	us.sees(region{name: us.Namespace + "/there"}, true)

	req := us.Request("arena")
	req.MultiClusterSetting = &allocation.MultiClusterSetting{Enabled: true}
	reply, err := us.Allocator(rig.AnyReplica).REST(us.Ctx, req, "")
	if us.Must(err); reply.GetSource() != us.out.Address() {
		us.Fatalf("got %v", reply)
	}
	gsa := &allocationv1.GameServerAllocation{Spec: allocationv1.Spec{
		Selectors:           []allocationv1.Selector{{LabelSelector: metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelSet: "arena"}}}},
		MultiClusterSetting: allocationv1.MultiClusterSetting{Enabled: true},
	}}
	there, err := agones.Allocate(us.Ctx, us.Namespace, gsa, metav1.CreateOptions{})
	us.Must(err)
	here, err := agones.Allocate(us.Ctx, us.Namespace, gsa, metav1.CreateOptions{})
	if us.Must(err); there.Status.Source != us.out.Address() || here.Status.Source != "local" || here.Status.State != allocationv1.Allocated {
		us.Fatalf("got %+v, and then %+v", there.Status, here.Status)
	}
	eu.says(0, "release "+reply.GetGameServerName())
	eu.says(0, "release "+there.Status.GameServerName)
	us.says(0, "release "+here.Status.GameServerName)
}
