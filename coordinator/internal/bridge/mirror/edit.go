package mirror

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"berth.dev/berth/api/agones/agonesv1"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Edit returns what a user's update of a GameServer asks of its agent, or nil if it asks nothing.
//
// The agent refuses it unless the values that the user saw still hold, as the API server would if the GameServer were
// never behind. So setting a Ready server to Allocated is as safe as any allocation.
func Edit(was, now *agonesv1.GameServer, source Source) (*agentpb.EditRequest, field.ErrorList) {
	req := &agentpb.EditRequest{Was: &agentpb.Values{}, To: &agentpb.Values{}}
	errs := editCounts(req, &was.Status, &now.Status)
	stamp := now.Annotations[v1alpha1.AnnotationLastAllocated]
	again := now.Status.State == agonesv1.Allocated && stamp != "" && stamp != was.Annotations[v1alpha1.AnnotationLastAllocated]
	until := now.Status.State == agonesv1.Reserved && !now.Status.ReservedUntil.Equal(was.Status.ReservedUntil)
	if now.Status.State != was.Status.State || again || until {
		errs = append(errs, editState(req, was, now, source.Record)...)
	}

	// What comes with an allocation must reach the game with it.
	allocates := v1alpha1.State(req.To.State).InUse()
	metadata := func(at *field.Path, was, now, run map[string]string, managed []string) (set map[string]string, removed []string) {
		set, removed = changes(was, now)
		ofRun := func(key string) bool { _, ok := run[key]; return ok }
		for _, key := range removed {
			if !ofRun(key) && slices.Contains(managed, key) {
				errs = append(errs, field.Forbidden(at.Key(key), "comes from the Fleet's template, and cannot be removed: give it another value"))
			}
		}
		maps.DeleteFunc(set, func(key, _ string) bool { return !allocates && !ofRun(key) && !slices.Contains(managed, key) })
		return set, slices.DeleteFunc(removed, func(key string) bool { return !ofRun(key) })
	}
	at, managed := field.NewPath("metadata"), source.GS.Status
	// The API server checks these only after the agent has made the change.
	errs = slices.Concat(errs, metavalidation.ValidateLabels(now.Labels, at.Child("labels")), apivalidation.ValidateAnnotations(now.Annotations, at.Child("annotations")))
	req.Labels, req.RemoveLabels = metadata(at.Child("labels"), was.Labels, now.Labels, source.Record.GetLabels(), managed.RunLabels)
	req.Annotations, req.RemoveAnnotations = metadata(at.Child("annotations"), was.Annotations, now.Annotations, source.Record.GetAnnotations(), managed.RunAnnotations)
	for _, key := range pinned {
		if value, kept := now.Labels[key]; InFleet(was) && kept && value != was.Labels[key] {
			errs = append(errs, field.Forbidden(at.Child("labels").Key(key), "a server cannot leave its Fleet"))
		}
	}
	if len(errs) > 0 || proto.Equal(req, &agentpb.EditRequest{Was: &agentpb.Values{}, To: &agentpb.Values{}}) {
		return nil, errs
	}
	return req, nil
}

func editState(req *agentpb.EditRequest, was, now *agonesv1.GameServer, r *agentpb.Server) field.ErrorList {
	req.Was.State, req.Was.Allocation = string(was.Status.State), was.Annotations[v1alpha1.AnnotationAllocationID]
	if r != nil && running(r) == agonesv1.Scheduled && was.Status.State == agonesv1.Scheduled { // Berth has other names for it
		req.Was.State = r.GetState()
	}
	switch state := now.Status.State; state {
	case agonesv1.Allocated, agonesv1.Reserved:
		req.To.State, req.To.Allocation = string(state), allocationID(was, now)
		if until := now.Status.ReservedUntil; until != nil && until.Time.Before(time.Unix(0, math.MaxInt64)) { // a later one is as good as none
			req.ReservedUntil = until.UnixNano()
		}
	case agonesv1.Ready, agonesv1.RequestReady:
		req.To.State = string(v1alpha1.Ready)
	case agonesv1.Shutdown:
		req.To.State = string(v1alpha1.Shutdown)
	case agonesv1.Unhealthy, agonesv1.Error:
		req.To.State = string(v1alpha1.Unhealthy)
	default:
		return field.ErrorList{field.NotSupported(field.NewPath("status", "state"), state,
			[]agonesv1.State{agonesv1.RequestReady, agonesv1.Ready, agonesv1.Reserved, agonesv1.Allocated, agonesv1.Shutdown, agonesv1.Unhealthy, agonesv1.Error})}
	}
	if !v1alpha1.State(req.To.State).InUse() { // the editor must have seen every caller whose match it ends
		req.Was.LastAllocated = agentpb.LastAllocated(was.Annotations)
	}
	return nil
}

