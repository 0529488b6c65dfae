package chaos

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
)

var one, two = Seat{"chaos-0", "10.0.0.1:7000"}, Seat{"chaos-1", "10.0.0.1:7001"}

// op lasts a second. A ticket that begins with k is keyed.
func op(verb Verb, at time.Duration, ticket string, seat Seat) Op {
	return Op{Verb: verb, Ticket: ticket, Keyed: ticket[0] == 'k', Seat: seat, Call: at * time.Second, Return: at*time.Second + time.Second - 1}
}

// grant is marked as a repeat, which the first reply that a caller hears may be too.
func grant(at time.Duration, ticket string, seat Seat) Op {
	return with(op(Allocate, at, ticket, seat), func(o *Op) { o.ID, o.Repeat = "id", true })
}

func finish(at time.Duration, ticket string, seat Seat) Op { return op(Finish, at, ticket, seat) }

func release(at time.Duration, ticket string, seat Seat, instance string) Op {
	o := finish(at, ticket, seat)
	o.Instance = instance
	return o
}

func fail(at time.Duration, ticket string, code codes.Code) Op {
	o := op(Allocate, at, ticket, Seat{})
	o.Code = code
	return o
}

func play(at time.Duration, ticket string, seat Seat, name, instance string) Op {
	o := op(Play, at, ticket, seat)
	o.Name, o.Instance = name, instance
	return o
}

func look(at time.Duration, ticket string, seat Seat, state string) Op {
	o := op(Look, at, ticket, seat)
	o.State = state
	return o
}

func played(at time.Duration, ticket string, seat Seat, instance string) []Op {
	return []Op{grant(at, ticket, seat), play(at+1, ticket, seat, seat.Name, instance), look(at+2, ticket, seat, "Allocated"), finish(at+3, ticket, seat)}
}

// expect requires one violation of a sort, or none if want is empty.
func expect(t *testing.T, h History, want Breach) {
	t.Helper()
	if got := Check(h); want == "" && len(got) > 0 || want != "" && (len(got) != 1 || got[0].Breach != want) {
		t.Errorf("got %v, want %q", got, want)
	}
}

func ops(ops ...Op) History { return History{Ops: ops} }

func TestCheck(t *testing.T) {
	left := func(h History, ticket string, strikes ...Strike) History {
		h.Leftovers, h.Strikes = []Leftover{{two, ticket}}, strikes
		return h
	}
	killed := func(kind Kind, at time.Duration) Strike {
		return Strike{Fault{Kind: kind}, at * time.Second, at * time.Second}
	}
	for name, test := range map[string]struct {
		history History
		want    Breach
	}{
		"two matches at once":               {ops(slices.Concat(played(0, "a", one, "x"), played(0, "k", two, "y"))...), ""},
		"a later run has the same seat":     {ops(slices.Concat(played(0, "a", one, "x"), played(4, "b", one, "y"))...), ""},
		"a grant overlaps the EXIT":         {ops(grant(0, "a", one), grant(2, "b", one), finish(2, "a", one)), ""},
		"a grant precedes the EXIT":         {ops(grant(0, "a", one), grant(1, "b", one), finish(2, "a", one)), DoubleAllocation},
		"two callers at the same moment":    {ops(grant(0, "a", one), grant(0, "b", one)), DoubleAllocation},
		"another's EXIT frees nothing":      {ops(grant(0, "a", one), finish(1, "c", one), grant(2, "b", one)), DoubleAllocation},
		"one process for two tickets":       {ops(slices.Concat(played(0, "a", one, "x"), played(4, "b", one, "x"))...), DoubleAllocation},
		"a released process serves again":   {ops(play(0, "a", one, one.Name, "x"), release(1, "a", one, "x"), play(2, "b", one, one.Name, "x")), ""},
		"a process is released too late":    {ops(play(0, "a", one, one.Name, "x"), play(1, "b", one, one.Name, "x"), release(2, "a", one, "x")), DoubleAllocation},
		"a key is repeated":                 {ops(fail(0, "k", codes.ResourceExhausted), grant(1, "k", one), fail(2, "k", codes.Unavailable), grant(3, "k", one)), ""},
		"a key gets two servers":            {ops(grant(0, "k", one), grant(1, "k", two)), DoubleAllocation},
		"a key's twin finds none":           {ops(grant(0, "k", one), fail(0, "k", codes.ResourceExhausted)), ""},
		"a key is forgotten":                {ops(grant(0, "k", one), fail(1, "k", codes.ResourceExhausted)), LostAllocation},
		"the agent says Ready":              {ops(grant(0, "a", one), look(1, "a", one, "Ready"), finish(2, "a", one)), LostAllocation},
		"the agent has no record":           {ops(grant(0, "a", one), look(1, "a", one, "absent")), LostAllocation},
		"the record goes after EXIT":        {ops(grant(0, "a", one), finish(1, "a", one), look(2, "a", one, "absent")), ""},
		"the game falls silent":             {ops(play(0, "a", one, one.Name, "x"), play(1, "a", one, "", "")), MatchEnded},
		"the game never answers":            {ops(grant(0, "a", one), play(1, "a", one, "", "")), MatchEnded},
		"the game is restarted":             {ops(play(0, "a", one, one.Name, "x"), play(1, "a", one, one.Name, "y")), MatchEnded},
		"another server answers":            {ops(play(0, "a", one, two.Name, "x")), MatchEnded},
		"a key is refused after its match":  {ops(grant(0, "k", one), finish(1, "k", one), fail(2, "k", matchOver)), ""},
		"a key is refused in its match":     {ops(grant(0, "k", one), fail(1, "k", matchOver), finish(2, "k", one)), LostAllocation},
		"a key is sent into another match":  {ops(grant(0, "k", one), finish(1, "k", one), grant(2, "b", one), grant(3, "k", one)), DoubleAllocation},
		"a game has reserved itself":        {ops(grant(0, "a", one), look(1, "a", one, "Reserved")), ""},
		"a port is left":                    {History{Leaks: []string{"port 7000"}}, LeakedPort},
		"an EXIT was lost":                  {left(ops(played(0, "k", two, "x")...), "k"), ""},
		"a release was ignored":             {left(ops(grant(0, "k", two), release(1, "k", two, "x")), "k"), LostAllocation},
		"an unkeyed reply was lost":         {left(ops(fail(0, "a", codes.DeadlineExceeded)), "a"), ""},
		"a try outlived its coordinator":    {left(ops(grant(0, "a", one)), "a", killed(KillLeader, 2)), ""},
		"a try was never taken back":        {left(ops(grant(0, "a", one)), "a", killed(KillAgent, 2), killed(KillLeader, 100)), LostAllocation},
		"a refusal took a server":           {left(ops(fail(0, "a", codes.ResourceExhausted)), "a"), LostAllocation},
		"a key stranded a second server":    {left(ops(fail(0, "k", codes.Unavailable), grant(1, "k", one)), "k", killed(KillLeader, 0)), LostAllocation},
		"a server is Allocated for no call": {left(ops(fail(0, "a", codes.Unavailable)), ""), LostAllocation},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, test.history, test.want)
		})
	}
}

