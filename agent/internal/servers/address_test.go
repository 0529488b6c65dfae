package servers

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/migration"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func TestAServerHasTheAddressInItsEnvironment(t *testing.T) {
	const first, second = "10.0.0.1", "10.0.0.2"
	env := func(address string) step {
		return func(s *scene) {
			s.Spec.Set = "arena"
			s.f.Pod.Spec.Containers = []corev1.Container{{Name: "injected"}, {Name: "game", Env: []corev1.EnvVar{{Name: v1alpha1.EnvAddress, Value: address}}}}
		}
	}
	var pod *corev1.Pod
	told, stale := env(first), env("10.0.0.9")
	edited := func(s *scene) { s.f.NodeAddress = second }
	undone := func(s *scene) { s.f.NodeAddress = first }
	missing := func(s *scene) { s.f.Standing = migration.Missing }
	unseen := func(s *scene) { pod, s.f.Pod = s.f.Pod, nil }
	seen := func(s *scene) { s.f.Pod = pod }
	adopted := func(s *scene) { s.Address = ""; stale(s) }
	alone := func(s *scene) { s.Spec.Set = "" }
	kept := func(s *scene) { s.f.OwnAddresses, s.f.ConfirmAfter = []string{first, "10.0.0.9"}, 30*time.Second }
	withdrawn := func(s *scene) { s.f.OwnAddresses, s.f.ConfirmAfter = nil, 30*time.Second }
	leased := func(s *scene) { s.Address = ""; unseen(s) }
	orphaned := func(s *scene) { lost(s); adopted(s) }
	shown := func(s *scene) {
		s.f.Pod.Annotations = map[string]string{v1alpha1.AnnotationStatus: `{"address":"10.0.0.8"}`}
	}
	cutOff := func(s *scene) { s.f.NodeStale = true }
	hour := wait(time.Hour)
	for name, test := range map[string]struct {
		sdk           bool
		steps         []step
		want, address string
	}{
		"no change":                         {false, []step{told}, "Ready", first},
		"no variable":                       {false, []step{edited}, "Ready", second},
		"no variable, and a late pod":       {true, []step{unseen, moved, seen}, "Starting", second},
		"an edit":                           {false, []step{told, edited}, "Ready//Migrated", first},
		"an edit that is undone":            {false, []step{told, edited, undone}, "Ready", first},
		"an edit before Ready":              {true, []step{told, edited}, "Starting", first},
		"an edit, and then Ready":           {true, []step{told, edited, sdkReady}, "Ready//Migrated", first},
		"an edit before the pod is seen":    {true, []step{told, unseen, edited, seen}, "Starting", first},
		"an edit, and a restarted agent":    {false, []step{told, edited, unseen}, "Ready//Migrated", first},
		"an edit in a match":                {false, []step{told, allocate, edited}, "Allocated", first},
		"opsState after an edit":            {false, []step{told, edited, ops(v1alpha1.OpsAllocated)}, "Ready//OpsState", first},
		"an edit, and the match's end":      {false, []step{told, allocate, edited, release("try")}, "Ready//Migrated", first},
		"an edit for a missing address":     {false, []step{told, missing, edited}, "Ready//Migrated", first},
		"a migration before Ready":          {true, []step{told, moved}, "Shutdown/Migrated", first},
		"the same, standing alone":          {true, []step{told, alone, moved}, "Unhealthy/Migrated", first},
		"a pod made for another node":       {true, []step{adopted, sdkReady}, "Ready//Migrated", "10.0.0.9"},
		"an upgrade restarts no pod":        {false, []step{stale, hour}, "Ready", first},
		"a variable that a webhook rewrote": {false, []step{leased, seen, stale, hour}, "Ready", first},
		"the node comes to the variable":    {false, []step{env(second), edited}, "Ready", second},

		"an old address that the node has":         {false, []step{told, kept, edited, hour}, "Ready", first},
		"the same, until it goes":                  {false, []step{told, kept, edited, withdrawn, hour}, "Ready//Migrated", first},
		"alone, at an address that the node has":   {false, []step{told, alone, kept, edited, hour}, "Ready", first},
		"alone, at one just withdrawn":             {false, []step{told, alone, kept, edited, hour, withdrawn}, "Ready//Migrated", first},
		"alone, at one long withdrawn":             {false, []step{told, alone, withdrawn, edited, hour}, "Unhealthy/Migrated", first},
		"alone, at one that comes and goes":        {false, []step{told, alone, withdrawn, edited, kept, hour, withdrawn}, "Ready//Migrated", first},
		"alone, and in a match":                    {false, []step{told, alone, withdrawn, allocate, edited, hour}, "Allocated", first},
		"alone, and in maintenance":                {false, []step{told, alone, withdrawn, ops(v1alpha1.OpsMaintaining), edited, hour}, "Ready//OpsState", first},
		"alone, with no word of the Node":          {false, []step{told, alone, withdrawn, edited, cutOff, hour}, "Ready//Migrated", first},
		"alone, with its pod unseen":               {false, []step{alone, withdrawn, unseen, edited, hour, seen}, "Ready", second},
		"an adopted match":                         {false, []step{orphaned}, "Allocated/JournalLost/JournalLost", "10.0.0.9"},
		"an adopted match whose pod shows another": {false, []step{shown, orphaned}, "Allocated/JournalLost/JournalLost", "10.0.0.8"},
		"the same, once it is released":            {false, []step{shown, orphaned, release("lost")}, "Ready//Migrated", "10.0.0.8"},
	} {
		t.Run(name, func(t *testing.T) {
			s, got := play(t, test.sdk, test.steps...)
			if got != test.want || s.Address != test.address {
				t.Errorf("got %s at %s, want %s at %s", got, s.Address, test.want, test.address)
			}
			if outdated := !s.InUse() && s.Address != s.f.NodeAddress; !s.Phase().Ended() && outdated != (s.AddressOutdatedAt != 0) {
				t.Errorf("its address is outdated since %d", s.AddressOutdatedAt)
			}
			if s.Cause().Reason == reasons.Migrated && !strings.Contains(s.Message, s.f.NodeAddress) {
				t.Errorf("%q does not name the node's address", s.Message)
			}
		})
	}
}
