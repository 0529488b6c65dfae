package dashboard

import (
	"container/list"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/overview"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Limits of the timelines. Past maxEvents, the servers that changed longest ago lose theirs.
const (
	maxEvents       = 50_000
	maxServerEvents = 40
	maxMessage      = 240
	keepTimelines   = 24 * time.Hour
)

// timelines remembers what happened to servers. They are kept by name, so one spans runs and outlives its server.
type timelines struct {
	mu     sync.Mutex
	byKey  map[string]*list.Element
	order  list.List // of *timeline, the latest change at the back
	events int
}

type timeline struct {
	key     string
	changed time.Time
	events  []overview.Event
}

func newTimelines() *timelines { return &timelines{byKey: map[string]*list.Element{}} }

func (t *timelines) add(now time.Time, key string, events []overview.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	element := t.byKey[key]
	if element == nil {
		element = t.order.PushBack(&timeline{key: key})
		t.byKey[key] = element
	}
	t.order.MoveToBack(element)
	line := element.Value.(*timeline)
	line.changed = now
	t.events -= len(line.events)
	for _, e := range events {
		// An agent that reconnects reports its servers again.
		if !slices.Contains(line.events, e) {
			line.events = append(line.events, e)
		}
	}
	line.events = slices.Delete(line.events, 0, max(0, len(line.events)-maxServerEvents))
	t.events += len(line.events)
	for t.events > maxEvents {
		t.dropOldest()
	}
}

func (t *timelines) dropOldest() {
	line := t.order.Remove(t.order.Front()).(*timeline)
	delete(t.byKey, line.key)
	t.events -= len(line.events)
}

func (t *timelines) expire(now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.order.Len() > 0 && now.Sub(t.order.Front().Value.(*timeline).changed) > keepTimelines {
		t.dropOldest()
	}
}

// get returns the events in the order in which they were heard, which holds even if the nodes' clocks disagree.
func (t *timelines) get(key string) []overview.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	if element := t.byKey[key]; element != nil {
		return slices.Clone(element.Value.(*timeline).events)
	}
	return nil
}

// matching returns up to limit visible keys that contain text, the latest change first.
func (t *timelines) matching(text string, limit int, visible func(key string, changed time.Time) bool) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var keys []string
	for e := t.order.Back(); e != nil && len(keys) < limit; e = e.Prev() {
		if line := e.Value.(*timeline); strings.Contains(line.key, text) && visible(line.key, line.changed) {
			keys = append(keys, line.key)
		}
	}
	return keys
}

// changes describes the step between two records of one run. Counters, lists and metadata make no events.
func changes(now time.Time, node string, old, cur *agentpb.Server) []overview.Event {
	var events []overview.Event
	add := func(nanos int64, what string, reason reasons.Reason, message string) {
		run, at := cur.GetSpec().GetRun(), now
		if cur == nil {
			run = old.GetSpec().GetRun()
		}
		if nanos != 0 {
			at = time.Unix(0, nanos)
		}
		if len(message) > maxMessage {
			message = strings.ToValidUTF8(message[:maxMessage], "") + "…"
		}
		events = append(events, overview.Event{Time: at.UTC(), What: what, Reason: reason, Message: message, Node: node, Run: run})
	}
	if cur == nil {
		if old != nil {
			add(0, "Removed", "", "")
		}
		return events
	}
	if old == nil {
		var ports []string
		for _, p := range cur.GetSpec().PublicPorts() {
			ports = append(ports, fmt.Sprintf("%s=%d", p.Name, p.Port))
		}
		add(cur.GetCreatedAt(), "Placed", "", strings.Join(ports, " "))
	}
	if old != nil && cur.GetRestarts() != old.GetRestarts() {
		add(0, "Restarted", "", cur.GetLastExit())
	}
	if cur.GetState() != old.GetState() {
		add(cur.GetStateSince(), cur.GetState(), cur.Outcome().Reason, cur.Outcome().Message)
	} else if cur.GetReason() != old.GetReason() && cur.GetReason() != "" || newlyAllocated(old, cur) {
		add(0, cur.GetState(), cur.Cause().Reason, cur.GetMessage())
	}
	if ops := cur.ShownOpsState(); ops != old.ShownOpsState() {
		add(0, "OpsState", reasons.Reason(ops), "")
	}
	if how := agentpb.CalledOff(old, cur); how != "" {
		add(0, "May play on", "", how)
	}
	if why := cur.GetWindDown().GetReason(); why != old.GetWindDown().GetReason() && why != "" {
		add(0, "Asked to finish", reasons.Reason(why), "")
	}
	if why := cur.GetConflict(); why != old.GetConflict() && why != "" {
		add(0, "Port conflict", "", why)
	}
	switch why := cur.RetiredFor(); {
	case why != old.RetiredFor() && why != "":
		add(0, "Retired", why, "")
	case why != old.RetiredFor():
		add(0, "Reinstated", "", "")
	case cur.Phase() != v1alpha1.Ready:
	case cur.WithheldFor() != "" && (cur.WithheldFor() != old.WithheldFor() || old.Phase() != v1alpha1.Ready):
		add(0, "Withheld", cur.WithheldFor(), "")
	case cur.Idle() && old.Phase() == v1alpha1.Ready && !old.Idle():
		add(0, "Ready", "", "no longer withheld")
	}
	return events
}
