//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

// These are spelt out, since matchmakers and games depend on the spelling.
const keysID, keysRepeat = "berth.dev/allocation-id", "berth.dev/repeat"

func keysLobby(set *v1alpha1.GameServerSet) {
	set.Spec.Counters = map[string]v1alpha1.Counter{"seats": {Capacity: 10_000}}
	set.Spec.Lists = map[string]v1alpha1.List{"players": {Capacity: 1000}}
}

// keysJoin takes seats on the match of the first set that has one.
func keysJoin(e *rig.Env, seats int64, sets ...string) *allocation.AllocationRequest {
	req := &allocation.AllocationRequest{Namespace: e.Namespace}
	for _, set := range sets {
		selector := e.Request(set).GameServerSelectors[0]
		selector.GameServerState = allocation.GameServerSelector_ALLOCATED
		req.GameServerSelectors = append(req.GameServerSelectors, selector)
	}
	if seats > 0 {
		req.Counters = map[string]*allocation.CounterAction{"seats": {Action: wrapperspb.String("Increment"), Amount: wrapperspb.Int64(seats)}}
	}
	return req
}

// keysSeats asks the agent of a set's match how many seats are taken.
func keysSeats(e *rig.Env, a *rig.Allocator, set string) (seats int64) {
	e.T.Helper()
	e.Eventually("the match of "+set, func(ctx context.Context) error {
		reply, err := a.GRPC(ctx, keysJoin(e, 0, set), "")
		seats = reply.GetCounters()["seats"].GetCount().GetValue()
		return err
	})
	return seats
}

// keysMatches gives each named set one match, on its node.
func keysMatches(e *rig.Env, a *rig.Allocator, nodes map[string]string) {
	e.T.Helper()
	for set, node := range nodes {
		e.CreateSet(set, 1, keysLobby, rig.OnNode(node))
	}
	for set := range nodes {
		e.AllocateWith(a.GRPC, e.Request(set))
	}
}

func TestSafetyALateReplyAppliesAnActionOnce(t *testing.T) {
	e := rig.Exclusive(t)
	replica := relLeader(e)
	near, far := replica.Spec.NodeName, "node-1"
	if near == far {
		far = "node-2"
	}
	a := e.Allocator(replica.Name)
	keysMatches(e, a, map[string]string{"near": near, "far": far})
	unanswered := func(ctx context.Context) float64 {
		m, err := e.CoordinatorMetrics(ctx, replica.Name)
		e.Must(err)
		return m.Sum("berth_allocation_misses_total", `cause="unanswered"`)
	}
	before := unanswered(e.Ctx)

	// The far agent gets the request, and its reply is held up until the coordinator has given up on it.
	undo, err := e.Cluster.Cut(e.Ctx, cluster.Link{From: far, To: near, OneWay: true, Protocol: "tcp", Ports: []int{9371}})
	e.Must(err)
	heal := sync.OnceFunc(func() { e.Must(undo(e.Ctx)) })
	defer heal()
	answered := make(chan error, 1)
	go func() {
		_, err := a.GRPC(e.Ctx, keysJoin(e, 1, "far", "near"), "")
		answered <- err
	}()
	e.Eventually("the coordinator to lose patience", func(ctx context.Context) error {
		if len(answered) == 0 && unanswered(ctx) == before {
			return errors.New("it still waits")
		}
		return nil
	})
	heal()
	if err = <-answered; err != nil && (status.Code(err) != codes.Unavailable || !strings.Contains(err.Error(), "the outcome is unknown")) {
		t.Errorf("the request gave %v", err)
	}
	onFar, onNear := keysSeats(e, a, "far"), keysSeats(e, a, "near")
	t.Logf("the request gave %v, and took %d and %d seats", err, onFar, onNear)
	if seats := onFar + onNear; seats > 1 || err == nil && seats == 0 {
		t.Errorf("one request took %d seats", seats)
	}
}

