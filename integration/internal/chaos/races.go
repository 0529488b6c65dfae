package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/gameclient"
	"berth.dev/berth/integration/internal/rig"
)

// This file has the faults that set a game against a caller. Each returns an error only if it could not begin.

const (
	shortMatch = time.Second
	// quarantine is ports.quarantine of the local cluster. After a clean exit, an address is its caller's for no longer.
	quarantine = 3 * time.Second
	// arriveWithin is how long a caller goes on trying the address of a game that has crashed.
	arriveWithin = 10 * time.Second
)

// take asks for a server of a set, with a new ticket each time, until it has one. The caller must close the match.
func (r *run) take(ctx context.Context, kind Kind, set string, length time.Duration) (m *match, err error) {
	var wait time.Duration
	if set == bufferSet {
		wait = 2 * time.Second
	}
	err = r.await(ctx, func(context.Context) error {
		a := r.request(r.ticket(Allocate, false, kind), set, waiting(r.scripts.GRPC, wait))
		if m = r.begin(a, set, length); m == nil {
			return fmt.Errorf("set %s gives no server (%s): %s", set, a.Code, r.servers.describe(set))
		}
		return nil
	})
	return m, err
}

// playOut plays a match that may be nil, and releases its server.
func (m *match) playOut() {
	if m == nil {
		return
	}
	defer m.close()
	if m.play() {
		m.finish(false)
	}
}

// nextCaller plays a match on whatever server a set has next, which may be the process that another caller has reached.
func (r *run) nextCaller(f Fault, set string) {
	m, err := r.take(r.Ctx, f.Kind, set, shortMatch)
	if err != nil {
		r.trouble("after %s: %v", f, err)
	}
	m.playOut()
}

// idleGame connects to a Ready game of a set. The match keeps its server from being released as empty, and has no
// allocation yet. The caller must close both.
func (r *run) idleGame(ctx context.Context, kind Kind, set string, length time.Duration) (*match, process, error) {
	gs, err := r.servers.ready(set)
	if err != nil {
		return nil, process{}, err
	}
	op := r.ticket(Allocate, false, kind)
	op.Seat = Seat{gs.Name, rig.ServerAddress(gs)}
	m := r.begin(answer{op, gs.Status.NodeName}, set, length)
	// While nobody leads, a status can show Ready for a server whose last match has yet to be released.
	if s, err := m.agentRecord(ctx); s.Phase() != v1alpha1.Ready {
		m.close()
		return nil, process{}, errors.Join(fmt.Errorf("the agent of %s does not hold it as Ready", gs.Name), err)
	}
	game, err := m.visit(ctx)
	if err == nil && game.name != gs.Name {
		game.Close()
		err = fmt.Errorf("%s now has the address of %s", game.name, gs.Name)
	}
	if err != nil {
		m.close()
		return nil, process{}, err
	}
	return m, game, nil
}

// crashBefore lets an idle game exit, and asks for it a moment later.
func (r *run) crashBefore(ctx context.Context, f Fault) error {
	set := f.Build.set()
	idle, game, err := r.idleGame(ctx, f.Kind, set, 0)
	if err != nil {
		return err
	}
	gone := idle.exit(game, f.ExitCode)
	game.Close()
	idle.close()
	if !gone {
		return errors.New("the game's exit was not seen")
	}
	time.Sleep(f.Delay)
	first := r.begin(r.request(r.ticket(Allocate, false, f.Kind), set, r.scripts.GRPC), set, quarantine+shortMatch)
	var group sync.WaitGroup
	group.Go(first.playOut)
	r.nextCaller(f, set)
	group.Wait()
	return nil
}

