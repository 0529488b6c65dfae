package daemon

import (
	"testing"
	"time"

	"berth.dev/berth/api/impl/mesh"
)

func TestStartupGate(t *testing.T) {
	live, lost, agent := mesh.Member{Role: mesh.RoleCoordinator, Alive: true}, mesh.Member{Role: mesh.RoleCoordinator}, mesh.Member{Role: mesh.RoleAgent, Alive: true}
	for name, test := range map[string]struct {
		followers int
		members   []mesh.Member
		after     time.Duration
		ready     bool
	}{
		"nobody yet":             {0, []mesh.Member{agent}, coordinatorWait - 1, false},
		"no coordinator at all":  {0, []mesh.Member{agent}, coordinatorWait, true},
		"one of two":             {1, []mesh.Member{live, live}, time.Second, false},
		"both":                   {2, []mesh.Member{agent, live, live}, time.Second, true},
		"the other one was lost": {1, []mesh.Member{live, lost}, time.Second, true},
	} {
		t.Run(name, func(t *testing.T) {
			var d startupGate
			began := time.Unix(1000, 0)
			if d.check(0, nil, began) == nil {
				t.Fatal("it is ready at once")
			}
			now := began.Add(test.after)
			if err := d.check(test.followers, test.members, now); (err == nil) != test.ready {
				t.Errorf("got %v", err)
			}
			if err := d.check(0, test.members, now); (err == nil) != test.ready {
				t.Errorf("once the coordinators have gone, got %v", err)
			}
		})
	}
}
