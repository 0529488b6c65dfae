//go:build e2e && long

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func TestCapacityRollsOutPastADeadNode(t *testing.T) {
	e := rig.Exclusive(t)
	node := e.AddNode()
	e.Must(e.WaitHealthy(e.Ctx))
	dead := capacityStartOn(e, node.Name, "arena", setsVersion("1"))
	e.Must(node.Stop(e.Ctx))
	setsWaitClass(e, dead.Name, v1alpha1.ClassSilent, reasons.AgentSilent)
	e.Scale("arena", 3)
	e.WaitSet("arena", "two servers that work", func(set *v1alpha1.GameServerSet) bool { return set.Status.ReadyReplicas >= 2 })
	working := func(n int32) {
		t.Helper()
		e.WaitSet("arena", fmt.Sprint(n, " updated servers beside the silent one"), func(set *v1alpha1.GameServerSet) bool {
			s := set.Status
			return s.ReadyReplicas == n && s.UpdatedReadyReplicas == n && s.UnknownReplicas == 1 && s.ExtraReplicas == 1
		})
		capacityWaitCause(e, "arena", v1alpha1.ConditionUpdated, true, node.Name)
		e.WaitSet("arena", "its Ready condition to name the node", func(set *v1alpha1.GameServerSet) bool {
			c := meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionReady)
			return c != nil && strings.Contains(c.Message, node.Name)
		})
	}

	e.UpdateSet("arena", setsVersion("2"))
	working(3)
	e.Scale("arena", 2)
	working(2)
	for range 2 {
		if got := e.Play("udp", rig.ServerAddress(capacityServe(e, "arena")), "ENV VERSION").Text; got != "2" {
			t.Errorf("a caller got version %q", got)
		}
	}
	// Nobody can tell whether it has a match by now, so it stays.
	e.Must(setsUntouched(e, *dead)(e.Ctx))
}
