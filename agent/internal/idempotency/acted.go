package idempotency

import (
	"time"

	"berth.dev/berth/api/impl/agentpb"
)

// acted remembers the attempts without a key that applied actions or metadata, each for agentpb.ActionMemory at least.
type acted struct {
	newer, older map[string]act // by attempt
	turned       time.Time      // when newer began
}

type act struct {
	run, allocation string
	restarts        int32
}

func (j *acted) add(attempt string, s *agentpb.Server) {
	if j.newer == nil {
		j.newer = map[string]act{}
	}
	j.newer[attempt] = act{s.GetSpec().GetRun(), s.GetAllocation().GetId(), s.GetRestarts()}
}

func (j *acted) find(attempt string) *agentpb.Outcome {
	found, ok := j.newer[attempt]
	if !ok {
		found, ok = j.older[attempt]
	}
	if !ok {
		return nil
	}
	return &agentpb.Outcome{Run: found.run, Allocation: found.allocation, Restarts: found.restarts}
}

func (j *acted) age(now time.Time) {
	if now.Sub(j.turned) > agentpb.ActionMemory {
		j.newer, j.older, j.turned = nil, j.newer, now
	}
}
