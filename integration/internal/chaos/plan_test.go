package chaos

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPlan(t *testing.T) {
	nodes := []string{"node-1", "node-2"}
	for seed := range uint64(20) {
		plan := Plan(seed, 1000, defaultGap, Kinds, nodes)
		if !slices.Equal(plan, Plan(seed, 1000, defaultGap, Kinds, nodes)) || slices.Equal(plan, Plan(seed+1, 1000, defaultGap, Kinds, nodes)) {
			t.Fatalf("seed %d does not decide the plan", seed)
		}
		for _, kind := range Kinds {
			if !slices.ContainsFunc(plan[:len(Kinds)], func(f Fault) bool { return f.Kind == kind }) {
				t.Errorf("seed %d: the first faults lack %s", seed, kind)
			}
		}
		crashes := map[Fault]bool{}
		for i, f := range plan {
			if f.At+f.Hold > 25*time.Minute || f.Peer == f.Node || i > 0 && f.At < plan[i-1].At {
				t.Errorf("seed %d: fault %d is out of bounds: %+v", seed, i, f)
			}
			if i > 0 && plan[i-1].Kind == DeadNode && f.At < plan[i-1].At+deadNodeTakes {
				t.Errorf("seed %d: fault %d leaves the dead node no time", seed, i)
			}
			if f.Kind.in(CrashBefore, CrashAfter) {
				crashes[Fault{Kind: f.Kind, Build: f.Build, ExitCode: f.ExitCode}] = true
			}
		}
		if len(crashes) != 2*3*2*2 {
			t.Errorf("seed %d: there are %d sorts of crash, and not one for each side, restart policy, SDK and exit code", seed, len(crashes))
		}
	}
}

func TestParseKinds(t *testing.T) {
	for list, want := range map[string][]Kind{"": Kinds, "drain, lose-state,drain": {Drain, LoseState}} {
		if got, err := ParseKinds(list); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %v, %v", list, got, err)
		}
	}
	if _, err := ParseKinds("drain,flood"); err == nil || !strings.Contains(err.Error(), `"flood"`) || !strings.Contains(err.Error(), string(DeadNode)) {
		t.Errorf("the error should name the unknown kind and the known ones, and is: %v", err)
	}
}
