//go:build e2e && long

package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

// A set that has never had a Ready server gives a start two minutes.
func TestCapacityStopsCountingAStartThatNeverEnds(t *testing.T) {
	e := rig.Shared(t)
	// Only id 1 opens the port that is probed.
	e.CreateSet("arena", 0, capacityBuffer(10), rig.Args("-port=7654,900$(BERTH_GAMESERVER_ID)"), func(set *v1alpha1.GameServerSet) {
		rig.Game(set).ReadinessProbe = &corev1.Probe{PeriodSeconds: 1, ProbeHandler: setsTCP(9001)}
	})
	stuck := e.WaitState("arena-0", v1alpha1.Starting)
	e.Consistently("a slow start counting as buffer", time.Minute, setsHaveIDs(e, "arena", 0))
	setsWaitClass(e, stuck.Name, v1alpha1.ClassFailing, reasons.SlowStart)
	e.WaitState("arena-1", v1alpha1.Ready) // a caller who was refused would start servers too
	if match := capacityServe(e, "arena"); match.Name != "arena-1" {
		t.Errorf("the caller got %s", match.Name)
	}

	// Every later server is stuck too. With a target of two, two more may make up for them.
	e.Consistently("the bound on extra servers", 150*time.Second, func(context.Context) error {
		if n := len(e.Servers("arena")); n > 4 {
			return fmt.Errorf("there are %d servers", n)
		}
		return nil
	})
	capacityWaitCause(e, "arena", v1alpha1.ConditionReady, false, string(reasons.SlowStart))
	e.Must(setsUntouched(e, *stuck)(e.Ctx))
}
