package overview

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

const checkGame = "Check the game's arguments, memory limit and health settings"

// advice returns the code and next step for a reason that always needs a person, and otherwise nothing.
func advice(reason reasons.Reason, node string) (Code, string) {
	node = cmp.Or(node, "NODE")
	switch reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError": // The kubelet's.
		return CodeBadImage, "Correct the image's name or tag, or the imagePullSecrets, in the template."
	case reasons.PortsExhausted, reasons.PortsFragmented:
		return CodePortsExhausted, widenRange + " `berth ports " + node + "` names each holder."
	case reasons.PortsQuarantined:
		return CodePortsExhausted, "Wait for the quarantine to pass. If this recurs, widen ports.ranges or shorten ports.quarantine in the chart."
	case reasons.OutOfRange:
		return CodeUnschedulable, "Lower the port's count, or move its hostPort so that the whole block fits."
	case reasons.UnknownRange:
		return CodeUnschedulable, "Name one of the chart's ports.ranges in the set's ports, or add the range there."
	case reasons.NodesClosed:
		return CodeUnschedulable, "Add nodes, or open one with `berth undrain " + node + "` or `kubectl uncordon " + node + "`."
	case reasons.NoNodes, reasons.NoAgent, reasons.AgentsPaused, reasons.NodesNotReady, reasons.PortsUnknown, reasons.JournalUnwritable:
		return CodeUnschedulable, "Repair the nodes or their agents, or add nodes."
	case reasons.TooManyPending:
		return CodeUnschedulable, "Ask `berth why` about a server of the set whose pod is waiting for a node."
	case reasons.InvalidSpec, reasons.Invalid:
		return CodeReplicaFailure, "Correct the spec."
	case reasons.FailedCreate:
		return CodeReplicaFailure, "Check the template, and the namespace's quotas and admission policies."
	case reasons.NameTaken:
		return CodeReplicaFailure, "Delete or rename what has the server's name."
	case reasons.PortHeld, reasons.PortRefused:
		return CodePortHeld, "`berth ports " + node + "` names the holder. Stop it, or give the set another port."
	case reasons.Unschedulable, reasons.InsufficientResources, reasons.NoMatchingNode:
		return CodeUnschedulable, "Add nodes, or relax the template's requests, selectors or tolerations."
	}
	return "", ""
}

var (
	// failures are the endings that nobody asked for.
	failures = []reasons.Reason{reasons.Crashed, reasons.HealthFailed, reasons.PodFailed, reasons.PodDeleted, reasons.DrainDeadline, reasons.NodeDeleted, reasons.Migrated, reasons.PortConflict}
	// earlyEndings are the reasons that a server or a set gives when its runs keep ending early.
	earlyEndings = []reasons.Reason{
		reasons.BackOff, reasons.Exited, reasons.Crashed, reasons.SDKShutdown, reasons.HealthFailed, reasons.PodFailed, reasons.ContainerRestarted, "CrashLoopBackOff",
	}
	// neverReady are the reasons, the kubelet's among them, for a start that does not come to an end.
	neverReady = []reasons.Reason{reasons.SlowStart, reasons.StartTimeout, "CreateContainerConfigError", "CreateContainerError", "RunContainerError"}
	// faultsOfReady withhold one server until something is repaired. The other reasons pass, are meant, or are the node's.
	faultsOfReady = []reasons.Reason{reasons.NotReady, reasons.AddressMissing, reasons.Migrated, reasons.RelayLost, reasons.RelayRestarted, reasons.StatusFileUnwritten}
)

func ending(e *v1alpha1.Ending) string { return sentence(explained(e.Reason, e.Message)) }

// find returns the server's own problems, without a subject. A silent agent is its node's problem.
func (s *Server) find(now time.Time) []Problem {
	var out []Problem
	add := func(code Code, cause, next string) {
		out = append(out, Problem{Code: code, Severity: Warning, Cause: cause, Next: next})
	}
	if s.Orphan {
		add(CodeOrphaned, "Its set is gone, so nothing replaces, updates or removes it.", "Create a set of that name, which adopts it, or `kubectl delete gs.berth.dev "+args(s.Key)+"`.")
	}
	failing, cause := s.Class == v1alpha1.ClassFailing, sentence(explained(s.Reason, s.Message))
	code, next := advice(s.Reason, s.Node)
	if f := s.ActionFailed; f != nil && (code == "" || f.Reason != s.Reason) {
		add(CodeActionFailed, sentence(explained(f.Reason, f.Message)), "Check the namespace's admission policies and quotas, and the node's agent. Berth keeps trying.")
	}
	switch {
	case s.Reason == reasons.AgentSilent:
		return out
	case code != "":
		add(code, cause, next)
	case s.Reason == reasons.JournalLost:
		add(CodeJournalLost, "The agent lost its journal, so the server counts as in use whether or not it has players.", "If it is empty: `berth release "+args(s.Key)+"`.")
	case s.Standalone && s.State == v1alpha1.Unhealthy:
		out = append(out, Problem{Code: CodeServerEnded, Severity: Note, Cause: "It stands alone, and is not started again: " + cause, Next: "`kubectl delete gs.berth.dev " + args(s.Key) + "` removes it."})
	case s.Reason == reasons.BackOff, failing && slices.Contains(earlyEndings, s.Reason):
		if s.LastEnding != nil {
			cause = "Runs keep ending soon after they start. The last: " + ending(s.LastEnding)
		}
		add(CodeCrashLoop, cause, checkGame+", and read `kubectl logs "+args(s.Key)+"` while it runs.")
	case failing && len(out) == 0:
		add(CodeServerStuck, fmt.Sprintf("%s for %s: %s", s.State, span(now.Sub(s.Since)), cause),
			"See `kubectl describe pod "+args(s.Key)+"`. With sdk: Agones, the game must call Ready.")
	case s.Class == v1alpha1.ClassWithheld && slices.Contains(faultsOfReady, s.Reason):
		add(CodeServerWithheld, "It was Ready, and is no longer handed out: "+cause, "See `kubectl describe pod "+args(s.Key)+"`, and check the node's address.")
	}
	if s.Conflict != "" {
		add(CodePortConflict, "Something else has appeared on a server's port: "+sentence(s.Conflict), "Stop it, or move it out of Berth's ranges. See `berth ports "+s.Node+"`.")
	}
	if e := s.LastEnding; s.lostLately(now) {
		add(CodeMatchLost, "A match ended badly "+span(now.Sub(e.Time.Time))+" ago, with "+ending(e), "`berth why "+args(s.Key)+"` has its timeline.")
	}
	return suggestSDK(out, s.SDK)
}

// sharedProblems makes one problem of each that the servers share, in the words of the first, which is its subject.
func sharedProblems(servers []*Server, now time.Time) []Problem {
	first := map[Code]Problem{}
	keys := map[Code][]string{}
	for _, server := range servers {
		for _, p := range server.find(now) {
			if p.Code == CodeMatchLost { // lostMatches counts these
				continue
			}
			if old, ok := first[p.Code]; !ok || compareNames(server.Key, old.Subject) < 0 {
				p.Kind, p.Subject = KindServer, server.Key
				first[p.Code] = p
			}
			keys[p.Code] = append(keys[p.Code], server.Key)
		}
	}
	var out []Problem
	for code, p := range first {
		out = append(out, p.naming(keys[code]))
	}
	return out
}
