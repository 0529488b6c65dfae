package core

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func TestANodeThatCannotAllocateSaysSo(t *testing.T) {
	for name, fault := range map[string]func(*world) (mend func()){
		"journal": func(w *world) func() {
			w.check(w.book.Close())
			return func() { w.journal, _ = w.openJournal() }
		},
		"kubelet": func(w *world) func() {
			w.kubeletErr = context.DeadlineExceeded
			return func() { w.kubeletErr = nil }
		},
	} {
		w := newWorld(t, 2)
		w.start("a")
		watcher, mend := w.Watch(), fault(w)
		watcher.Next()
		look := func() *agentpb.Report { w.AskKubelet(t.Context()); w.tick(); return watcher.Next() }
		w.AskKubelet(t.Context())
		if got, _ := w.take("1", "a", false); got != "" {
			t.Fatalf("%s: the allocation worked", name)
		}
		if report := look(); !strings.Contains(report.GetNode().GetPaused(), name) || report.GetCounts().GetReady() != 0 {
			t.Errorf("%s: the report is %v", name, report)
		}
		mend()
		if report := look(); report.GetNode() == nil || report.GetNode().GetPaused() != "" || report.GetCounts().GetReady() != 1 {
			t.Errorf("%s: once mended, the report is %v", name, report)
		}
		w.wantTake("2", "a", false, "a")
	}
}

func TestAPodStaysItsRunsWhateverItsLabel(t *testing.T) {
	for _, label := range []string{"", "b", "other"} {
		for name, meanwhile := range map[string]func(*world){"at once": func(*world) {}, "after a restart": (*world).restart, "without a journal": (*world).loseJournal} {
			w := newWorld(t, 2)
			w.start("a", "b")
			w.wantTake("1", "a", false, "a")
			w.truth["a"].Labels = map[string]string{v1alpha1.LabelRun: label}
			meanwhile(w)
			w.connect()
			if a, b := w.server("a"), w.server("b"); !a.InUse() || a.GetPod().GetUid() != "uid-a" || b.GetPod().GetUid() != "uid-b" {
				t.Errorf("label %q, %s: got %v and %v", label, name, a, b)
			}
		}
	}
}

func TestAServerWithoutRoomNamesTheLimitUntilAKeyIsRemoved(t *testing.T) {
	w := newWorld(t, 1)
	w.start("a")
	join := func(i int) reasons.Cause {
		reply, err := w.Allocate(t.Context(), &agentpb.AllocateRequest{
			Attempt: fmt.Sprint(i), Namespace: "games", Selector: &agentpb.Selector{Allocated: i > 0},
			Annotations: map[string]string{fmt.Sprint("k", i): strings.Repeat("x", 4<<10)},
		})
		w.check(err)
		return reply.GetRefusal().Cause()
	}
	for i := range 39 {
		if refused := join(i); refused.Reason != "" {
			t.Fatalf("allocation %d: %v", i, refused)
		}
	}
	if refused := join(39); refused.Reason != reasons.MetadataFull || !strings.Contains(refused.Message, "160 KiB") {
		t.Errorf("got %v", refused)
	}
	_, err := w.RemoveMetadata("a", nil, []string{"k0"})
	if refused := join(40); err != nil || refused.Reason != "" {
		t.Errorf("after a removal, got %v, %v", refused, err)
	}
}

func TestARecordThatIsTooLargeToStoreEndsSmall(t *testing.T) {
	w := newWorld(t, 1)
	w.start("a")
	games := Games{w.Core}
	_, err := games.Edit("a", func(s *agentpb.Server) error {
		s.Lists = map[string]*agentpb.List{"players": {Capacity: 1000, Values: slices.Repeat([]string{strings.Repeat("<", 128)}, 1000)}}
		return nil
	})
	w.check(err)
	w.check(games.Shutdown("a"))
	if s := w.server("a"); !s.Phase().Ended() || len(s.GetLists()["players"].GetValues()) > 0 {
		t.Errorf("it is %s, with %d bytes", s.Phase(), proto.Size(s))
	}
}
