package history

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

func newHistory(warned func()) *History {
	return New(slog.New(slog.DiscardHandler), Register(prometheus.NewRegistry(), func() *agentpb.Inspection { return nil }), warned)
}

func TestOnlyAChangeOfAWarningIsNews(t *testing.T) {
	changes := 0
	h := newHistory(func() { changes++ })
	for i, step := range []struct {
		err     error
		changes int
	}{{nil, 0}, {errors.New("full"), 1}, {errors.New("full"), 1}, {errors.New("read-only"), 2}, {nil, 3}, {nil, 3}} {
		h.Warn(reasons.JournalUnwritable, step.err)
		if stands := step.err != nil; changes != step.changes || len(h.Decisions()) != changes || (h.Warning(reasons.JournalUnwritable) != nil) != stands || (len(h.Warnings()) == 1) != stands {
			t.Errorf("step %d: %d changes, and the warnings %v", i, changes, h.Warnings())
		}
	}
}

func TestOnlyTheLatestDecisionsAreKept(t *testing.T) {
	h := newHistory(nil)
	for i := range length + 10 {
		h.Decide(strconv.Itoa(i), "Leased", "", "")
	}
	if all := h.Decisions(); len(all) != length || all[0].GetSubject() != "10" {
		t.Errorf("got %d decisions, from %v", len(all), all[0])
	}
}

func TestDecisionsAreInPlainWords(t *testing.T) {
	h := newHistory(nil)
	spec := &agentpb.RunSpec{Ports: []*agentpb.Port{{Name: "game", Udp: true, Count: 2, HostPort: 7000}}}
	var old *agentpb.Server
	for _, cur := range []*agentpb.Server{
		{Spec: spec, State: "Starting"},
		{Spec: spec, State: "Allocated"},
		{Spec: spec, State: "Allocated", WindDown: &agentpb.WindDown{Reason: "NodeDrain"}},
		{Spec: spec, State: "Allocated", WindDown: &agentpb.WindDown{Reason: "NodeDrain", Deadline: 1}},
		{Spec: spec, State: "Allocated"},
	} {
		h.Record(old, cur)
		old = cur
	}
	var got []string
	for _, d := range h.Decisions() {
		got = append(got, strings.TrimSpace(d.GetAction()+" "+d.GetReason()+d.GetMessage()))
	}
	if want := []string{"Leased game=7000 game-1=7001", "Allocated", "AskedToFinish NodeDrain", "MayPlayOn the drain was called off"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestARemovalIsCountedUnderItsCause(t *testing.T) {
	registry := prometheus.NewRegistry()
	h := New(slog.New(slog.DiscardHandler), Register(registry, func() *agentpb.Inspection { return nil }), nil)
	old := &agentpb.Server{State: "Ready", Retired: string(reasons.ScaleDown)}
	h.Record(old, &agentpb.Server{State: "Shutdown", FormerState: "Ready", Reason: string(reasons.PodDeleted), Retired: old.Retired})
	families, err := registry.Gather()
	if text := fmt.Sprint(families); err != nil || !strings.Contains(text, string(reasons.ScaleDown)) || !strings.Contains(text, "berth_agent_paused") {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestOnlyServersWithoutARecordAreAssumedInUse(t *testing.T) {
	registry := prometheus.NewRegistry()
	Register(registry, func() *agentpb.Inspection {
		return &agentpb.Inspection{Servers: []*agentpb.Server{{State: "Allocated"}, {State: "Allocated", Reason: string(reasons.JournalLost)}}}
	})
	families, err := registry.Gather()
	for _, f := range families {
		if f.GetName() == "berth_agent_servers_assumed_in_use" && f.GetMetric()[0].GetGauge().GetValue() == 1 {
			return
		}
	}
	t.Errorf("got %v, %v", families, err)
}