// allocationID is the same each time that the API server asks about one write. Of two equal writes to one version of
// a GameServer, it lets only one succeed.
func allocationID(was, now *agonesv1.GameServer) string {
	text, _ := json.Marshal([]any{was.UID, was.ResourceVersion, now.Labels, now.Annotations, now.Status}) // API types always encode
	sum := sha256.Sum256(text)
	return byEdit + base32.StdEncoding.EncodeToString(sum[:])[:26-len(byEdit)]
}

// byEdit begins the id of an allocation that an edit made. Other ids have no digit 0.
const byEdit = "0"

// editLands is how long the API server may take from an edit's admission to storing it.
const editLands = 2 * time.Second

// AwaitedEdit returns how long a GameServer should go unwritten, because the update that allocated or ended its server may
// still be on its way. A write before that would make the update fail although it took effect, and leave an allocation to nobody.
func AwaitedEdit(shown *agonesv1.GameServer, r *agentpb.Server, now time.Time) time.Duration {
	var edited int64
	switch id := r.AllocationID(); {
	case r.Cause().Reason == reasons.Killed && !shown.Status.State.Ended():
		edited = r.GetStateSince()
	case strings.HasPrefix(id, byEdit) && shown.Annotations[v1alpha1.AnnotationAllocationID] != id:
		edited = r.GetAllocation().GetAt()
	default:
		return 0
	}
	return max(0, editLands-now.Sub(time.Unix(0, edited)).Abs())
}

// AllocatedSince reports whether a record has a later allocation than its GameServer shows.
func AllocatedSince(shown *agonesv1.GameServer, r *agentpb.Server) bool {
	return agentpb.LastAllocated(shown.Annotations) < agentpb.LastAllocated(r.GetAnnotations())
}

// End returns the edit that ends a server if it is still as its GameServer shows it.
func End(shown *agonesv1.GameServer, r *agentpb.Server) *agentpb.EditRequest {
	req, ended := &agentpb.EditRequest{Was: &agentpb.Values{}, To: &agentpb.Values{}}, shown.DeepCopy()
	ended.Status.State = agonesv1.Shutdown
	_ = editState(req, shown, ended, r) // it knows that state
	return req
}

func editCounts(req *agentpb.EditRequest, was, now *agonesv1.GameServerStatus) (errs field.ErrorList) {
	at := field.NewPath("status")
	for _, name := range slices.Sorted(maps.Keys(was.Counters)) {
		if _, kept := now.Counters[name]; !kept {
			errs = append(errs, field.Forbidden(at.Child("counters").Key(name), "cannot be removed"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(was.Lists)) {
		if _, kept := now.Lists[name]; !kept {
			errs = append(errs, field.Forbidden(at.Child("lists").Key(name), "cannot be removed"))
		}
	}
	req.Was.Counters, req.To.Counters, req.Was.Lists, req.To.Lists = map[string]*agentpb.Counter{}, map[string]*agentpb.Counter{}, map[string]*agentpb.List{}, map[string]*agentpb.List{}
	for name, c := range now.Counters {
		if before, ok := was.Counters[name]; !ok || before != c {
			req.Was.Counters[name], req.To.Counters[name] = &agentpb.Counter{Count: before.Count, Capacity: before.Capacity}, &agentpb.Counter{Count: c.Count, Capacity: c.Capacity}
		}
	}
	list := func(name string, before, l agonesv1.List, existed bool) {
		if !existed || !equality.Semantic.DeepEqual(before, l) {
			req.Was.Lists[name], req.To.Lists[name] = &agentpb.List{Capacity: before.Capacity, Values: before.Values}, &agentpb.List{Capacity: l.Capacity, Values: l.Values}
		}
	}
	for name, l := range now.Lists {
		before, existed := was.Lists[name]
		list(name, before, l, existed)
	}
	if before, p := was.Players, now.Players; before != nil && p != nil { // a client without player tracking may drop them
		list(v1alpha1.PlayersList, agonesv1.List{Capacity: before.Capacity, Values: before.IDs}, agonesv1.List{Capacity: p.Capacity, Values: p.IDs}, true)
		if p.Count != before.Count && p.Count != int64(len(p.IDs)) {
			errs = append(errs, field.Invalid(at.Child("players", "count"), p.Count, "must be the number of ids"))
		}
	}
	return errs
}
