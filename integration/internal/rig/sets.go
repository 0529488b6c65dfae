package rig

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/images"
)

// GamePort is where the demo game listens by default.
const GamePort = 7654

// A Mutator changes a set.
type Mutator = func(*v1alpha1.GameServerSet)

// DemoSet returns a set of the demo game: one container and one Dynamic TCPUDP port, both named "game",
// and a grace period of one second.
func DemoSet(namespace, name string, replicas int32, mutators ...Mutator) *v1alpha1.GameServerSet {
	set := &v1alpha1.GameServerSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	set.Spec.Replicas = &replicas
	set.Spec.Ports = []v1alpha1.Port{{Name: "game", ContainerPort: GamePort, Protocol: v1alpha1.TCPUDP}}
	set.Spec.GameServerTemplate.Spec = corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(1)),
		AutomountServiceAccountToken:  new(false),
		Containers:                    []corev1.Container{{Name: "game", Image: images.DemoGame.Ref()}},
	}
	for _, mutate := range mutators {
		mutate(set)
	}
	return set
}

// Game returns a set's first container, for a Mutator to change.
func Game(set *v1alpha1.GameServerSet) *corev1.Container {
	return &set.Spec.GameServerTemplate.Spec.Containers[0]
}

// Args sets the game's arguments.
func Args(args ...string) Mutator {
	return func(set *v1alpha1.GameServerSet) { Game(set).Args = args }
}

// Ports replaces the set's ports.
func Ports(ports ...v1alpha1.Port) Mutator {
	return func(set *v1alpha1.GameServerSet) { set.Spec.Ports = ports }
}

// OnNode confines the set to one node.
func OnNode(name string) Mutator {
	return func(set *v1alpha1.GameServerSet) {
		set.Spec.GameServerTemplate.Spec.NodeSelector = map[string]string{corev1.LabelHostname: name}
	}
}

// Distributed is a Mutator that spreads the set over the nodes.
func Distributed(set *v1alpha1.GameServerSet) { set.Spec.Scheduling = v1alpha1.Distributed }

// CreateSet creates a DemoSet in the test's namespace. It does not wait.
func (e *Env) CreateSet(name string, replicas int32, mutators ...Mutator) *v1alpha1.GameServerSet {
	e.T.Helper()
	set, err := e.Berth.Sets(e.Namespace).Create(e.Ctx, DemoSet(e.Namespace, name, replicas, mutators...), metav1.CreateOptions{})
	e.Must(err)
	return set
}

// UpdateSet changes a set, and tries again after a conflict.
func (e *Env) UpdateSet(name string, mutate Mutator) {
	e.T.Helper()
	e.Must(retry.RetryOnConflict(conflicts, func() error {
		set := e.Set(name)
		mutate(set)
		_, err := e.Berth.Sets(e.Namespace).Update(e.Ctx, set, metav1.UpdateOptions{})
		return err
	}))
}

// UpdateServer changes a server, and tries again after a conflict.
func (e *Env) UpdateServer(name string, mutate func(*v1alpha1.GameServer)) {
	e.T.Helper()
	e.Must(retry.RetryOnConflict(conflicts, func() error {
		gs := e.Server(name)
		mutate(gs)
		_, err := e.Berth.Servers(e.Namespace).Update(e.Ctx, gs, metav1.UpdateOptions{})
		return err
	}))
}

var conflicts = wait.Backoff{Steps: 50, Duration: 20 * time.Millisecond, Jitter: 1}

// Scale sets a set's replicas.
func (e *Env) Scale(name string, replicas int32) {
	e.T.Helper()
	e.UpdateSet(name, func(set *v1alpha1.GameServerSet) { set.Spec.Replicas = &replicas })
}

// Set returns a set.
func (e *Env) Set(name string) *v1alpha1.GameServerSet {
	e.T.Helper()
	set, err := e.Berth.Sets(e.Namespace).Get(e.Ctx, name, metav1.GetOptions{})
	e.Must(err)
	return set
}

