package recorder

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"berth.dev/berth/agent/internal/story"
	"berth.dev/berth/api/impl/agentpb"
)

// presumedFor is how long after a presumed ending a coordinator may still tell of the exit.
const presumedFor = 10 * time.Minute

type lateExit struct {
	*agentpb.Exit
	open chan<- bool
}

// Exited takes an exit that a coordinator saw as the ending of a match for which this node has only presumed one. The store
// does that too, but one that starts empty has only the nodes' word.
func (r *Recorder) Exited(ctx context.Context, exit *agentpb.Exit) (*agentpb.ExitResponse, error) {
	open := make(chan bool, 1)
	select {
	case r.exits <- lateExit{exit, open}:
		return &agentpb.ExitResponse{Open: <-open}, nil
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
}

// takeExit reports whether the exit may yet turn out to be that of a match whose ending is not on this disk.
func (r *Recorder) takeExit(exit *agentpb.Exit) (open bool) {
	r.follow()
	r.presumed = slices.DeleteFunc(r.presumed, func(e *story.Entry) bool {
		explained := e.Explain(exit)
		if explained {
			r.unsaved[e.Record.ID] = e
		}
		return explained
	})
	r.save(false)
	for _, run := range r.runs {
		open = open || run.Open != nil && run.Open.MayHaveEndedBy(exit)
	}
	for _, e := range r.unsaved {
		open = open || e.MayHaveEndedBy(exit)
	}
	return open
}
