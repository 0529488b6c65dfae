package chaos

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/integration/internal/rig"
)

const (
	setName = "chaos"
	players = 12
	// ticketKey is the annotation by which an allocated server names the request that took it.
	ticketKey = "chaos.test/ticket"
)

// Options describe a run.
type Options struct {
	// Seed fixes the plan, and the players' and the scaler's choices. It cannot fix the cluster's timing.
	Seed   uint64
	Faults int
	// Kinds are the kinds of fault to use. Nil means all.
	Kinds []Kind
	// Silence is how long a game may fail to answer before its match counts as ended. The default is a minute.
	Silence time.Duration
}

type run struct {
	*rig.Env
	start time.Time
	// calm is closed when the faults are over. Players then finish their tickets and go.
	calm chan struct{}
	// webhook is held for reading by faults that can keep the API server from the eviction webhook.
	webhook sync.RWMutex

	mu     sync.Mutex
	report Report
}

// Run plays matches under faults, undoes the faults, and judges the history. The Env must be Exclusive.
func Run(e *rig.Env, opts Options) Report {
	e.T.Helper()
	opts.Silence = cmp.Or(opts.Silence, time.Minute)
	if opts.Kinds == nil {
		opts.Kinds = Kinds
	}
	r := &run{Env: e, calm: make(chan struct{}), report: Report{Options: opts}}
	var nodes []string
	for _, node := range e.Cluster.Nodes() {
		nodes = append(nodes, node.Name)
	}
	before, err := r.heldPorts(e.Ctx)
	e.Must(err)
	e.CreateSet(setName, players+2, rig.Distributed)
	e.WaitReady(setName, players+2)

	var crowd []*player
	for i := range players {
		crowd = append(crowd, &player{
			run: r, id: i, random: rand.New(rand.NewPCG(opts.Seed, uint64(i+2))), silence: opts.Silence,
			clients: [2]*rig.Allocator{e.Allocator(rig.AnyReplica), e.Allocator(rig.AnyReplica)},
		})
	}
	r.start = time.Now()
	var playing, scaling sync.WaitGroup
	for _, p := range crowd {
		playing.Go(p.attend)
	}
	churning, stopChurn := context.WithCancel(e.Ctx)
	scaling.Go(func() { r.churn(churning, rand.New(rand.NewPCG(opts.Seed, 1))) })
	r.inflict(Plan(opts.Seed, opts.Faults, opts.Kinds, nodes))
	took := r.now()
	close(r.calm)
	playing.Wait()
	stopChurn()
	scaling.Wait()

	if err := r.settle(before); err != nil {
		r.trouble("%v\n%s", err, e.Describe(e.Ctx, e.Namespace))
	}
	r.report.Took, r.report.Violations = took, Check(r.report.History)
	return r.report
}

func (r *run) now() time.Duration { return time.Since(r.start) }

func (r *run) note(edit func(*Report)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.report)
}

func (r *run) record(op Op) {
	op.Return = r.now()
	r.note(func(report *Report) { report.Ops = append(report.Ops, op) })
}

func (r *run) trouble(format string, args ...any) {
	r.note(func(report *Report) { report.Troubles = append(report.Troubles, fmt.Sprintf(format, args...)) })
}

// churn keeps resizing the set and changing its template. Now and then it asks for no servers at all, so that every
// allocation of that moment races a removal.
func (r *run) churn(ctx context.Context, random *rand.Rand) {
	for step := 1; ctx.Err() == nil; step++ {
		// Pods are the slowest thing here to start, so a step makes few: the faults must find matches under way.
		replicas, pause, rollout := int32(players+1+2*(step%2)+random.IntN(2)), between(random, 2*time.Second, 4*time.Second), step%12 == 2
		call, cancel := context.WithTimeout(ctx, 10*time.Second)
		// A failed step is what the faults are for. The report counts those that worked.
		if set, err := r.Berth.Sets(r.Namespace).Get(call, setName, metav1.GetOptions{}); err == nil {
			if step%20 == 7 {
				replicas, pause = 0, pause/4
			}
			if replicas != *set.Spec.Replicas && r.patchSet(call, fmt.Sprintf(`{"replicas":%d}`, replicas)) == nil {
				r.note(func(report *Report) { report.Scalings++ })
			}
			if rollout && r.roll(call, step) == nil {
				r.note(func(report *Report) { report.Rollouts++ })
			}
		}
		cancel()
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (r *run) patchSet(ctx context.Context, spec string) error {
	_, err := r.Berth.Sets(r.Namespace).Patch(ctx, setName, types.MergePatchType, []byte(`{"spec":`+spec+`}`), metav1.PatchOptions{})
	return err
}

func (r *run) roll(ctx context.Context, step int) error {
	patch := `[{"op":"add","path":"/spec/gameServerTemplate/spec/containers/0/env","value":[{"name":"BUILD","value":"` + strconv.Itoa(step) + `"}]}]`
	_, err := r.Berth.Sets(r.Namespace).Patch(ctx, setName, types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
	return err
}
