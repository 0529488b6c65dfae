package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/integration/internal/rig"
)

const (
	// keysMendWithin is how long the leader may take to let keys go on, once nothing forces them to wait.
	keysMendWithin = 10 * time.Second
	// keysWaitAtMost outlasts the longest match, and the release of the idle servers that a lost journal left in use.
	keysWaitAtMost = 90 * time.Second
)

// keyState is what earlier faults have left of the means to answer a key.
type keyState struct {
	// unsettled is true while a keeper has yet to be replaced, so that a dead node would be the second to be missing.
	unsettled bool
	// refusing is true while Berth holds that some keys may have been lost.
	refusing bool
	// earlierMatch is true while a server may be in a match from before its node's journal.
	earlierMatch bool
}

// mustWait reports whether the faults made leave Berth no safe way to answer every new key with a node dead.
func (k keyState) mustWait(strikes []Strike) bool {
	var forgetful []string
	for _, s := range strikes {
		if s.Kind.in(LoseState, LoseJournal) {
			forgetful = include(forgetful, s.Node)
		}
	}
	return k.unsettled || k.refusing && k.earlierMatch && len(forgetful) >= 2
}

// awaitKeepers lets the harm of earlier faults pass, for as long as docs/retries.md says that keys must wait. It
// excuses nothing: each key that is sent afterwards must be answered, whatever Berth says of it.
func (r *run) awaitKeepers(ctx context.Context) {
	began := time.Now()
	for forced := began; time.Since(forced) < keysMendWithin && time.Since(began) < keysWaitAtMost; time.Sleep(askEvery) {
		state, err := r.keyState(ctx)
		if err != nil {
			r.T.Logf("read the state of the keepers: %v", err)
			continue
		}
		if !state.unsettled && !state.refusing {
			return
		}
		r.note(func(report *Report) {
			if state.mustWait(report.Strikes) {
				forced = time.Now()
			}
		})
	}
}

func (r *run) keyState(ctx context.Context) (state keyState, err error) {
	config, err := r.Kube.CoreV1().ConfigMaps(rig.SystemNamespace).Get(ctx, "berth-arbiters", metav1.GetOptions{})
	if err != nil || config.Data["keepers.json"] == "" { // The last release has no keepers.
		return state, err
	}
	type keeper struct {
		Node    string
		Journal int64 `json:",string"`
	}
	var table struct {
		Keepers, Next []keeper
		Losses        []json.RawMessage
	}
	if err := json.Unmarshal([]byte(config.Data["keepers.json"]), &table); err != nil {
		return state, err
	}
	state.unsettled, state.refusing = len(table.Next) > 0, len(table.Losses) > 0
	for _, node := range r.nodes {
		var page struct{ Node json.RawMessage }
		if err := r.AgentDebug(ctx, node, "/debug/", &page); err != nil {
			return state, err
		}
		var agent agentpb.NodeState
		if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(page.Node, &agent); err != nil {
			return state, fmt.Errorf("read the state of %s: %w", node, err)
		}
		servers, err := r.agentServers(ctx, node)
		if err != nil {
			return state, err
		}
		journal := agent.GetKeys().GetJournal()
		state.unsettled = state.unsettled || !slices.Contains(table.Keepers, keeper{node, journal})
		state.earlierMatch = state.earlierMatch || slices.ContainsFunc(servers, func(s *agentpb.Server) bool {
			return s.GetSpec().GetNamespace() == r.Namespace && s.Predates(journal)
		})
	}
	return state, nil
}