func TestSafetyARepeatedKeyNeverEntersAnotherMatch(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1, func(set *v1alpha1.GameServerSet) { set.Spec.SDK = v1alpha1.SDKAgones }, rig.Args("-sdk"))
	address := rig.ServerAddress(&e.WaitReady("arena", 1)[0])
	var ways []rig.AllocateFunc
	for _, replica := range e.Replicas() {
		ways = append(ways, e.Allocator(replica).GRPC, e.Allocator(replica).REST)
	}
	// wantID waits until the game's watch, its pod and its GameServer all show the id, or none.
	wantID := func(id string) {
		t.Helper()
		e.Eventually("the game to be told the id "+id, func(context.Context) error {
			for _, told := range []string{e.Play("tcp", address, "WATCHED").Text, e.Pod("arena-0").Annotations[v1alpha1.AnnotationStatus]} {
				if strings.Contains(told, keysID) != (id != "") || !strings.Contains(told, id) {
					return errors.New("it has " + told)
				}
			}
			return nil
		})
		e.WaitServer("arena-0", "the id "+id, func(gs *v1alpha1.GameServer) bool { return gs.Status.AllocationID == id })
	}
	wantEnded := func(key, why string) {
		t.Helper()
		for _, allocate := range ways {
			if reply, err := allocate(e.Ctx, e.Request("arena"), key); status.Code(err) != codes.FailedPrecondition || !strings.Contains(err.Error(), why) {
				t.Errorf("key %s got %v, %v; want a refusal that says %q", key, reply, err, why)
			}
		}
	}

	first := relRetry(e, ways[0], "arena", "A").GetMetadata().GetAnnotations()
	if first[keysID] == "" || first[keysRepeat] != "" {
		t.Fatalf("the first reply has the annotations %v", first)
	}
	wantID(first[keysID])
	for _, allocate := range ways {
		if again := relRetry(e, allocate, "arena", "A").GetMetadata().GetAnnotations(); again[keysID] != first[keysID] || again[keysRepeat] != "true" {
			t.Errorf("the first reply has the annotations %v, and a repeat %v", first, again)
		}
	}

	relRelease(e, "arena-0")
	wantID("")
	second := relRetry(e, ways[0], "arena", "B").GetMetadata().GetAnnotations()
	if second[keysID] == first[keysID] {
		t.Errorf("two matches have the id %s", first[keysID])
	}
	wantEnded("A", "was released")
	if _, err := ways[1](e.Ctx, e.Request("arena"), "A"); !strings.Contains(fmt.Sprint(err), "HTTP 410") {
		t.Errorf("over REST the refusal is %v", err)
	}

	// A match that the game begins has an id too.
	e.Play("tcp", address, "SDK POST /ready {}")
	e.Play("tcp", address, "SDK POST /allocate {}")
	wantID(e.WaitServer("arena-0", "a third match", func(gs *v1alpha1.GameServer) bool {
		return gs.Status.AllocationID != "" && gs.Status.AllocationID != second[keysID]
	}).Status.AllocationID)
	wantEnded("B", "was released")
}

func TestSafetyADeadNodeStopsNoNewKey(t *testing.T) {
	const keys = 40
	e := rig.Exclusive(t)
	node := e.AddNode()
	e.Must(e.WaitHealthy(e.Ctx))
	replicas := e.Replicas()
	a, b := e.Allocator(replicas[0]), e.Allocator(replicas[1])
	keysMatches(e, a, map[string]string{"doomed": node.Name, "alive": "node-1"})
	e.Eventually("the new node to keep keys", func(ctx context.Context) error {
		cm, err := e.Kube.CoreV1().ConfigMaps(rig.SystemNamespace).Get(ctx, "berth-arbiters", metav1.GetOptions{})
		if text := fmt.Sprint(cm.Data); err == nil && (!strings.Contains(text, node.Name) || strings.Contains(text, `"next"`)) {
			return errors.New("the table is " + text)
		}
		return err
	})
	// send sends each key once, with no retry.
	send := func(via *rig.Allocator, prefix string, sets ...string) {
		t.Helper()
		var group errgroup.Group
		for key := range keys {
			group.Go(func() error { _, err := via.GRPC(e.Ctx, keysJoin(e, 1, sets...), fmt.Sprint(prefix, key)); return err })
		}
		e.Must(group.Wait())
	}
	send(a, "before", "alive")

	// The new keys prefer the dead node's match, and come before any coordinator can know of its death.
	e.Must(node.Stop(e.Ctx))
	send(a, "after", "doomed", "alive")
	send(b, "after", "doomed", "alive")
	send(b, "before", "alive")
	if seats := keysSeats(e, a, "alive"); seats != 2*keys {
		t.Errorf("%d keys took %d seats", 2*keys, seats)
	}
}

func TestSafetyKeysOfAFullLobbyLeaveRoomForOthers(t *testing.T) {
	const node, joins = "node-1", 900
	e := rig.Shared(t)
	other := *e
	other.Namespace = e.NewNamespace()
	other.CreateSet("arena", 1, rig.OnNode(node))
	a := e.Allocator(rig.AnyReplica)
	keysMatches(e, a, map[string]string{"lobby": node})
	fill := keysJoin(e, 0, "lobby")
	fill.Lists = map[string]*allocation.ListAction{"players": {}}
	for i := range 1000 {
		fill.Lists["players"].AddValues = append(fill.Lists["players"].AddValues, fmt.Sprintf("00000000-0000-4000-8000-%012d", i))
	}
	e.AllocateWith(a.GRPC, fill)

	var group errgroup.Group
	group.SetLimit(4)
	for key := range joins {
		group.Go(func() error { _, err := a.GRPC(e.Ctx, keysJoin(e, 1, "lobby"), fmt.Sprint(key)); return err })
	}
	e.Must(group.Wait())
	if seats := keysSeats(e, a, "lobby"); seats != joins {
		t.Errorf("%d keys took %d seats", joins, seats)
	}
	relRetry(&other, a.GRPC, "arena", "0")

	m, err := e.AgentMetrics(e.Ctx, node)
	e.Must(err)
	for namespace, most := range map[string]float64{e.Namespace: 2 * joins, other.Namespace: 2} {
		label := `game_namespace="` + namespace + `"`
		if used, limit := m.Sum("berth_agent_key_records", label), m.Sum("berth_agent_key_records_limit", label); used < most/2 || used > most || limit != 100_000 {
			t.Errorf("namespace %s has %v of %v records", namespace, used, limit)
		}
	}
}
