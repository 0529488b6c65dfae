package idempotency

import (
	"time"

	"berth.dev/berth/api/agentpb"
)

// joins remembers the attempts without a key that allocated a server again, each for agentpb.JoinMemory at least.
type joins struct {
	newer, older map[string]join // by attempt
	turned       time.Time       // when newer began
}

type join struct {
	run, allocation string
	restarts        int32
}

func (j *joins) add(attempt string, s *agentpb.Server) {
	if j.newer == nil {
		j.newer = map[string]join{}
	}
	j.newer[attempt] = join{s.GetSpec().GetRun(), s.GetAllocation().GetId(), s.GetRestarts()}
}

func (j *joins) find(attempt string) *agentpb.Outcome {
	found, ok := j.newer[attempt]
	if !ok {
		found, ok = j.older[attempt]
	}
	if !ok {
		return nil
	}
	return &agentpb.Outcome{Run: found.run, Allocation: found.allocation, Restarts: found.restarts}
}

func (j *joins) age(now time.Time) {
	if now.Sub(j.turned) > agentpb.JoinMemory {
		j.newer, j.older, j.turned = nil, j.newer, now
	}
}
