package forward

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/takeback"
	"berth.dev/berth/coordinator/internal/waiting"
)

// maxDraws all but surely finds a key while two of 16 keepers are able, which leaves one in 40.
const maxDraws = 512

// takeUnkeyed gives the step a key of its own if it leaves this cluster, so that a lost reply can be asked for again.
func (j *journey) takeUnkeyed(ctx context.Context, s *step) error {
	if s.Local() {
		return j.askHere(ctx, s)
	}
	try := &peerpb.Try{Key: []byte(drawKey(s)), Number: 1, Install: j.installOf(s), Once: true}
	if try.GetInstall() == "" {
		_, err := j.askPlainly(ctx, s)
		if err != nil {
			j.leaked.Inc()
		}
		return err
	}
	j.abroad.Add(1)
	defer j.abroad.Add(-1)
	_, err := j.ask(ctx, s, try, true)
	takeBack := func() {
		try.Settle, try.Abandon = true, true
		j.abandon(orphan{j.req.Namespace, s.ID, try})
	}
	switch {
	case err != nil && !isFinal(err), j.result != nil && ctx.Err() != nil:
		j.result, j.servedBy = nil, ""
		takeBack()
	case j.result != nil:
		j.result.TakeBack = takeBack
	}
	return err
}

// drawKey avoids the keys that the step's cluster has said it cannot record.
func drawKey(s *step) string {
	key := rand.Text()
	for n := 0; n < maxDraws && allocator.Stops(s.outage, s.Namespace, key, 1); n++ {
		key = rand.Text()
	}
	return key
}

func (j *journey) askHere(ctx context.Context, s *step) error {
	req := *j.req
	req.Reach, req.Namespace = nil, s.Namespace
	var result *allocator.Result
	var err error
	left := j.watch(s, func(leave <-chan struct{}) {
		result, err = j.cfg.Host.Servers.Allocate(ctx, &req, waiting.Terms{Wait: &s.wait, Stop: leave, Passing: s.passing})
	})
	switch {
	case err == nil:
		j.serve(s, result)
	case left && errors.Is(err, waiting.ErrShuttingDown):
		j.note(s, nil, true)
	case allocator.MayGoOn(err):
		j.note(s, refusalMessage(err), false)
	default:
		return err
	}
	return nil
}

// orphan is a try that may have a server which no caller has.
type orphan struct {
	namespace, cluster string
	try                *peerpb.Try
}

func (o orphan) Entry() takeback.Entry {
	try, _ := proto.Marshal(o.try) // its request was decoded from a caller's
	return takeback.Entry{Attempt: string(o.try.GetKey()), Namespace: o.namespace, Cluster: o.cluster, Try: try, Expires: time.Now().Add(agentpb.KeyLife)}
}

func (r *Router) abandon(o orphan) {
	if err := r.orphans.Add(o); err != nil {
		r.giveUp(o, err)
	}
}

func (r *Router) giveUp(o orphan, why error) {
	r.leaked.Inc()
	r.cfg.Log.Warn("could not take back an allocation in another cluster; a server there may stay Allocated and empty",
		"cluster", o.cluster, "namespace", o.namespace, "attempt", string(o.try.GetKey()), "error", why)
}

// Run takes back allocations that reached no caller, until ctx ends. It then logs those that are left, and returns nil.
func (r *Router) Run(ctx context.Context) error {
	r.orphans.Run(ctx, r.takeBack, r.giveUp)
	return nil
}

// Drain is like the Allocator's, for allocations in other clusters. Call it before Run and the Directory stop.
func (r *Router) Drain(ctx context.Context) { r.orphans.Drain(ctx, &r.abroad) }

// takeBack asks for as long as the other cluster remembers the try.
func (r *Router) takeBack(ctx context.Context, o orphan) error {
	ctx, cancel := context.WithTimeout(ctx, agentpb.KeyLife)
	defer cancel()
	for {
		_, _, err := r.sendAbroad(ctx, o.namespace, o.cluster, o.try)
		if err == nil || isFinal(err) {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(r.timing.again):
		}
	}
}

// Resume is like the Allocator's, for an allocation in another cluster.
func (r *Router) Resume(ctx context.Context, e takeback.Entry) (done bool) {
	o := orphan{e.Namespace, e.Cluster, &peerpb.Try{}}
	err := proto.Unmarshal(e.Try, o.try)
	if time.Now().After(e.Expires) {
		err = allocator.ErrExpired
	}
	if err != nil {
		r.giveUp(o, err)
		return true
	}
	_, _, err = r.sendAbroad(ctx, o.namespace, o.cluster, o.try)
	return err == nil || isFinal(err)
}
