// Package servers holds the rules by which one game server changes state.
// It is pure: each function changes the record that it is given, which must be the caller's own copy.
package servers

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/migration"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/match"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Facts are what the agent knows around a server at one moment.
type Facts struct {
	Now time.Time
	// Pod is nil while it is unknown, which changes nothing.
	Pod *corev1.Pod
	// Listed says that the kubelet lists the pod.
	Listed bool
	// NodeAddress is what the node advertises now, and Standing what has become of the server's own address.
	NodeAddress string
	Standing    migration.Standing
	// OwnAddresses are those that the node is seen to have. ConfirmAfter is how long the loss of one must stand.
	OwnAddresses []string
	ConfirmAfter time.Duration
	// Closed is why the node is draining, and Deadline when its matches must end.
	Closed   string
	Deadline time.Time
	// HandsOver says that the closed node's idle servers go on serving, until they are replaced.
	HandsOver bool
	// NodeStale says that these come from the journal, so the drain may have been called off.
	NodeStale bool
	// Conflict describes something else on the server's ports.
	Conflict string
	// Process is the kernel's word on the container that Container names. Doubted says that an exit may yet be reported:
	// the container has never been seen, or its game has dropped its stream of pings.
	Process Process
	Doubted bool
	// ReportedUpTo is the time before which Pod is known to show every restart.
	ReportedUpTo time.Time
	// Quarantine is how long players may go on dialling an address that they were given.
	Quarantine time.Duration
	// Silent says that no health ping has arrived within the limit, and GameSilent that the game is known to have sent none.
	Silent, GameSilent bool
	// CatchingUp says that the agent has only just started or woken, and RelayUnheard that it is out of touch with the game's relay.
	// Either way, the game's calls may still be on their way.
	CatchingUp, RelayUnheard bool
	// HeardSince is when the last such gap ended.
	HeardSince time.Time
	// RelayLost says that the game might not hear of a caller now, and RelayRestarted that it may never again.
	// Neither closes a match to joins, since its players can still play.
	RelayLost, RelayRestarted bool
	// FileLost says that the status file can no longer reach the pod, and FileBehind that its last write has failed.
	FileLost, FileBehind bool
	// Unprobed says that a probe which can find players is overdue.
	Unprobed bool
}

// Settle brings a server into line with the facts. Doing so twice changes nothing more.
func Settle(s *agentpb.Server, f Facts) {
	restarts := s.Restarts
	if f.Pod != nil {
		observePod(s, f)
	}
	if s.Restarts != restarts { // the silence was that of the process which has gone
		f.Silent, f.GameSilent = false, false
	}
	for _, rule := range []func(*agentpb.Server, Facts){
		observeProcess, checkMigration, checkPorts, checkHealth, expire, followSessions, checkFile, becomeReady, followAddress, checkAddress,
	} {
		if !s.Phase().Ended() {
			rule(s, f)
		}
	}
	if s.Phase().Ended() { // an ending must reach the GameServer, whatever the record has been allowed to gather
		match.Trim(s)
	}
	s.WasUsed = s.WasUsed || s.InUse()
	s.OpsStateConfirmed = s.OpsState() == v1alpha1.OpsAllocated && (s.OpsStateConfirmed || s.Allocation != nil)
	followMark(s, f)
	s.WindDown = windDown(s, f)
	s.Withheld = string(withheld(s, f))
}

func checkPorts(s *agentpb.Server, f Facts) {
	s.Conflict = f.Conflict
	if f.Conflict != "" && !s.InUse() {
		End(s, v1alpha1.Unhealthy, reasons.PortConflict, f.Conflict, f.Now)
	}
}

func checkFile(s *agentpb.Server, f Facts) {
	if f.FileLost && !s.InUse() {
		End(s, v1alpha1.Unhealthy, reasons.StatusFileLost, "the game's status file was deleted from the node, and only a new pod can have another", f.Now)
	}
}

// checkHealth replaces an idle server that cannot be heard, whatever the cause. It ends a match only for the game's own silence.
func checkHealth(s *agentpb.Server, f Facts) {
	health := s.Spec.GetHealth()
	if !s.Spec.GetSdk() || health.GetDisabled() || f.CatchingUp || s.Pod.GetExitedAt() != 0 || s.RetiredFor() == reasons.InPlaceUpdate {
		return
	}
	limit := time.Duration(health.GetPeriodSeconds()) * time.Duration(health.GetFailureThreshold()) * time.Second
	if f.GameSilent || f.Silent && !s.InUse() {
		End(s, v1alpha1.Unhealthy, reasons.HealthFailed, fmt.Sprintf("the game sent no health ping for %s", limit), f.Now)
	}
}

