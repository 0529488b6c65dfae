// Package scale is the arithmetic of scaling and rolling updates: which ids are created, removed and updated on the way
// to a target. It is pure, and has no memory. Package plan says which servers it sees.
package scale

import (
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Server is what planning needs to know about one id.
type Server struct {
	ID int
	// NodeServers is the gossiped count of servers on its node.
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
	// InPlace means that the pod could be updated in place, and SparesGame that the game would play on meanwhile.
	InPlace, SparesGame bool
	// Lost servers are no capacity, and StandIn ones were made to replace such. They leave first, in this order.
	Lost, StandIn bool
	// Excused means unavailable through its node, and for so long that a rollout does not wait for it.
	Excused bool

	OpsState                         v1alpha1.OpsState
	DeletionPriority, UpdatePriority int32
}

// free reports whether a plan may touch the server.
func (s *Server) free() bool { return !s.InUse && !s.Silent }

func (s *Server) available() bool { return !s.Silent && s.Available }

// Facts are a plan's input. Make changes none of them.
type Facts struct {
	Spec     *v1alpha1.GameServerSetSpec
	Target   int
	Reserved IDs
	// Servers may come in any order. Those with opsState Kill are left out.
	Servers []Server
	// Taken are further ids that no new server may have.
	Taken []int
	// Limit, if set, is the most servers that the rollout may work on.
	Limit *int
}

// Action is a removal or an update of one server.
type Action struct {
	ID int
	// Reason is ScaleDown, Update or InPlaceUpdate. A removal has Update when it gives back surge.
	Reason reasons.Reason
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
	WindDown map[int]reasons.Reason
	// Blocked counts the servers above the target that cannot leave, because they are in use or silent.
	Blocked int
	// OldPods is how many of the next new pods keep the old revision, not counting those of servers that are Updated
	// or in Update. Servers that are Pending or have ended are taken to need a pod.
	OldPods int
	// Rollout says where the rollout stands.
	Rollout reasons.Cause
}
