//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func setsHTTP(port int) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt(port)}}
}

func setsTCP(port int32) corev1.ProbeHandler {
	return corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(port)}}
}

func setsQuality(name string, handler corev1.ProbeHandler, actions ...v1alpha1.QualityAction) v1alpha1.ServiceQuality {
	return v1alpha1.ServiceQuality{Name: name, Actions: actions, Probe: corev1.Probe{
		ProbeHandler: handler, InitialDelaySeconds: 1, PeriodSeconds: 1, TimeoutSeconds: 600, FailureThreshold: 1,
	}}
}

func setsQualities(qualities ...v1alpha1.ServiceQuality) rig.Mutator {
	return func(set *v1alpha1.GameServerSet) { set.Spec.ServiceQualities = qualities }
}

// setsWaitOutcome waits until each of a server's named probes has this status and result.
func setsWaitOutcome(e *rig.Env, server string, ok bool, result string, probes ...string) (gs *v1alpha1.GameServer) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("%v of %s to give %t %q", probes, server, ok, result), func(ctx context.Context) (err error) {
		if gs, err = e.Berth.Servers(e.Namespace).Get(ctx, server, metav1.GetOptions{}); err != nil {
			return err
		}
		for _, probe := range probes {
			if !slices.ContainsFunc(gs.Status.ServiceQualitiesConditions, func(c v1alpha1.QualityCondition) bool {
				return c.Name == probe && (c.Status == metav1.ConditionTrue) == ok && c.Result == result
			}) {
				return fmt.Errorf("the outcomes are %+v", gs.Status.ServiceQualitiesConditions)
			}
		}
		return nil
	})
	return gs
}

func TestSetsProbeProtectsPlayers(t *testing.T) {
	e := rig.Shared(t)
	setsApply(e, "room")
	gs := e.WaitReady("room", 1)[0]
	e.Play("udp", rig.ServerAddress(&gs), "SET busy")
	e.WaitCounts("room", 0, 1)
	e.Scale("room", 0)
	setsWaitCondition(e, "room", v1alpha1.ConditionScaleDownBlocked, true, reasons.ServersInUse)
	e.Play("udp", rig.ServerAddress(&gs), "SET idle")
	setsWaitIDs(e, "room")
}

func TestSetsProbesAndPrecedence(t *testing.T) {
	type action = v1alpha1.QualityAction
	e := rig.Shared(t)
	label := func(key, value string) v1alpha1.Metadata {
		return v1alpha1.Metadata{Labels: map[string]string{key: value}, Annotations: map[string]string{key: value}}
	}
	web := setsHTTP(8080)
	once := setsQuality("once", web,
		action{State: true, Result: "first", Metadata: label("once", "first")}, action{State: true, Result: "second", Metadata: label("once", "second")})
	once.Permanent = true
	hasty := setsQuality("hasty", web)
	hasty.TimeoutSeconds = 1
	e.CreateSet("arena", 1, rig.Args("-http", "8080"), setsQualities(
		setsQuality("idle", corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"/demogame", "probe"}}},
			action{State: false, Result: "fail disk", OpsState: v1alpha1.OpsNone, DeletionPriority: new(int32(3)), Metadata: label("cause", "disk")}),
		setsQuality("health", web,
			action{State: false, OpsState: v1alpha1.OpsMaintaining, DeletionPriority: new(int32(9))}, action{State: true, OpsState: v1alpha1.OpsNone}),
		setsQuality("open", setsTCP(rig.GamePort), action{State: true, UpdatePriority: new(int32(5))}),
		setsQuality("shut", setsTCP(rig.GamePort+1)), once, hasty))
	address := rig.ServerAddress(&e.WaitReady("arena", 1)[0])
	say := func(status string, ok bool, probes ...string) *v1alpha1.GameServer {
		t.Helper()
		e.Play("udp", address, "SET "+status)
		return setsWaitOutcome(e, "arena-0", ok, status, probes...)
	}
	setsWaitOutcome(e, "arena-0", false, "connection refused", "shut")
	if gs := setsWaitOutcome(e, "arena-0", true, "", "open"); gs.Spec.UpdatePriority != 5 {
		t.Errorf("the TCP probe left the spec %+v", gs.Spec)
	}

	// The health probe says Maintaining, and only then does the idle probe say None.
	say("fail", false, "health", "idle")
	gs := say("fail disk", false, "health", "idle")
	if gs.Spec.OpsState != v1alpha1.OpsMaintaining || gs.Status.OpsStateAuthor != "health/Maintaining" || gs.Spec.DeletionPriority != 3 || gs.Labels["cause"] != "disk" {
		t.Errorf("probes that disagree left %+v by %q, with the labels %v", gs.Spec, gs.Status.OpsStateAuthor, gs.Labels)
	}
	if gs = say("first", true, "health", "once"); gs.Spec.OpsState != v1alpha1.OpsNone {
		t.Errorf("after its recovery the server is %s", gs.Spec.OpsState)
	}
	setsOps(e, "arena-0", v1alpha1.OpsMaintaining)
	gs = say("second", true, "health", "once", "idle")
	if gs.Labels["once"] != "first" || gs.Annotations["once"] != "first" {
		t.Errorf("a permanent probe acted twice: %v, %v", gs.Labels, gs.Annotations)
	}
	if gs.Spec.OpsState != v1alpha1.OpsMaintaining {
		t.Errorf("a probe changed a person's Maintaining to %s", gs.Spec.OpsState)
	}

	// Three probes now hang for ten minutes. Another goes on, and so does the agent.
	e.Play("udp", address, "SET hang")
	setsWaitOutcome(e, "arena-0", false, "timed out", "hasty")
	say("third", true, "hasty")
	setsOps(e, "arena-0", v1alpha1.OpsNone)
	e.Allocate("arena")
}

// The demo game speaks no gRPC, so its pod joins the node's network, where the test serves the health protocol.
func TestSetsGRPCProbeKills(t *testing.T) {
	e := rig.Shared(t)
	node, err := e.Cluster.Node("node-1")
	e.Must(err)
	listener, err := node.Network().Listen("tcp", net.JoinHostPort(node.IP(), "0"))
	e.Must(err)
	server, status := grpc.NewServer(), health.NewServer()
	healthpb.RegisterHealthServer(server, status)
	go func() { _ = server.Serve(listener) }() // the probe's outcome shows a failure
	t.Cleanup(server.Stop)

	probe := corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: int32(listener.Addr().(*net.TCPAddr).Port)}}
	e.CreateSet("arena", 1, rig.OnNode(node.Name), rig.Args("-port=$(BERTH_PORT_GAME)"),
		func(set *v1alpha1.GameServerSet) { set.Spec.GameServerTemplate.Spec.HostNetwork = true },
		setsQualities(setsQuality("grpc", probe, v1alpha1.QualityAction{State: false, Result: "NOT_SERVING", OpsState: v1alpha1.OpsKill})))
	setsWaitOutcome(e, "arena-0", true, "SERVING", "grpc")
	status.SetServingStatus("", healthpb.HealthCheckResponse_NOT_SERVING)
	e.WaitSet("arena", "no replicas", func(set *v1alpha1.GameServerSet) bool { return *set.Spec.Replicas == 0 })
	setsWaitIDs(e, "arena")
}