func expire(s *agentpb.Server, f Facts) {
	due := func(at int64) bool {
		return at != 0 && !f.CatchingUp && !f.RelayUnheard && s.Pod.GetExitedAt() == 0 && f.Now.UnixNano() >= at
	}
	a := s.Allocation
	if a != nil && s.OpsState() == v1alpha1.OpsAllocated {
		confirm(a)
	}
	switch {
	case s.InUse() && f.Closed != "" && !f.NodeStale && !f.Deadline.IsZero() && !f.Now.Before(f.Deadline):
		End(s, v1alpha1.Shutdown, reasons.DrainDeadline, "the deadline of the node's drain has passed", f.Now)
	case a == nil:
	case s.Released() && !occupied(s, f):
		reset(s)
		s.SdkReadyAt, s.ReleasedAt, s.Freed = f.Now.UnixNano(), f.Now.UnixNano(), string(reasons.Released)
		enter(s, v1alpha1.Ready, f.Now)
	case due(a.ReservedUntil):
		SDKReady(s, f.Now)
	default: // after a gap, the game gets its whole time again
		a.Overdue = due(a.ClaimDeadline) && f.Now.Sub(f.HeardSince) >= time.Duration(s.Directives.GetClaimTimeoutSeconds())*time.Second
	}
}

func becomeReady(s *agentpb.Server, f Facts) {
	if s.Phase() == v1alpha1.Starting && s.Directives != nil && s.Pod.GetRunning() && gameReady(s) {
		enter(s, v1alpha1.Ready, f.Now)
	}
}

func gameReady(s *agentpb.Server) bool {
	if s.Spec.GetSdk() {
		return s.SdkReadyAt != 0 || s.Phase().InUse()
	}
	return s.Pod.GetReady()
}

func windDown(s *agentpb.Server, f Facts) *agentpb.WindDown {
	switch {
	case !s.InUse():
		return nil
	case f.Closed == "":
		return s.Directives.GetWindDown()
	case f.Deadline.IsZero():
		return &agentpb.WindDown{Reason: string(reasons.NodeDrain)}
	}
	return &agentpb.WindDown{Reason: string(reasons.NodeDrain), Deadline: f.Deadline.UnixNano()}
}

// withheld covers Allocated servers too, since a selector can ask for those.
func withheld(s *agentpb.Server, f Facts) reasons.Reason {
	when := func(holds bool, reason reasons.Reason) reasons.Reason {
		if holds {
			return reason
		}
		return ""
	}
	if s.Phase() != v1alpha1.Ready && s.Phase() != v1alpha1.Allocated {
		return ""
	}
	return cmp.Or(
		when(s.Retired != "", reasons.Retired),
		s.Unclaimed(),
		when(s.Cause().Reason == reasons.JournalLost, reasons.JournalLost),
		when(s.Directives == nil, reasons.Unconfirmed),
		when(heldByOpsState(s), reasons.OpsState),
		when(f.Closed != "" && (!f.HandsOver || s.InUse()), reasons.NodeDrain),
		when(s.AddressWithdrawnAt != 0, reasons.Migrated),
		when(f.Standing != migration.Present, reasons.AddressMissing),
		when(s.Pod.GetExitedAt() != 0, reasons.Exited),
		when(s.Pod.GetStopping(), reasons.PodFailed),
		when(!s.Pod.GetRunning() || s.Pod.GetPortsDown() || !gameReady(s), reasons.NotReady),
		when(f.Doubted || mayHaveRestarted(s, f), reasons.MayHaveExited),
		when(f.RelayRestarted && s.Phase() == v1alpha1.Ready, reasons.RelayRestarted),
		when(f.RelayLost && s.Phase() == v1alpha1.Ready, reasons.RelayLost),
		when(f.Unprobed && s.Phase() == v1alpha1.Ready, reasons.Unprobed),
		when(f.FileLost, reasons.StatusFileLost),
		when(f.FileBehind, reasons.StatusFileUnwritten),
		when(!f.Listed, reasons.NotListedByKubelet),
	)
}
