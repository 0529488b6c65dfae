//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// The checks here need the whole cluster, and share one turn at it.
func TestAgonesRelayOutlivesAgent(t *testing.T) {
	const node = "node-2"
	e := rig.Exclusive(t)
	agonesLoadImage(e)
	e.CreateSet("arena", 1, agonesNodeGame, agonesStrictHealth, rig.OnNode(node))
	e.CreateSet("crowd", 4, agonesNodeGame)
	g := agonesGameOf(e, &e.WaitReady("arena", 1)[0])
	for _, gs := range e.WaitReady("crowd", 4) {
		agonesGameOf(e, &gs).reach(v1alpha1.Ready)
	}
	// Kubernetes's own controllers open watches for a while after an install, so the later count is the one without the games.
	with, err := agonesAPIWatches(e.Ctx, e)
	e.Must(err)
	e.Scale("crowd", 0)
	e.Eventually("the crowd's pods to go", func(context.Context) error {
		if n := e.Set("crowd").Status.CurrentReplicas; n > 0 {
			return fmt.Errorf("%d are left", n)
		}
		return nil
	})
	e.Eventually("the API server to hold as many watches without four games as with them", func(ctx context.Context) error {
		without, err := agonesAPIWatches(ctx, e)
		if err == nil && with-without >= 4 {
			return fmt.Errorf("it holds %v, and held %v", without, with)
		}
		return err
	})

	e.Allocate("arena")
	g.reach(v1alpha1.Allocated)

	// Frozen first, the agent is away for longer than the health limit, and dies with a call under way.
	agent, err := e.AgentPod(e.Ctx, node)
	e.Must(err)
	killed := false
	t.Cleanup(func() {
		if !killed {
			e.Must(e.Signal(e.Ctx, agent, syscall.SIGCONT))
		}
	})
	e.Must(e.Signal(e.Ctx, agent, syscall.SIGSTOP))
	call := make(chan error, 1)
	go func() { call <- g.Call(e.Ctx, nil, "beta.incrementCounter", "rooms", 1) }()
	select {
	case err := <-call:
		e.Fatalf("a call ended while the agent was frozen: %v", err)
	case <-time.After(5 * time.Second):
	}
	e.Must(e.Signal(e.Ctx, agent, syscall.SIGKILL))
	killed = true
	e.Must(<-call)
	g.expect("2", "beta.getCounterCount", "rooms")
	e.Must(e.WaitHealthy(e.Ctx))
	g.reach(v1alpha1.Allocated)

	// An upgrade replaces the agent's pod.
	e.Must(e.Kube.CoreV1().Pods(rig.SystemNamespace).Delete(e.Ctx, agent.Name, metav1.DeleteOptions{}))
	e.Must(e.WaitHealthy(e.Ctx))
	back := time.Now()
	g.expect("2", "beta.getCounterCount", "rooms")
	g.reach(v1alpha1.Allocated)
	g.expect("{}", "reserve", 1) // no reservation can undo a match
	g.reach(v1alpha1.Allocated)
	g.expect("{}", "ready")
	g.reach(v1alpha1.Ready)
	g.everyCall("restarted")
	e.Allocate("arena")

	// The watch that the game opened two agents ago tells it of a drain.
	undrain := func() {
		e.Kubectl("annotate", "node", node, v1alpha1.AnnotationDrain+"-", v1alpha1.AnnotationDrainDeadline+"-")
	}
	t.Cleanup(undrain)
	deadline := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	e.Kubectl("annotate", "node", node, v1alpha1.AnnotationDrain+"=test", v1alpha1.AnnotationDrainDeadline+"="+deadline)
	g.annotated(v1alpha1.AnnotationWindDown, string(reasons.NodeDrain))
	g.annotated(v1alpha1.AnnotationWindDownDeadline, deadline)
	undrain()
	g.annotated(v1alpha1.AnnotationWindDown, "")

	// Its health stream still carries pings. Without them it would end 14 s after the agent's start:
	// 5 s for relays to reconnect, the initial delay and the limit.
	e.Consistently("the match going on", time.Until(back.Add(15*time.Second)), func(context.Context) error {
		if s := e.Server(g.server.Name).Status; s.State != v1alpha1.Allocated || s.Run != g.server.Status.Run {
			return fmt.Errorf("the status is %+v", s)
		}
		return nil
	})
	g.reach(v1alpha1.Allocated)
	if relay := e.Pod(g.server.Name).Status.InitContainerStatuses[0]; relay.RestartCount != 0 {
		t.Errorf("%s restarted %d times", relay.Name, relay.RestartCount)
	}
}

// agonesAPIWatches counts the open watches of the resources that could tell a sidecar about its server.
func agonesAPIWatches(ctx context.Context, e *rig.Env) (sum float64, err error) {
	text, err := e.Kube.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return 0, err
	}
	m, err := rig.ParseMetrics(text)
	if err != nil {
		return 0, err
	}
	for _, resource := range []string{"gameservers", "gameserversets", "pods", "nodes"} {
		n := m.Sum("apiserver_longrunning_requests", `verb="WATCH"`, `resource="`+resource+`"`)
		if n == 0 {
			return 0, fmt.Errorf("the API server reports no watch of %s, though the coordinators have some", resource)
		}
		sum += n
	}
	return sum, nil
}
