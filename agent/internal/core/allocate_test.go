package core

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
)

func TestAReplyLeavesOutOnlyWhatTheCoordinatorKnows(t *testing.T) {
	w := newWorld(t, 2)
	w.start("a", "b")
	allocate := func(known *agentpb.Server, join, wantBrief bool) {
		t.Helper()
		reply, err := w.Allocate(t.Context(), &agentpb.AllocateRequest{
			Attempt: "attempt", Namespace: "games", Run: "a", Selector: &agentpb.Selector{Allocated: join}, Known: known.GetVersion(),
		})
		w.check(err)
		got := reply.GetServer()
		if brief := got.GetSpec() == nil; brief != wantBrief {
			t.Errorf("got %v", reply)
		}
		if got.Complete(known); !proto.Equal(got, w.server(got.GetSpec().GetRun())) {
			t.Errorf("the coordinator is left with %v", got)
		}
	}
	first := w.server("a")
	allocate(first, false, true)
	allocate(first, true, true)
	allocate(nil, true, false)
	allocate(&agentpb.Server{Version: w.server("a").GetVersion() + 1}, true, false)
	allocate(w.server("a"), false, false) // which gets b

	_, err := w.Direct("a", &agentpb.Directives{Labels: map[string]string{"map": "dust"}})
	w.check(err)
	allocate(first, true, false)
	allocate(w.server("a"), true, true)
	w.restart()
	allocate(first, true, false)
}
