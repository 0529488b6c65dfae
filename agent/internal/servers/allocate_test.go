package servers

import (
	"testing"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

func TestEachAllocationIsCountedForTheWholeRun(t *testing.T) {
	s := allocatedAt(noon)
	Allocate(s, &agentpb.AllocateRequest{Attempt: "b"}, noon)
	SDKReady(s, noon)
	reset(s)
	SDKTake(s, v1alpha1.Reserved, "c", noon, noon)
	if SDKTake(s, v1alpha1.Allocated, "d", noon, noon); s.GetAllocations() != 3 {
		t.Errorf("two allocations, a reservation and the game's own allocation count as %d", s.GetAllocations())
	}
}
