// Package scale decides which servers of a set are created, removed and updated, and how many the set should have.
// It does no I/O and reads no clock. Plans follow from facts alone, so a new leader continues where the last one stopped.
package scale

import "berth.dev/berth/api/v1alpha1"

// Server is what planning needs to know about one id.
type Server struct {
	ID   int
	Node string
	// NodeServers is the gossiped count of servers on Node.
	NodeServers int
	State       v1alpha1.State
	// InUse servers count toward the target, and are never removed or updated.
	InUse bool
	// Silent means that the node's agent is. The server exists, but is neither available, removable nor updatable.
	Silent bool
	// Updated means on the update revision, or committed to it.
	Updated bool
	// Available means in use, or Ready and, if Updated, so for minReadySeconds.
	Available bool
	// InPlace means that the pod could be updated in place.
	InPlace bool

	OpsState                         v1alpha1.OpsState
	DeletionPriority, UpdatePriority int32
}

// free reports whether a plan may touch the server.
func (s *Server) free() bool { return !s.InUse && !s.Silent }

func (s *Server) available() bool { return !s.Silent && (s.Available || s.InUse) }

// Facts are a plan's input. Make changes none of them.
type Facts struct {
	Spec     *v1alpha1.GameServerSetSpec
	Target   int
	Reserved IDs
	// Servers may come in any order. Those with opsState Kill are left out.
	Servers []Server
}

// Action is a removal or an update of one server.
type Action struct {
	ID int
	// Reason is ReasonScaleDown, ReasonUpdate or ReasonInPlaceUpdate. A removal has ReasonUpdate when it gives back surge.
	Reason string
	// InPlace is set on an update that keeps the pod.
	InPlace bool
}

// Plan is what to do now. No id appears in it twice, and each list is in order of preference.
type Plan struct {
	// Create holds the lowest free ids.
	Create []int
	Remove []Action
	// Reserve holds the victims of a scale-down under ReserveIds. Once they are in the spec, the next plan removes them.
	// A victim for which the spec's list has no room is in Remove instead.
	Reserve []int
	Update  []Action
	// WindDown maps the id of each server in use that should finish to the reason.
	WindDown map[int]string
	// Blocked counts the servers above the target that cannot leave, because they are in use or silent.
	Blocked int
	// OldPods is how many of the next new pods keep the old revision, not counting those of servers that are Updated
	// or in Update. Servers that are Pending or have ended are taken to need a pod.
	OldPods int
	Rollout Rollout
}

// Rollout says where a rollout stands.
type Rollout struct {
	State   RolloutState
	Message string
}

// RolloutState is one word for where a rollout stands, fit for a condition's reason.
type RolloutState string

// The states of a rollout.
const (
	// Complete means that every server that the partition allows is Updated, though perhaps not yet available.
	Complete RolloutState = "Complete"
	// Rolling means that this plan advances the rollout.
	Rolling RolloutState = "Rolling"
	// Paused means that the user has halted it.
	Paused RolloutState = "Paused"
	// WaitingForMatches means that the old servers that remain are in use.
	WaitingForMatches RolloutState = "WaitingForMatches"
	// WaitingForAvailable means that too many servers are unavailable to take another.
	WaitingForAvailable RolloutState = "WaitingForAvailable"
	// OnDelete means that old servers stay until their pods end.
	OnDelete RolloutState = "OnDelete"
	// InPlaceImpossible means that the policy is InPlaceOnly and the change needs new pods.
	InPlaceImpossible RolloutState = "InPlaceImpossible"
)