// crashAfter lets a game exit between its allocation and its player's arrival. The player keeps trying the address.
func (r *run) crashAfter(ctx context.Context, f Fault) error {
	set := f.Build.set()
	first, err := r.take(ctx, f.Kind, set, 0)
	if err != nil {
		return err
	}
	game, err := first.connect()
	if err != nil {
		r.record(first.step(Play))
		first.close()
		return nil
	}
	time.Sleep(f.Delay)
	first.exit(game, f.ExitCode)
	game.Close()

	until := first.op.Call + arriveWithin
	if f.ExitCode == 0 {
		until = first.op.Call + quarantine
	}
	trying, stop := context.WithDeadline(r.Ctx, r.start.Add(until))
	var group sync.WaitGroup
	group.Go(func() {
		defer first.close() // Until then the server may have a player, and no operator would release it.
		first.arrive(trying, game.instance)
	})
	r.nextCaller(f, set)
	stop()
	group.Wait()
	return nil
}

// arrive joins the first process other than the crashed one that answers for the match's server. When ctx ends, it
// ends that match as any other.
func (m *match) arrive(ctx context.Context, crashed string) {
	for ; ctx.Err() == nil; time.Sleep(packetEvery / 2) {
		game, err := m.visit(ctx)
		if err != nil {
			continue
		}
		found := ctx.Err() == nil && game.name == m.op.Seat.Name && game.instance != crashed
		if op := m.step(Arrive); found {
			if _, err := game.ask("JOIN " + op.Ticket); err == nil {
				op.Instance = game.instance
				m.record(op)
			}
			<-ctx.Done()
			m.exit(game, 0)
		}
		game.Close()
		if found {
			return
		}
	}
}

// sdkRace scales a set to zero, and has its game call Allocate or Reserve. A game that is told yes must outlive the stop.
func (r *run) sdkRace(ctx context.Context, f Fault) error {
	if err := r.scale(ctx, slowSet, 1); err != nil {
		return err
	}
	m, game, err := r.idleGame(ctx, f.Kind, slowSet, f.Delay+slowStop+2*shortMatch)
	if err != nil {
		return err
	}
	defer m.close()
	defer game.Close()
	if err := r.scale(ctx, slowSet, 0); err != nil {
		return err
	}
	time.Sleep(f.Delay)
	op := m.step(Allocate)
	reply, err := gameclient.Exchange(game, "SDK POST "+f.Call, exitTimeout)
	if err == nil && strings.HasPrefix(reply.Text, "200 ") {
		r.record(op)
		if m.own = game.instance; m.play() {
			m.finish(true)
		}
	} else {
		m.exit(game, 0) // A call that got no answer may yet put the server in use.
	}
	call, cancel := context.WithTimeout(r.Ctx, exitTimeout)
	defer cancel()
	_ = r.scale(call, slowSet, 1) // This only gives the next race a head start.
	return nil
}

// lateRepeat repeats a key during its match, and again once its server is in another.
func (r *run) lateRepeat(ctx context.Context, f Fault) error {
	key := r.ticket(Allocate, true, f.Kind)
	var first *match
	err := r.await(ctx, func(context.Context) error {
		a := r.request(key, repeatSet, r.scripts.GRPC)
		if first = r.begin(a, repeatSet, 0); first != nil {
			return nil
		}
		if a.granted() || a.Code == matchOver {
			key = r.ticket(Allocate, true, f.Kind)
		}
		return fmt.Errorf("set %s gives no server: %s %s", repeatSet, a.Code, a.Message)
	})
	if err != nil {
		r.servers.giveUp(key.Ticket)
		return err
	}
	r.request(key, repeatSet, r.scripts.REST)
	first.playOut()
	second, err := r.take(r.Ctx, f.Kind, repeatSet, 0)
	if err != nil {
		r.trouble("after %s: %v", f, err)
		return nil
	}
	defer second.playOut()
	// A release reaches the agent through the leader. If a stand-in served, the first match may still be on, and its key good.
	if second.op.Seat.Name != first.op.Seat.Name {
		return nil
	}
	for range 5 {
		if !r.request(key, repeatSet, r.scripts.GRPC).unknown() {
			break
		}
		time.Sleep(askEvery)
	}
	return nil
}
