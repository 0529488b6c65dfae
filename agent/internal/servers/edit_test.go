package servers

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/match"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func editOf(t *testing.T, text string) *agentpb.EditRequest {
	t.Helper()
	req := &agentpb.EditRequest{}
	if err := prototext.Unmarshal([]byte(text), req); err != nil {
		t.Fatal(err)
	}
	return req
}

func TestEdit(t *testing.T) {
	const take, end = `was {state: "Ready"} to {state: "Allocated" allocation: "mine"}`, `was {state: "Ready"} to {state: "Shutdown"}`
	const seen = `was {state: "Allocated" allocation: "try"} `
	rooms := func(was, to string) string {
		return `was {counters {key: "rooms" value {` + was + `}}} to {counters {key: "rooms" value {` + to + `}}}`
	}
	players := func(to string) string { return `to {lists {key: "agones.dev/players" value {` + to + `}}}` }
	for name, c := range map[string]struct {
		steps []step
		edit  string
		// want is the state afterwards, or the reason for the refusal after an exclamation mark.
		want string
	}{
		"an allocation":               {nil, take, "Allocated"},
		"a second caller":             {[]step{allocate}, take, "!Stale"},
		"a repeat":                    {[]step{allocate}, `was {state: "Ready"} to {state: "Allocated" allocation: "try"}`, "Allocated"},
		"a retired server":            {[]step{retire(reasons.ScaleDown)}, take, "!NoMatch"},
		"a draining node":             {[]step{cordon}, take, "!NoMatch"},
		"a server that is over":       {[]step{exit(0)}, `to {state: "Ready"}`, "!Ended"},
		"a reservation is taken up":   {[]step{reserve}, `was {state: "Reserved" allocation: "own"} to {state: "Allocated" allocation: "mine"}`, "Allocated"},
		"a match is not reserved":     {[]step{allocate}, seen + `to {state: "Reserved" allocation: "mine"}`, "!InvalidEdit"},
		"a release":                   {[]step{allocate}, seen + `to {state: "Ready"}`, "Ready"},
		"one from before a join":      {[]step{allocate, allocate}, `was {state: "Allocated" allocation: "try" last_allocated: 1002000000000} to {state: "Ready"}`, "!Stale"},
		"one from after it":           {[]step{allocate, allocate}, `was {state: "Allocated" allocation: "try" last_allocated: 1003000000000} to {state: "Ready"}`, "Ready"},
		"a release of an older match": {[]step{sdkAllocate}, seen + `to {state: "Ready"}`, "!Stale"},
		"an ending":                   {nil, end, "Shutdown"},
		"one that is too late":        {[]step{allocate}, end, "!Stale"},
		"or too late for opsState":    {[]step{ops(v1alpha1.OpsAllocated)}, end, "!Stale"},
		"one that knows of opsState":  {[]step{ops(v1alpha1.OpsAllocated)}, `was {state: "Allocated"} to {state: "Shutdown"}`, "Shutdown"},
		"a release against opsState":  {[]step{ops(v1alpha1.OpsAllocated)}, `to {state: "Ready"}`, "!InvalidEdit"},
		"back to the start":           {nil, `to {state: "Starting"}`, "!InvalidEdit"},
		"a counter that has changed":  {[]step{allocate}, rooms("capacity: 5", "count: 2 capacity: 5"), "!Stale"},
		"a count past its capacity":   {nil, rooms("capacity: 5", "count: 6 capacity: 5"), "!InvalidEdit"},
		"an unknown counter":          {nil, `to {counters {key: "other"}}`, "!InvalidEdit"},
		"an unknown list":             {nil, `to {lists {key: "other"}}`, "!InvalidEdit"},
		"a list past its capacity":    {nil, players(`capacity: 1 values: ["a", "b"]`), "!InvalidEdit"},
		"a value twice":               {nil, players(`capacity: 2 values: ["a", "a"]`), "!InvalidEdit"},
		"a long value":                {nil, players(`capacity: 2 values: "` + strings.Repeat("a", 129) + `"`), "!InvalidEdit"},
		"too much metadata":           {nil, `annotations {key: "a" value: "` + strings.Repeat("a", match.MaxMetadataBytes) + `"}`, "!MetadataFull"},
		"an invalid label":            {nil, `labels {key: "a" value: "b c"}`, "!InvalidEdit"},
		"an invalid annotation":       {nil, `annotations {key: "a b"}`, "!InvalidEdit"},
	} {
		s, _ := play(t, true, append([]step{sdkReady}, c.steps...)...)
		refused := Edit(s.Server, editOf(t, c.edit), s.f.Now)
		got := "!" + refused.GetReason()
		if refused == nil {
			Settle(s.Server, s.f)
			got = s.State
		}
		if got != c.want {
			t.Errorf("%s: got %s (%s), want %s", name, got, refused.GetMessage(), c.want)
		}
	}
}

func TestAnEditIsMadeWholeAndOnce(t *testing.T) {
	s, _ := play(t, true, sdkReady, allocate, sdkReady)
	req := editOf(t, `was {state: "Ready" counters {key: "rooms" value {count: 1 capacity: 5}}} labels {key: "by" value: "me"} remove_labels: "map"
		to {state: "Reserved" allocation: "mine" counters {key: "rooms" value {count: 2 capacity: 9}} lists {key: "agones.dev/players" value {capacity: 1 values: "ann"}}}`)
	req.ReservedUntil = s.f.Now.Add(time.Minute).UnixNano()
	if refused := Edit(s.Server, req, s.f.Now); refused != nil || s.AllocationID() != "mine" || len(s.Labels) != 1 || s.Labels["by"] != "me" ||
		s.Counters["rooms"].GetCapacity() != 9 || len(s.Lists[v1alpha1.PlayersList].GetValues()) != 1 || s.Allocation.GetReservedUntil() != req.ReservedUntil {
		t.Fatalf("got %v, %v", refused, s.Server)
	}
	again := proto.CloneOf(s.Server)
	if refused := Edit(again, req, s.f.Now.Add(time.Second)); refused != nil || !proto.Equal(again, s.Server) {
		t.Errorf("a repeat gives %v, %v", refused, again)
	}
}
