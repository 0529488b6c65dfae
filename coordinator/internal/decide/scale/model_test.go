package scale

import (
	"errors"
	"flag"
	"os"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "3000"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func drawFacts(t *rapid.T) Facts {
	r := &v1alpha1.RollingUpdate{
		MaxUnavailable:  new(intstr.Parse(oneOf(t, "maxUnavailable", "0", "1", "3", "50%"))),
		MaxSurge:        new(intstr.Parse(oneOf(t, "maxSurge", "0", "1", "3", "50%"))),
		Partition:       oneOf[int32](t, "partition", 0, 0, 1, 4),
		Paused:          oneOf(t, "paused", false, false, false, true),
		PodUpdatePolicy: oneOf(t, "policy", v1alpha1.ReCreate, v1alpha1.InPlaceIfPossible, v1alpha1.InPlaceOnly),
	}
	f := Facts{
		Spec: &v1alpha1.GameServerSetSpec{
			UpdateStrategy: oneOf(t, "strategy", v1alpha1.UpdateStrategy{RollingUpdate: r}, v1alpha1.UpdateStrategy{RollingUpdate: r},
				v1alpha1.UpdateStrategy{RollingUpdate: r}, v1alpha1.UpdateStrategy{}, v1alpha1.UpdateStrategy{Type: v1alpha1.OnDeleteStrategy}),
			ScaleStrategy: v1alpha1.ScaleStrategy{
				ScaleDownStrategyType: oneOf(t, "scaleDown", v1alpha1.General, v1alpha1.ReserveIDs),
				MaxUnavailable:        oneOf(t, "pace", nil, new(intstr.FromInt32(2))),
			},
		},
		Target:   rapid.IntRange(0, 12).Draw(t, "target"),
		Reserved: IDs{}.With(rapid.SliceOfN(rapid.IntRange(0, 14), 0, 2).Draw(t, "reserved")...),
	}
	text := ""
	for range rapid.IntRange(0, 14).Draw(t, "ids") {
		word := oneOf(t, "state", "r", "r", "r", "A", "A", "s", "?", "A?", "-")
		if word != "-" {
			word += oneOf(t, "revision", "o", "oi", "") + oneOf(t, "rank", "", "", "W", "M", "d", "u", "e")
		}
		text += word + " "
	}
	f.Servers = serversOf(text)
	return f
}

func tally(f Facts, match func(Server) bool) int {
	return len(slices.DeleteFunc(slices.Clone(f.Servers), func(s Server) bool { return !match(s) }))
}

// limits returns the most that the spec can mean by maxSurge and maxUnavailable.
func limits(f Facts) (surge, unavailable int) {
	r := f.Spec.UpdateStrategy.RollingUpdate
	if r == nil {
		return 0, 1
	}
	surge, _ = intstr.GetScaledValueFromIntOrPercent(r.MaxSurge, f.Target, true)
	unavailable, _ = intstr.GetScaledValueFromIntOrPercent(r.MaxUnavailable, f.Target, false)
	if surge == 0 {
		unavailable = max(unavailable, 1)
	}
	return surge, unavailable
}

// step plans, checks what must hold for every plan, and carries it out. New pods are left Starting.
func step(t *rapid.T, f *Facts) (plan Plan, acted bool) {
	before := *f
	before.Servers = slices.Clone(f.Servers)
	plan = Make(*f)
	reversed := before
	reversed.Servers = slices.Clone(f.Servers)
	slices.Reverse(reversed.Servers)
	if !slices.Equal(before.Servers, f.Servers) || !reflect.DeepEqual(plan, Make(reversed)) {
		t.Fatal("the plan changed its facts, or depends on their order")
	}
	t.Logf("%+v\n=> %s", f.Servers, summary(plan))

	touched := map[int]bool{}
	touch := func(id int) *Server {
		i := slices.IndexFunc(f.Servers, func(s Server) bool { return s.ID == id })
		if i < 0 || touched[id] || f.Servers[i].InUse || f.Servers[i].Silent {
			t.Fatalf("server %d is absent, picked twice, in use or silent", id)
		}
		touched[id] = true
		return &f.Servers[i]
	}
	lost, rolledAway := len(plan.Reserve), false
	for _, id := range plan.Reserve {
		touch(id)
	}
	for _, a := range plan.Update {
		s := touch(a.ID)
		if s.Updated || f.Reserved.Contains(a.ID) || (a.Reason == reasons.InPlaceUpdate) && !s.InPlace {
			t.Fatalf("needless or impossible update of %d", a.ID)
		}
		rolledAway = rolledAway || s.Available
		s.Updated, s.Available, s.State = true, false, v1alpha1.Starting
	}
	for _, a := range plan.Remove {
		s := touch(a.ID)
		// Silent servers count toward the target, so beside them a return to the target may cost availability.
		rolledAway = rolledAway || s.Available && a.Reason == reasons.Update && tally(before, func(s Server) bool { return s.Silent }) == 0
		if !f.Reserved.Contains(a.ID) {
			lost++
		}
		f.Servers = slices.DeleteFunc(f.Servers, func(s Server) bool { return s.ID == a.ID })
	}
	if lost > 0 && len(plan.Create) > 0 {
		t.Fatal("the plan both creates and deletes")
	}
	for id := range plan.WindDown {
		if tally(*f, func(s Server) bool { return s.ID == id && s.InUse }) == 0 {
			t.Fatalf("server %d is told to wind down, but is not in use", id)
		}
	}
	f.Reserved = f.Reserved.With(plan.Reserve...)
	lowest := 0
	for i, id := range plan.Create {
		for f.Reserved.Contains(lowest) || tally(before, func(s Server) bool { return s.ID == lowest }) > 0 {
			lowest++
		}
		if id != lowest {
			t.Fatalf("created %d, but %d is the lowest free id", id, lowest)
		}
		lowest++
		f.Servers = append(f.Servers, Server{ID: id, State: v1alpha1.Starting, Updated: i >= plan.OldPods, InPlace: true})
	}

	surge, unavailable := limits(*f)
	if n := tally(*f, func(s Server) bool { return !f.Reserved.Contains(s.ID) }); n > f.Target+surge &&
		tally(*f, func(s Server) bool { return !f.Reserved.Contains(s.ID) && s.free() }) > 0 {
		t.Fatalf("%d servers exceed the target and surge, and some could leave", n)
	}
	// A reserved server that is silent fills a place without being available.
	floor := f.Target - unavailable - tally(*f, func(s Server) bool { return s.Silent && f.Reserved.Contains(s.ID) })
	if n := tally(*f, func(s Server) bool { return s.available() }); rolledAway && n < floor {
		t.Fatalf("the rollout left %d available, below %d", n, floor)
	}
	return plan, len(touched)+len(plan.Create) > 0
}

// settle steps until nothing is left to do. Between steps, the starting servers for which works is true become Ready.
func settle(t *rapid.T, f *Facts, works func(Server) bool) Plan {
	created := map[int]bool{}
	for range 100 {
		plan, acted := step(t, f)
		for _, a := range plan.Remove {
			if created[a.ID] && f.Spec.UpdateStrategy.RollingUpdate == nil {
				t.Fatalf("server %d was created only to be removed", a.ID)
			}
		}
		for _, id := range plan.Create {
			created[id] = true
		}
		for i, s := range f.Servers {
			if s.State == v1alpha1.Starting && works(s) {
				f.Servers[i].State, f.Servers[i].Available, acted = v1alpha1.Ready, true, true
			}
		}
		if !acted {
			return plan
		}
	}
	t.Fatal("planning does not converge")
	return Plan{}
}

func TestPlansConverge(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := drawFacts(t)
		all := func(Server) bool { return true }
		settle(t, &f, all)
		for i, s := range f.Servers {
			s.InUse, s.Silent, s.InPlace, s.State = false, false, true, v1alpha1.Ready
			f.Servers[i] = s
		}
		plan := settle(t, &f, all)
		if len(f.Servers) != f.Target || plan.Blocked != 0 || tally(f, func(s Server) bool { return f.Reserved.Contains(s.ID) }) > 0 {
			t.Fatalf("settled on %+v", f.Servers)
		}
		u, partition := f.Spec.UpdateStrategy, 0
		if u.RollingUpdate != nil {
			partition = int(u.RollingUpdate.Partition)
		}
		if u.Type == v1alpha1.OnDeleteStrategy || u.RollingUpdate != nil && u.RollingUpdate.Paused {
			return
		}
		if old := tally(f, func(s Server) bool { return !s.Updated }); old > partition || plan.Rollout.Reason != reasons.Complete {
			t.Fatalf("%d old servers remain, and the rollout is %v", old, plan.Rollout)
		}
	})
}

