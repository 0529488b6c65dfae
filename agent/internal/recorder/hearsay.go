package recorder

import (
	"context"
	"slices"
	"time"

	"berth.dev/berth/agent/internal/story"
	"berth.dev/berth/api/impl/agentpb"
)

// presumedFor is how long after a presumed ending a coordinator may still tell of the exit.
const presumedFor = 10 * time.Minute

// Exited takes an exit that a coordinator saw as the ending of a match for which this node has only presumed one. The store
// does that too, but one that starts empty has only the nodes' word.
func (r *Recorder) Exited(ctx context.Context, exit *agentpb.Exit) (*agentpb.ExitResponse, error) {
	reply := &agentpb.ExitResponse{}
	return reply, r.call(ctx, func() { reply.Open = r.takeExit(exit) })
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

// Remind takes a server as a coordinator last saw it before the node lost its journal. An agent that is killed just after
// a reply may not have written the record, and the GameServer may never have shown that match.
func (r *Recorder) Remind(ctx context.Context, was *agentpb.Server) error {
	return r.call(ctx, func() {
		r.follow()
		r.take(change{run: was.GetSpec().GetRun(), server: was, at: time.Now()}, (*story.Run).Remind)
		r.save(false)
	})
}
