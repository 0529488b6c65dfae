package waiting

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/decide/demand"
)

const (
	// A refusal without a key counts for refusalSlots slots, which make a second.
	refusalSlot  = 250 * time.Millisecond
	refusalSlots = 4
	// maxRefusedKeys is how many refused callers are told apart. Further ones count as if they had no key.
	maxRefusedKeys = 10_000
)

// refusals counts the callers that were lately refused by a set that could start a server for them.
type refusals struct {
	keys atomic.Int64 // the length of keyed

	mu    sync.Mutex
	plain map[slotOf]demand.Need
	keyed map[callerKey]refused
	// foreign says when this replica served each key that another counts as refused.
	foreign map[callerKey]time.Time
}

type slotOf struct {
	set  types.NamespacedName
	slot time.Time
}

type refused struct {
	set   types.NamespacedName
	need  demand.Need
	until time.Time
}

// add takes one caller's needs, and reports whether there were any. A key counts once, until it is due to ask again.
func (f *refusals) add(req *allocator.Request, needs demand.Needs, retryAfter time.Duration, now time.Time) (counted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.plain == nil {
		f.plain, f.keyed = map[slotOf]demand.Need{}, map[callerKey]refused{}
	}
	for name, need := range needs {
		set, key := types.NamespacedName{Namespace: req.Namespace, Name: name}, keyOf(req)
		switch _, known := f.keyed[key]; {
		case need.Servers == 0:
			continue
		case known || key != 0 && len(f.keyed) < maxRefusedKeys:
			f.keyed[key] = refused{set, need, now.Add(retryAfter + refusalSlots*refusalSlot)}
			f.keys.Store(int64(len(f.keyed)))
		default:
			at := slotOf{set, now.Truncate(refusalSlot)}
			f.plain[at] = f.plain[at].Plus(need)
		}
		counted = true
	}
	return counted
}

func (f *refusals) served(key callerKey) {
	if f.keys.Load() == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.keyed, key)
	f.keys.Store(int64(len(f.keyed)))
}

// servedForPeer has the next reports tell the other replicas that a key has its server.
func (f *refusals) servedForPeer(key callerKey, now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.foreign == nil {
		f.foreign = map[callerKey]time.Time{}
	}
	f.foreign[key] = now
}

// reconcile forgets the keys that another replica has served, or has the better claim to count. It returns those that
// are left, and those that other replicas have yet to forget.
func (f *refusals) reconcile(peers others, now time.Time) (refusedHere, servedHere []callerKey) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.foreign, func(key callerKey, at time.Time) bool { return now.Sub(at) > reportLife || !peers.refuse(key) })
	maps.DeleteFunc(f.keyed, func(key callerKey, r refused) bool {
		return now.After(r.until) || slices.ContainsFunc(peers.reports, func(p *report) bool {
			return has(p.Served, key) || p.Replica < peers.self && has(p.Refused, key)
		})
	})
	return slices.Sorted(maps.Keys(f.keyed)), slices.Sorted(maps.Keys(f.foreign))
}

// each forgets the old refusals, and calls fn for the others.
func (f *refusals) each(now time.Time, fn func(types.NamespacedName, demand.Need)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.plain, func(at slotOf, _ demand.Need) bool { return now.Sub(at.slot) > refusalSlots*refusalSlot })
	maps.DeleteFunc(f.keyed, func(_ callerKey, r refused) bool { return now.After(r.until) })
	f.keys.Store(int64(len(f.keyed)))
	for at, need := range f.plain {
		fn(at.set, need)
	}
	for _, r := range f.keyed {
		fn(r.set, r.need)
	}
}
