//go:build e2e && long

package e2e

import (
	"testing"

	"berth.dev/berth/integration/internal/chaos"
	"berth.dev/berth/integration/internal/rig"
)

// The plan has one fault of each of the first eight kinds, and a few more. "make chaos" runs many more.
func TestShortChaos(t *testing.T) {
	report := chaos.Run(rig.Exclusive(t), chaos.Options{Seed: 1, Faults: 12, Kinds: chaos.Kinds[:8]})
	t.Logf("\n%s", report)
	if !report.Passed() {
		t.Fail()
	}
}