// Server returns a server.
func (e *Env) Server(name string) *v1alpha1.GameServer {
	e.T.Helper()
	gs, err := e.Berth.Servers(e.Namespace).Get(e.Ctx, name, metav1.GetOptions{})
	e.Must(err)
	return gs
}

// Pod returns a pod of the test's namespace.
func (e *Env) Pod(name string) *corev1.Pod {
	e.T.Helper()
	pod, err := e.Kube.CoreV1().Pods(e.Namespace).Get(e.Ctx, name, metav1.GetOptions{})
	e.Must(err)
	return pod
}

// Servers returns a set's servers, sorted by name.
func (e *Env) Servers(set string) []v1alpha1.GameServer {
	e.T.Helper()
	list, err := e.Berth.Servers(e.Namespace).List(e.Ctx, ofSet(set))
	e.Must(err)
	return list.Items
}

func ofSet(name string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: v1alpha1.LabelSet + "=" + name}
}

// WaitSet waits until a set's status reflects its spec and ok accepts it.
func (e *Env) WaitSet(name, what string, ok func(*v1alpha1.GameServerSet) bool) (set *v1alpha1.GameServerSet) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("set %s: %s", name, what), func(ctx context.Context) (err error) {
		set, err = e.Berth.Sets(e.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil && (set.Status.ObservedGeneration < set.Generation || !ok(set)) {
			return errNotYet
		}
		return err
	})
	return set
}

// WaitServer waits until a server exists and ok accepts it.
func (e *Env) WaitServer(name, what string, ok func(*v1alpha1.GameServer) bool) (gs *v1alpha1.GameServer) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("server %s: %s", name, what), func(ctx context.Context) (err error) {
		if gs, err = e.Berth.Servers(e.Namespace).Get(ctx, name, metav1.GetOptions{}); err == nil && !ok(gs) {
			return errNotYet
		}
		return err
	})
	return gs
}

var errNotYet = errors.New("it is not so")

// WaitState waits until a server is in a state.
func (e *Env) WaitState(name string, state v1alpha1.State) *v1alpha1.GameServer {
	e.T.Helper()
	return e.WaitServer(name, string(state), func(gs *v1alpha1.GameServer) bool { return gs.Status.State == state })
}

// WaitReplaced waits until a server is Ready in another run than old's.
func (e *Env) WaitReplaced(old *v1alpha1.GameServer) *v1alpha1.GameServer {
	e.T.Helper()
	return e.WaitServer(old.Name, "Ready in a new run", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.Run != old.Status.Run && gs.Status.State == v1alpha1.Ready
	})
}

// WaitReady is WaitCounts with no server allocated.
func (e *Env) WaitReady(set string, ready int32) []v1alpha1.GameServer {
	e.T.Helper()
	return e.WaitCounts(set, ready, 0)
}

// WaitCounts waits until a set has exactly these idle and allocated servers and no others, by its own
// status and by theirs. It returns them, sorted by name.
func (e *Env) WaitCounts(name string, ready, allocated int32) (servers []v1alpha1.GameServer) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("set %s to have %d Ready and %d Allocated", name, ready, allocated), func(ctx context.Context) error {
		set, err := e.Berth.Sets(e.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if s := set.Status; s.ObservedGeneration < set.Generation || s.ReadyReplicas != ready || s.AllocatedReplicas != allocated || s.Replicas != ready+allocated {
			return fmt.Errorf("its status has %d and %d of %d", s.ReadyReplicas, s.AllocatedReplicas, s.Replicas)
		}
		list, err := e.Berth.Servers(e.Namespace).List(ctx, ofSet(name))
		if err != nil {
			return err
		}
		servers = list.Items
		var idle, taken int32
		for _, gs := range servers {
			if gs.Status.State == v1alpha1.Allocated || gs.Status.OpsState == v1alpha1.OpsAllocated {
				taken++
			} else if gs.Status.State == v1alpha1.Ready {
				idle++
			}
		}
		if idle != ready || taken != allocated || len(servers) != int(ready+allocated) {
			return fmt.Errorf("its servers show %d and %d of %d", idle, taken, len(servers))
		}
		return nil
	})
	return servers
}