// healthy returns a settled set on an old revision, in which some servers are in use.
func healthy(t *rapid.T) Facts {
	f := drawFacts(t)
	f.Reserved, f.Target = IDs{}, len(f.Servers)
	for i := range f.Servers {
		s := &f.Servers[i]
		if s.Silent, s.Updated, s.Available = false, false, true; !s.InUse {
			s.State = v1alpha1.Ready
		}
	}
	return f
}

func TestBrokenImageStallsAndBlocksNoScaleDown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := healthy(t)
		onlyOld := func(s Server) bool { return !s.Updated }
		idle := func(s Server) bool { return s.Available && !s.InUse }
		idleBefore := tally(f, idle)
		settle(t, &f, onlyOld)
		_, allowed := limits(f)
		if r := f.Spec.UpdateStrategy.RollingUpdate; r != nil && r.MaxUnavailable.Type == intstr.String {
			allowed = max(1, idleBefore/2)
		}
		if lost := idleBefore - tally(f, idle); lost > allowed {
			t.Fatalf("lost %d of %d idle servers, and only %d may go", lost, idleBefore, allowed)
		}
		f.Target = 0
		plan := settle(t, &f, onlyOld)
		if inUse := tally(f, func(s Server) bool { return s.InUse }); len(f.Servers) != inUse || plan.Blocked != inUse || len(plan.WindDown) != inUse {
			t.Fatalf("scaling to zero left %+v", f.Servers)
		}
	})
}

func TestRolloutReservesNothingAndWastesNoPod(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := healthy(t)
		for range 200 {
			before := f
			before.Servers = slices.Clone(f.Servers)
			plan, _ := step(t, &f)
			if len(plan.Reserve) > 0 {
				t.Fatalf("reserved %v without a scale-down", plan.Reserve)
			}
			for _, a := range plan.Remove {
				if tally(before, func(s Server) bool { return s.ID == a.ID && s.Updated }) > 0 {
					t.Fatalf("removed the new server %d", a.ID)
				}
			}
			starting := slices.DeleteFunc(slices.Clone(f.Servers), func(s Server) bool { return s.Available })
			if len(starting) == 0 {
				return
			}
			i := slices.Index(f.Servers, oneOf(t, "next Ready", starting...))
			f.Servers[i].State, f.Servers[i].Available = v1alpha1.Ready, true
		}
		t.Fatal("the rollout does not end")
	})
}
