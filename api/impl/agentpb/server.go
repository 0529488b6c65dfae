package agentpb

import (
	"fmt"
	"maps"
	"strconv"
	"time"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Phase is the server's state as its own type.
func (s *Server) Phase() v1alpha1.State { return v1alpha1.State(s.GetState()) }

// Cause is why the server is stuck or has ended. It is empty if neither is so.
func (s *Server) Cause() reasons.Cause {
	return reasons.Cause{Reason: reasons.Reason(s.GetReason()), Message: s.GetMessage()}
}

// Outcome is the Cause of a run's end, with the purpose in place of the deletion of a pod that had one.
func (s *Server) Outcome() reasons.Cause {
	switch why := s.Cause(); {
	case why.Reason != reasons.PodDeleted:
		return why
	case s.GetRetired() != "":
		return reasons.Cause{Reason: s.RetiredFor(), Message: "Berth removed the idle server"}
	case s.OpsState() == v1alpha1.OpsKill:
		return reasons.Cause{Reason: reasons.Killed, Message: "its opsState was Kill"}
	case s.GetPod().GetKilled():
		return reasons.Cause{Reason: reasons.Killed, Message: "its GameServer was deleted"}
	default:
		return why
	}
}

// WithheldFor is why the server cannot be handed out in spite of its state, or empty.
func (s *Server) WithheldFor() reasons.Reason { return reasons.Reason(s.GetWithheld()) }

// RetiredFor is why the server has been promised to a removal or an update, or empty.
func (s *Server) RetiredFor() reasons.Reason { return reasons.Reason(s.GetRetired()) }

// Refuse makes a refusal.
func Refuse(reason reasons.Reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: string(reason), Message: fmt.Sprintf(format, args...)}
}

// Cause is the refusal in its own types.
func (r *Refusal) Cause() reasons.Cause {
	return reasons.Cause{Reason: reasons.Reason(r.GetReason()), Message: r.GetMessage()}
}

// Key is the server's namespace/name.
func (s *Server) Key() string { return s.GetSpec().GetNamespace() + "/" + s.GetSpec().GetName() }

// OpsState is the opsState that the agent obeys. Allocated lapses when the game's container restarts, unless the restart has kept MarkedAt.
func (s *Server) OpsState() v1alpha1.OpsState {
	ops := v1alpha1.OpsState(s.GetDirectives().GetOpsState())
	if s.GetDirectives().GetMarked() {
		ops = v1alpha1.OpsAllocated
	}
	if ops == "" || ops == v1alpha1.OpsAllocated && s.GetDirectives().GetRestarts() != s.GetRestarts() && s.GetMarkedAt() == 0 {
		return v1alpha1.OpsNone
	}
	return ops
}

// InUse reports whether the server is protected from removal.
func (s *Server) InUse() bool {
	return s.Phase().InUse() || !s.Phase().Ended() && (s.OpsState() == v1alpha1.OpsAllocated || s.Sessions() > 0)
}

// AllocationID is the id of the allocation or reservation that is under way, or empty.
func (s *Server) AllocationID() string {
	if !s.Phase().InUse() {
		return ""
	}
	return s.GetAllocation().GetId()
}

// Guessed reports whether the allocation only stands in for what a lost journal may have held.
func (s *Server) Guessed() bool {
	return s.GetAllocation() != nil && s.GetAllocation().GetAt() == s.GetCreatedAt()
}

// Idle reports whether the server is Ready and can be handed out.
func (s *Server) Idle() bool { return s.Phase() == v1alpha1.Ready && s.GetWithheld() == "" }

// Label looks up a label as selectors see it: the run's labels, then the GameServer's, then the set's name as a fleet's.
func (s *Server) Label(key string) (string, bool) {
	if value, ok := s.GetLabels()[key]; ok {
		return value, true
	}
	if value, ok := s.GetDirectives().GetLabels()[key]; ok {
		return value, true
	}
	if key == v1alpha1.LabelAgonesFleet && s.GetSpec().GetSet() != "" {
		return s.GetSpec().GetSet(), true
	}
	return "", false
}

// AllLabels returns a new map of every label that Label finds.
func (s *Server) AllLabels() map[string]string {
	all := map[string]string{}
	if set := s.GetSpec().GetSet(); set != "" {
		all[v1alpha1.LabelAgonesFleet] = set
	}
	maps.Copy(all, s.GetDirectives().GetLabels())
	maps.Copy(all, s.GetLabels())
	return all
}

// AllAnnotations returns a new map of the GameServer's annotations, the run's, the allocation's id, and any
// request to wind down.
func (s *Server) AllAnnotations() map[string]string {
	all := map[string]string{}
	maps.Copy(all, s.GetDirectives().GetAnnotations())
	maps.Copy(all, s.GetAnnotations())
	// Only Berth may say these, whatever a user has written under their names.
	delete(all, v1alpha1.AnnotationRepeat)
	delete(all, v1alpha1.AnnotationMissed)
	delete(all, v1alpha1.AnnotationAllocationID)
	if id := s.AllocationID(); id != "" {
		all[v1alpha1.AnnotationAllocationID] = id
	}
	if wind := s.GetWindDown(); wind != nil {
		all[v1alpha1.AnnotationWindDown] = wind.GetReason()
		if wind.GetDeadline() != 0 {
			all[v1alpha1.AnnotationWindDownDeadline] = time.Unix(0, wind.GetDeadline()).UTC().Format(time.RFC3339)
		}
	}
	return all
}

// AllAddresses lists the node's addresses, and then the pod's with type PodIP.
func (s *Server) AllAddresses(node *NodeState) []*Address {
	all := append([]*Address(nil), node.GetAddresses()...)
	for _, ip := range s.GetPod().GetIps() {
		all = append(all, &Address{Type: "PodIP", Address: ip})
	}
	return all
}

// Public is the first port of the block as players dial it: the host port, or the container's if there is none.
func (p *Port) Public() int32 {
	if p.GetHostPort() != 0 {
		return p.GetHostPort()
	}
	return p.GetContainerPort()
}

// PublicPorts lists the ports as players see them. The second port of a block named "game" is "game-1",
// and a TCPUDP port appears as "game-tcp" in its place and as "game-udp" at the end, as in Agones.
func (r *RunSpec) PublicPorts() []v1alpha1.StatusPort {
	var ports, udp []v1alpha1.StatusPort
	for _, p := range r.GetPorts() {
		if p.GetInternal() || p.Public() == 0 {
			continue
		}
		for i := range p.GetCount() {
			name := p.GetName()
			if p.PublicName != nil {
				name = p.GetPublicName()
			}
			if i > 0 {
				name += "-" + strconv.Itoa(int(i))
			}
			if p.GetTcp() && p.GetUdp() {
				udp = append(udp, v1alpha1.StatusPort{Name: name + "-udp", Port: p.Public() + i})
				name += "-tcp"
			}
			ports = append(ports, v1alpha1.StatusPort{Name: name, Port: p.Public() + i})
		}
	}
	return append(ports, udp...)
}

// Grants reports whether a port of the range is free.
func (r *Range) Grants(port int32) bool {
	i := int(port - r.GetFirst())
	return i >= 0 && i/8 < len(r.GetGrantable()) && r.GetGrantable()[i/8]&(1<<(i%8)) != 0
}
