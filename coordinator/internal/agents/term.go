package agents

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/term"
	"berth.dev/berth/coordinator/internal/leader"
)

const (
	// announceWait is the most that a slow agent delays a new leader.
	announceWait = 500 * time.Millisecond
	// announceEvery spaces the attempts to tell the agents that have not heard.
	announceEvery   = 250 * time.Millisecond
	announceTimeout = 3 * time.Second
)

// withTerm makes a call that a leader's context is behind carry its term, or fail if that is over.
func withTerm(ctx context.Context) (context.Context, error) {
	t := leader.TermOf(ctx)
	if t == nil {
		return ctx, nil
	}
	return term.Send(ctx, t.Number), t.Permit()
}

func sendTerm(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	ctx, err := withTerm(ctx)
	if err != nil {
		return err
	}
	return invoke(ctx, method, req, reply, conn, options...)
}

func sendTermOnStream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	ctx, err := withTerm(ctx)
	if err != nil {
		return nil, err
	}
	return open(ctx, desc, conn, method, options...)
}

// Announce tells each agent of the term in ctx, until ctx ends, so that the agent refuses the former leader even if this
// one has no command for it. It closes told once the live agents have answered, or have had their time.
// An agent is told once: one that restarts reads the Lease before it obeys anyone.
func (v *View) Announce(ctx context.Context, told chan<- struct{}) {
	proceed := sync.OnceFunc(func() { close(told) })
	defer proceed()
	defer time.AfterFunc(announceWait, proceed).Stop()
	var (
		calls sync.WaitGroup
		asked sync.Map // the names of the nodes that have heard, or are being told
	)
	defer calls.Wait()
	for first := true; ; first = false {
		for _, name := range v.live() {
			if _, done := asked.Load(name); !done {
				asked.Store(name, nil)
				calls.Go(func() {
					if v.announce(ctx, name) != nil {
						time.AfterFunc(announceEvery, func() { asked.Delete(name) })
					}
				})
			}
		}
		if first {
			calls.Wait()
			proceed()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(announceEvery):
		}
	}
}

func (v *View) live() (names []string) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, n := range v.list {
		if n.Live {
			names = append(names, n.Name)
		}
	}
	return names
}

// announce sends a command that changes nothing, in an agent of any version.
func (v *View) announce(ctx context.Context, node string) error {
	agent, err := v.Client(node)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	_, err = agent.Cancel(ctx, &agentpb.RunRequest{})
	return err
}
