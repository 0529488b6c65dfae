// Package lifecycle holds what a set may order for one server, and decides the next step in carrying that out. It is pure.
package lifecycle

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

// Intent is what a set wants of one server. The zero value wants nothing.
type Intent struct {
	Order Order
	// WindDown is why a server in use should finish.
	WindDown reasons.Reason
	// Outdated says that a later revision works, and should get the new players.
	Outdated bool
	// Wait is why the server has no pod, or its pod no node.
	Wait reasons.Cause
}

// Action is a way to take a server away.
type Action int

// The actions of an Order.
const (
	// Remove deletes the GameServer.
	Remove Action = iota + 1
	// Replace ends the run. The GameServer stays, and gets another pod if it may.
	Replace
	// Patch updates the pod in place.
	Patch
)

// Order is an action on a server, and the facts that it was decided on. It lapses when they change.
type Order struct {
	Action Action
	reasons.Cause
	// Revision is the one that an update moves the server to.
	Revision string
	// EvenInUse is set on a Remove that a person has forced, on a Patch that leaves the game alone, and on a take-back.
	EvenInUse bool
	// DeleteVolumes makes a Remove take the id's volume claims along.
	DeleteVolumes bool

	uid  types.UID
	run  string
	spec v1alpha1.GameServerSpec
}

// For ties an order to a server as it is now.
func (o Order) For(s classify.Server) Order {
	o.uid, o.run, o.spec = s.GS.UID, s.Run(), s.GS.Spec
	return o
}

// Holds reports whether the order is still to be carried out. A user's edit of the GameServer's spec cancels it.
func (o Order) Holds(s classify.Server) bool {
	switch {
	case o.Action == 0 || o.uid != s.GS.UID:
		return false
	case o.Action == Remove && o.EvenInUse:
		return o.Reason != reasons.Killed || s.GS.Spec.OpsState == v1alpha1.OpsKill
	case o.spec != s.GS.Spec || s.Silent() || s.InUse() && !o.EvenInUse:
		return false
	case o.Action == Remove:
		return true
	}
	return s.Pod != nil && o.run == s.Run() && !s.State().Ended() && (o.Action == Replace || o.Revision != s.Revision())
}

// Owner is what has become of the set that a GameServer's owner reference names.
type Owner int

// What can have become of it.
const (
	NoOwner Owner = iota
	OwnerDeleted
	OwnerForced
)

// WithoutSet is the intent for a server that no set decides for: it stands alone, or has lost its set or its set's label.
func WithoutSet(s classify.Server, owner Owner) Intent {
	remove := func(reason reasons.Reason) Intent {
		return Intent{Order: Order{Action: Remove, Cause: reasons.Cause{Reason: reason}, EvenInUse: reason == reasons.Killed || owner == OwnerForced}.For(s)}
	}
	switch {
	case s.GS.Spec.OpsState == v1alpha1.OpsKill:
		return remove(reasons.Killed)
	case owner == OwnerDeleted && s.InUse():
		return Intent{WindDown: reasons.SetDeleted}
	case owner != NoOwner:
		return remove(reasons.SetDeleted)
	case s.Over() && (s.GS.Spec.Template == nil || s.GS.Status.State == v1alpha1.Shutdown):
		// One that stands alone and has failed stays, so that whoever made it can read why.
		return remove(s.GS.Status.Reason)
	}
	return Intent{}
}

// WithTakeBack puts a take-back in the place of an order, if the server's allocation is unclaimed. A Remove that holds goes first.
func WithTakeBack(s classify.Server, o Order) Order {
	why, unclaimed := agentpb.TakeBack(s.Record.Unclaimed())
	if !unclaimed || agentpb.Marked(s.GS) || o.Action == Remove && o.Holds(s) {
		return o
	}
	return Order{Action: Replace, Cause: why, EvenInUse: true}.For(s)
}

// Step is one thing that the server controller does.
type Step int

// The steps.
const (
	// Wait does nothing but keep the status true.
	Wait Step = iota
	// Delete deletes the GameServer, and then its pod.
	Delete
	// DropPod deletes a pod that waits.
	DropPod
	// EndRun records the end of the run, upon which its pod is deleted.
	EndRun
	// PatchPod gives the pod the images and metadata of the order's revision.
	PatchPod
	// Reinstate undoes a retirement that no order needs.
	Reinstate
)

// Next decides the next step. If retireFirst is set, the step may be taken only once the agent has, in the same pass,
// promised that nobody will come to rely on the server.
func Next(s classify.Server, o Order, now time.Time) (step Step, retireFirst bool) {
	if !o.Holds(s) {
		return unordered(s, now), false
	}
	switch ended := s.State().Ended(); {
	case o.Action == Remove && (o.EvenInUse || s.Pod == nil || s.EndRecorded()):
		return Delete, false
	case ended: // the ending is recorded first
		return Wait, false
	case s.PodWaits():
		return DropPod, false
	case o.Action == Remove:
		return Delete, true
	case o.Action == Replace:
		return EndRun, true
	case s.InPlaceUpdate(now).Untouched:
		// A second change that undid the first before the kubelet saw it would restart nothing, and never be complete.
		return Wait, false
	case s.Launching(): // a container that is not shown yet could be taken for the updated one
		return Wait, false
	}
	return PatchPod, !s.InUse()
}

func unordered(s classify.Server, now time.Time) Step {
	switch retired := s.Record.RetiredFor(); {
	case retired == "" || !s.Live || s.State().Ended() || s.Record.EvictionLeft(now) > 0:
		return Wait
	case retired == reasons.InPlaceUpdate && s.InPlaceUpdate(now).Pending:
		return Wait
	}
	return Reinstate
}
