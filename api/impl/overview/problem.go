package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Problem is something that is wrong, with what to do about it.
type Problem struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	// Kind and Subject say what it is about. Subject is empty for the cluster.
	Kind    Kind   `json:"kind"`
	Subject string `json:"subject,omitempty"`
	Cause   string `json:"cause"`
	Next    string `json:"next"`
	// Time is when it happened, for a problem that is over and can outlive its subject.
	Time time.Time `json:"time,omitzero"`
	// Affected counts the servers or nodes concerned. Servers or Nodes names the first few.
	Affected int      `json:"affected,omitempty"`
	Servers  []string `json:"servers,omitempty"`
	Nodes    []string `json:"nodes,omitempty"`
}

// Severity says how soon a problem needs a person.
type Severity string

// The severities.
const (
	// Critical keeps players out now, or leaves Berth unable to act.
	Critical Severity = "critical"
	// Warning costs capacity or holds up an operation.
	Warning Severity = "warning"
	// Note is something that Berth is working around.
	Note Severity = "note"
)

func (s Severity) rank() int { return slices.Index([]Severity{Critical, Warning, Note}, s) }

// Code names a kind of problem. Codes are stable; the sentences beside them are not.
type Code string

// The codes. docs/troubleshooting.md explains each.
const (
	CodeNoCoordinator     Code = "NoCoordinator"
	CodeNoLeader          Code = "NoLeader"
	CodeNoAgents          Code = "NoAgents"
	CodeAgentSilent       Code = "AgentSilent"
	CodeAgentMissing      Code = "AgentMissing"
	CodeAgentWarning      Code = "AgentWarning"
	CodeNodePaused        Code = "NodePaused"
	CodeLeasesPaused      Code = "LeasesPaused"
	CodeDrainBlocked      Code = "DrainBlocked"
	CodePortsExhausted    Code = "PortsExhausted"
	CodePortHeld          Code = "PortHeld"
	CodePortConflict      Code = "PortConflict"
	CodeBadImage          Code = "BadImage"
	CodeUnschedulable     Code = "Unschedulable"
	CodeCrashLoop         Code = "CrashLoop"
	CodeJournalLost       Code = "JournalLost"
	CodeServerStuck       Code = "ServerStuck"
	CodeServerWithheld    Code = "ServerWithheld"
	CodeServerEnded       Code = "ServerEnded"
	CodeActionFailed      Code = "ActionFailed"
	CodeOrphaned          Code = "Orphaned"
	CodeSetDeleting       Code = "SetDeleting"
	CodeMatchLost         Code = "MatchLost"
	CodeRecordsAway       Code = "RecordsAway"
	CodeRecordsDropped    Code = "RecordsDropped"
	CodeEventsUndelivered Code = "EventsUndelivered"
	CodeNoReadyServers    Code = "NoReadyServers"
	CodeAutoscaling       Code = "Autoscaling"
	CodeSetFull           Code = "SetFull"
	CodeReplicaFailure    Code = "ReplicaFailure"
	CodeRolloutStalled    Code = "RolloutStalled"
	CodeScaleDownBlocked  Code = "ScaleDownBlocked"
	CodeProbesBlocked     Code = "ProbesBlocked"
	CodePeerSilent        Code = "PeerSilent"
	CodePeerNotShared     Code = "PeerNotShared"
	CodePeerKeys          Code = "PeerKeysUnavailable"
	CodePeerCertificate   Code = "PeerCertificate"
)

// maxNamed is how many servers or nodes a problem names.
const maxNamed = 3

// ranked sorts the worst first, and among equals the widest. It never returns nil.
func ranked(problems []Problem) []Problem {
	width := func(k Kind) int { return slices.Index([]Kind{KindCluster, KindPeer, KindNode, KindSet, KindServer}, k) }
	slices.SortFunc(problems, func(a, b Problem) int {
		return cmp.Or(a.Severity.rank()-b.Severity.rank(), width(a.Kind)-width(b.Kind),
			compareNames(a.Subject, b.Subject), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Cause, b.Cause))
	})
	return append([]Problem{}, problems...)
}

func worst(ranked []Problem) Severity {
	if len(ranked) == 0 {
		return ""
	}
	return ranked[0].Severity
}

// folded makes one problem of each that many nodes share, so that a lost zone does not bury the rest.
func folded(problems []Problem) []Problem {
	groups := map[string][]Problem{}
	for _, p := range ranked(problems) {
		key := string(p.Code) + "/" + string(p.Severity)
		groups[key] = append(groups[key], p)
	}
	var out []Problem
	for _, group := range groups {
		if len(group) <= maxNamed {
			out = append(out, group...)
			continue
		}
		var names []string
		for _, p := range group {
			names = append(names, p.Subject)
		}
		if names = slices.Compact(names); len(names) <= maxNamed {
			out = append(out, group...)
			continue
		}
		first := group[0]
		out = append(out, Problem{
			Code: first.Code, Severity: first.Severity, Kind: KindCluster, Next: first.Next, Affected: len(names), Nodes: names[:maxNamed],
			Cause: fmt.Sprintf("This affects %d nodes. On %s: %s", len(names), first.Subject, first.Cause),
		})
	}
	return out
}

// naming returns the problem with the servers that it concerns.
func (p Problem) naming(keys []string) Problem {
	slices.SortFunc(keys, compareNames)
	p.Affected, p.Servers = len(keys), slices.Clone(keys[:min(len(keys), maxNamed)])
	return p
}

func sentence(text string) string { return strings.TrimRight(text, ". \n") + "." }

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func span(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

// args turns namespace/name into a command's arguments.
func args(key string) string {
	namespace, name, _ := strings.Cut(key, "/")
	return name + " -n " + namespace
}
