//go:build e2e

package e2e

import (
	"testing"

	"berth.dev/berth/integration/internal/chaos"
	"berth.dev/berth/integration/internal/rig"
)

// Twelve faults take about 30 seconds, and include every kind. "make chaos" runs many more.
func TestShortChaos(t *testing.T) {
	report := chaos.Run(rig.Exclusive(t), chaos.Options{Seed: 1, Faults: 12})
	t.Logf("\n%s", report)
	if !report.Passed() {
		t.Fail()
	}
}