func TestEvidenceKeepsAGrantAfterItsMatch(t *testing.T) {
	late := grant(3, "k", one)
	got := Check(ops(grant(0, "k", one), grant(1, "k", one), release(2, "k", one, "x"), late, grant(4, "b", one)))
	if len(got) != 1 || len(got[0].Ops) != 4 || !slices.Contains(got[0].Ops, late) {
		t.Errorf("want one violation that shows each op but the first repeat, got %#v", got)
	}
}

func TestVerdict(t *testing.T) {
	good := func() Report {
		r := Report{Options: Options{Faults: 1, Kinds: []Kind{Drain}}}
		r.Strikes, r.Scalings, r.Rollouts = []Strike{{Fault: Fault{Kind: Drain}}}, 1, 1
		r.Took, r.Waits, r.Samples = time.Second, []Wait{{Served: true}}, []Sample{{0, []string{"node-1"}}}
		r.Ops = slices.Concat(played(0, "a", one, "x"), played(0, "k", two, "y"), []Op{grant(1, "k", two), visit(1, "a", one, "x", 0, "a")}, slices.Repeat([]Op{play(1, "a", one, one.Name, "x")}, 3))
		return r
	}
	if r := good(); !r.Passed() || !strings.Contains(r.String(), "drain 1") || !strings.Contains(r.String(), "PASS") {
		t.Fatalf("a sound run gave:\n%s", r)
	}
	without := func(drop func(Op) bool) func(*Report) {
		return func(r *Report) { r.Ops = slices.DeleteFunc(r.Ops, drop) }
	}
	for want, spoil := range map[string]func(*Report){
		"0 faults":              func(r *Report) { r.Strikes = nil },
		"0 waits":               func(r *Report) { r.Waits = nil },
		"0 usable seconds":      func(r *Report) { r.Samples = nil },
		"0 scalings":            func(r *Report) { r.Scalings = 0 },
		"0 rollouts":            func(r *Report) { r.Rollouts = 0 },
		"0 matches":             without(func(o Op) bool { return o.Verb == Finish }),
		"0 answered packets":    without(func(o Op) bool { return o.Verb == Play }),
		"0 looks":               without(func(o Op) bool { return o.Verb == Look }),
		"0 keyed allocations":   without(func(o Op) bool { return o.Keyed }),
		"0 unkeyed allocations": without(func(o Op) bool { return !o.Keyed }),
		"0 visits":              without(func(o Op) bool { return o.Verb == Visit }),
		"0 joins":               func(r *Report) { r.Kinds = []Kind{LostReply} },
		"helm failed":           func(r *Report) { r.Troubles = []string{"helm failed"} },
		"leaked port 1":         func(r *Report) { r.Violations = []Violation{{Breach: LeakedPort, Detail: "7000"}} },
	} {
		r := good()
		if spoil(&r); r.Passed() || !strings.Contains(r.String(), want) || !strings.Contains(r.String(), "FAIL") {
			t.Errorf("want a failure with %q, got:\n%s", want, r)
		}
	}
}
