package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"berth.dev/berth/api/reasons"
)

func with(o Op, edit func(*Op)) Op {
	edit(&o)
	return o
}

func visit(at time.Duration, ticket string, seat Seat, instance string, started time.Duration, callers string) Op {
	return with(op(Visit, at, ticket, seat), func(o *Op) { o.Instance, o.Started, o.Tickets = instance, started, callers })
}

func crash(at time.Duration, seat Seat) Op { return op(Exit, at, "idle", seat) }

func join(at time.Duration, ticket, lobby string) Op {
	return with(grant(at, ticket, one), func(o *Op) { o.Verb, o.Lobby = Join, lobby })
}

func failedJoin(at time.Duration, ticket string, code codes.Code) Op {
	return with(fail(at, ticket, code), func(o *Op) { o.Verb = Join })
}

func count(at time.Duration, lobby string, counter int, list string) Op {
	return with(op(Count, at, lobby, one), func(o *Op) { o.Counter, o.Tickets = counter, list })
}

func TestEvidence(t *testing.T) {
	early := func(o Op, by time.Duration) Op { return with(o, func(o *Op) { o.Call -= by }) }
	arrive := with(op(Arrive, 0, "a", one), func(o *Op) { o.Instance = "y" })
	probe := func(at time.Duration, code codes.Code) Op {
		return with(failedJoin(at, "k", code), func(o *Op) { o.Fault = DeadNode })
	}
	reply := func(at time.Duration, id string, repeat bool) Op {
		return with(grant(at, "k", one), func(o *Op) { o.ID, o.Repeat = id, repeat })
	}
	ended := func(reason reasons.Reason, evicted ...string) History {
		return History{Endings: []Ending{{time.Second, one.Name, "run", reason, ""}}, Evicted: evicted}
	}
	for name, test := range map[string]struct {
		history History
		want    Breach
	}{
		"a process saw callers in turn":       {ops(release(0, "a", one, "x"), visit(1, "b", one, "x", 0, "a b")), ""},
		"a process saw two at once":           {ops(visit(1, "b", one, "x", 0, "a b"), visit(2, "b", one, "x", 0, "a b")), DoubleAllocation},
		"a process saw one before a release":  {ops(visit(0, "b", one, "x", 0, "a b"), release(1, "a", one, "x")), DoubleAllocation},
		"another process was released":        {ops(release(0, "a", one, "y"), visit(1, "b", one, "x", 0, "a b")), DoubleAllocation},
		"a late player has a process alone":   {ops(arrive, play(1, "b", two, two.Name, "z")), ""},
		"a late player shares a process":      {ops(arrive, play(1, "b", one, one.Name, "y")), DoubleAllocation},
		"an exit is 100 ms old":               {ops(crash(0, one), early(grant(2, "a", one), 900*time.Millisecond)), DeadServer},
		"an exit is 99 ms old":                {ops(crash(0, one), early(grant(2, "a", one), 901*time.Millisecond)), ""},
		"another server is given":             {ops(crash(0, one), grant(2, "a", two)), ""},
		"the game restarted before the reply": {ops(crash(0, one), grant(2, "a", one), visit(4, "a", one, "y", 2*time.Second, "a")), ""},
		"the game restarted after the reply":  {ops(crash(0, one), grant(2, "a", one), visit(4, "a", one, "y", 3*time.Second, "a")), DeadServer},
		"only an earlier process was seen":    {ops(visit(1, "idle", one, "x", time.Second, ""), crash(2, one), grant(4, "a", one)), DeadServer},
		"joins stand once":                    {ops(count(0, "L", 0, ""), join(0, "a", "L"), join(1, "k", "L"), join(2, "k", "L"), count(3, "L", 2, "a k")), ""},
		"a join of unknown outcome stands":    {ops(failedJoin(0, "a", codes.Unavailable), count(1, "L", 1, "a")), ""},
		"a join stands in two lobbies":        {ops(failedJoin(0, "a", codes.Unavailable), count(1, "L", 1, "a"), count(1, "M", 1, "a")), WrongActions},
		"a join stands beside its reply's":    {ops(join(0, "a", "L"), count(1, "M", 1, "a")), WrongActions},
		"a lobby has lost its name":           {ops(join(0, "a", unnamedLobby), count(1, "M", 1, "a")), ""},
		"a join is counted twice":             {ops(join(0, "a", "L"), count(1, "L", 2, "a"), count(2, "L", 2, "a")), WrongActions},
		"a join is missing":                   {ops(join(0, "a", "L"), count(1, "L", 1, "aa")), WrongActions},
		"a refused join stands":               {ops(failedJoin(0, "a", codes.ResourceExhausted), count(1, "L", 1, "a")), WrongActions},
		"a new key is answered in the end":    {ops(probe(0, codes.Unavailable), probe(1, codes.ResourceExhausted)), ""},
		"a new key is never answered":         {ops(probe(0, codes.Unavailable), probe(1, codes.DeadlineExceeded)), StalledKey},
		"a repeat is marked":                  {ops(reply(0, "id", false), reply(1, "id", true)), ""},
		"a repeat is the first reply heard":   {ops(reply(0, "id", true)), ""},
		"a repeat is not marked":              {ops(reply(0, "id", false), reply(1, "id", false)), UnmarkedReply},
		"a repeat has another id":             {ops(reply(0, "id", false), reply(1, "other", true)), UnmarkedReply},
		"a reply has no id":                   {ops(reply(0, "", false)), UnmarkedReply},
		"a run crashed":                       {ended(reasons.Crashed), ""},
		"a run was evicted":                   {ended(reasons.Evicted, "run"), ""},
		"another run was evicted":             {ended(reasons.Evicted, "other"), ServerEnded},
		"a run lost its port":                 {ended(reasons.PortConflict), ServerEnded},
		"a former leader wrote":               {History{LateWrites: []Write{{time.Second, "a"}, {2 * time.Second, "b"}}}, FormerLeader},
	} {
		t.Run(name, func(t *testing.T) { expect(t, test.history, test.want) })
	}
}

func TestViolationTellsItsStory(t *testing.T) {
	var h History
	for i := range time.Duration(50) {
		h.Ops = append(h.Ops, played(4*i, fmt.Sprint("innocent", int(i)), one, fmt.Sprint("x", i))...)
	}
	h.Ops = append(h.Ops, grant(300, "first", one), grant(302, "second", one))
	strike := func(kind Kind, at time.Duration) Strike {
		return Strike{Fault{Kind: kind}, at * time.Second, at * time.Second}
	}
	h.Strikes = []Strike{strike(PauseAPI, 100), strike(KillAgent, 301), strike(CrashBefore, 301), strike(Drain, 400)}
	h.Statuses = []Status{{301 * time.Second, one.Name, "Ready again"}, {301 * time.Second, two.Name, "bystander"}}
	found := Check(h)
	if len(found) != 1 || !slices.Equal(found[0].Faults, []Kind{KillAgent}) {
		t.Fatalf("want one violation that blames kill-agent, got %v", found)
	}
	story := h.story(found[0])
	for text, want := range map[string]bool{"first": true, "second": true, "kill-agent": true, "Ready again": true, "innocent": false, "pause-api": false, "bystander": false} {
		if strings.Contains(story, text) != want {
			t.Errorf("%q should be in the story: %t\n%s", text, want, story)
		}
	}

	h.Ops[len(h.Ops)-1].Fault = CrashBefore
	if found = Check(h); !slices.Equal(found[0].Faults, []Kind{CrashBefore}) {
		t.Errorf("evidence that is part of a fault should blame that alone, and blames %v", found[0].Faults)
	}
}
