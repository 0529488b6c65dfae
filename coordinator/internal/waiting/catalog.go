package waiting

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/decide/demand"
)

// catalog holds the sets that can start servers.
type catalog struct {
	mu         sync.RWMutex
	namespaces map[string]*setsOf
	edits      uint64
}

// setsOf is one namespace's sets, by name.
type setsOf struct {
	sets      map[string]*v1alpha1.GameServerSet
	templates map[string]demand.Template
	// edit is the catalog's count when a template last came, changed or went.
	edit uint64
}

// SetChanged reads a set again, which is nil if it has gone. It does so under a lock, so that of two calls at once the
// last has the newest version.
func (r *Room) SetChanged(key types.NamespacedName, get func(types.NamespacedName) *v1alpha1.GameServerSet) {
	r.sets.mu.Lock()
	r.sets.put(key.Namespace, key.Name, get(key))
	r.sets.mu.Unlock()
	if r.waiters.Load() > 0 {
		signal(r.news)
	}
}

func (c *catalog) put(namespace, name string, set *v1alpha1.GameServerSet) {
	if c.namespaces == nil {
		c.namespaces = map[string]*setsOf{}
	}
	in := c.namespaces[namespace]
	if in == nil {
		in = &setsOf{sets: map[string]*v1alpha1.GameServerSet{}, templates: map[string]demand.Template{}}
		c.namespaces[namespace] = in
	}
	switch old := in.sets[name]; {
	case set == nil || set.DeletionTimestamp != nil:
		delete(in.sets, name)
		delete(in.templates, name)
	case old != nil && old.UID == set.UID && old.Generation == set.Generation && old.Status.UpdateRevision == set.Status.UpdateRevision:
		in.sets[name] = set
		return
	default:
		in.sets[name], in.templates[name] = set, demand.TemplateOf(set)
	}
	c.edits++
	if in.edit = c.edits; len(in.sets) == 0 {
		delete(c.namespaces, namespace)
	}
}

// want is a request, and the sets that it was last found to be addressed to.
type want struct {
	namespace string
	demand.Request
	// size is equal for requests that take as much of each counter and list.
	size  string
	known atomic.Pointer[knownOffers]
}

type knownOffers struct {
	edit   uint64
	offers []demand.Offer
}

func wantOf(req *allocator.Request) *want {
	return &want{namespace: req.Namespace, size: sizeOf(req), Request: demand.Request{
		Selectors: req.AllSelectors(), Actions: &agentpb.AllocateRequest{Labels: req.Labels, Counters: req.Counters, Lists: req.Lists},
	}}
}

func sizeOf(req *allocator.Request) string {
	var parts []string
	for name, a := range req.Counters {
		parts = append(parts, fmt.Sprintf("counter %q %d %t %d", name, a.GetAdd(), a != nil && a.Capacity != nil, a.GetCapacity()))
	}
	for name, a := range req.Lists {
		parts = append(parts, fmt.Sprintf("list %q %d %t %d", name, len(a.GetAdd()), a != nil && a.Capacity != nil, a.GetCapacity()))
	}
	slices.Sort(parts)
	return strings.Join(parts, ",")
}

// look returns a request's offers, with the sets that they and its selectors name as those were at one moment.
func (c *catalog) look(w *want) ([]demand.Offer, map[string]*v1alpha1.GameServerSet) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	in := c.namespaces[w.namespace]
	if in == nil {
		return nil, nil
	}
	known := w.known.Load()
	if known == nil || known.edit != in.edit {
		known = &knownOffers{in.edit, demand.Offers(in.templates, w.Request)}
		w.known.Store(known)
	}
	sets := make(map[string]*v1alpha1.GameServerSet, len(known.offers))
	for _, o := range known.offers {
		sets[o.Set] = in.sets[o.Set]
	}
	for _, sel := range w.Selectors {
		name := demand.SetNamed(sel)
		sets[name] = in.sets[name]
	}
	return known.offers, sets
}

// prospects are the sets that a request is addressed to.
type prospects struct {
	offers []demand.Offer
	supply func(set string) demand.Supply
}

func (r *Room) prospects(w *want) prospects {
	offers, sets := r.sets.look(w)
	offers = demand.Doubt(offers, func(set string) bool {
		free, _ := r.cfg.View.Peek(agents.Query{Namespace: w.namespace, Selector: &agentpb.Selector{Labels: map[string]string{v1alpha1.LabelAgonesFleet: set}}})
		return free
	})
	return prospects{offers, func(set string) demand.Supply {
		return demand.Supply{Set: sets[set], InUse: r.cfg.View.InUse(w.namespace, set)}
	}}
}

// wait is the longest allocationWaitSeconds of the sets.
func (p prospects) wait() (longest time.Duration) {
	for _, o := range p.offers {
		longest = max(longest, time.Duration(p.supply(o.Set).Set.Spec.AllocationWaitSeconds)*time.Second)
	}
	return longest
}
