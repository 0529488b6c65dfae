package overview

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
)

const (
	// patience is how long a server may start, or a set wait for its first Ready server, before that is a problem.
	patience = 2 * time.Minute
	// recent is how long a lost match stays a problem.
	recent = 10 * time.Minute

	checkGame = "Check the game's arguments, memory limit and health settings"
)

// exampleNode finds the node that came nearest to fitting, or that refused a pod's ports, in a message.
var exampleNode = regexp.MustCompile(`cannot take a server: \d+ \w+ \(([a-z0-9.-]+): |node ([a-z0-9.-]+) cannot grant`)

// advice returns the code and next step for a reason that always needs a person, and otherwise nothing.
func advice(reason, message string) (Code, string) {
	node := "NODE"
	if match := exampleNode.FindStringSubmatch(message); match != nil {
		node = match[1] + match[2]
	}
	switch reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError":
		return CodeBadImage, "Correct the image's name or tag, or the imagePullSecrets, in the set's template."
	case "PortsExhausted", "PortsFragmented":
		return CodePortsExhausted, widenRange + " `berth ports " + node + "` names each holder."
	case "PortsQuarantined":
		return CodePortsExhausted, "Wait for the quarantine to pass. If this recurs, widen ports.ranges or shorten ports.quarantine in the chart."
	case "OutOfRange":
		return CodeUnschedulable, "Lower the port's count, or move its hostPort so that the whole block fits."
	case "UnknownRange":
		return CodeUnschedulable, "Name one of the chart's ports.ranges in the set's ports, or add the range there."
	case "NodesClosed":
		return CodeUnschedulable, "Add nodes, or open one with `berth undrain " + node + "` or `kubectl uncordon " + node + "`."
	case "NoNodes", "NoAgent", "AgentsPaused", "NodesNotReady", "PortsUnknown", "JournalUnwritable":
		return CodeUnschedulable, "Repair the nodes or their agents, or add nodes."
	case "TooManyPending":
		return CodeUnschedulable, "Ask `berth why` about a server of the set whose pod is waiting for a node."
	case "InvalidSpec", "Invalid":
		return CodeReplicaFailure, "Correct the set's spec."
	case "FailedCreate":
		return CodeReplicaFailure, "Check the template, and the namespace's quotas and admission policies."
	case "NoSet":
		return CodeServerStuck, "Delete the GameServer, and create a GameServerSet instead."
	case "PortHeld", v1alpha1.ReasonPortRefused:
		return CodePortHeld, "`berth ports " + node + "` names the holder. Stop it, or give the set another port."
	case v1alpha1.ReasonUnschedulable, "InsufficientResources", "NoMatchingNode":
		return CodeUnschedulable, "Add nodes, or relax the template's requests, selectors or tolerations."
	}
	return "", ""
}

func ending(e *v1alpha1.Ending) string { return sentence(explained(string(e.Reason), e.Message)) }

// find returns the server's own problems, without a subject. A silent agent is its node's problem.
func (s *Server) find(now time.Time) []Problem {
	var out []Problem
	add := func(code Code, cause, next string) {
		out = append(out, Problem{Code: code, Severity: Warning, Cause: cause, Next: next})
	}
	starting := s.State == v1alpha1.Pending || s.State == v1alpha1.Starting
	switch code, next := advice(s.Reason, s.Message); {
	case s.Reason == v1alpha1.ReasonAgentSilent:
		return nil
	case code != "":
		add(code, sentence(explained(s.Reason, s.Message)), next)
	case s.Reason == v1alpha1.ReasonBackOff || s.Reason == "CrashLoopBackOff":
		cause := sentence(explained(s.Reason, s.Message))
		if s.LastEnding != nil {
			cause = "Runs keep ending soon after they start. The last: " + ending(s.LastEnding)
		}
		add(CodeCrashLoop, cause, checkGame+", and read `kubectl logs "+args(s.Key)+"` while it runs.")
	case s.Reason == v1alpha1.ReasonJournalLost:
		add(CodeJournalLost, "The agent lost its journal, so the server counts as in use whether or not it has players.", "If it is empty: `berth release "+args(s.Key)+"`.")
	case slices.Contains(containerErrors, s.Reason), starting && !s.Since.IsZero() && now.Sub(s.Since) > patience:
		add(CodeServerStuck, fmt.Sprintf("%s for %s: %s", s.State, span(now.Sub(s.Since)), sentence(cmp.Or(explained(s.Reason, s.Message), "the game has not become ready"))),
			"See `kubectl describe pod "+args(s.Key)+"`. With sdk: Agones, the game must call Ready.")
	}
	if s.Conflict != "" {
		add(CodePortConflict, "Something else has appeared on a server's port: "+sentence(s.Conflict), "Stop it, or move it out of Berth's ranges. See `berth ports "+s.Node+"`.")
	}
	if e := s.LastEnding; e != nil && e.FormerState.InUse() && now.Sub(e.Time.Time) < recent && slices.Contains(failures, string(e.Reason)) {
		add(CodeMatchLost, "A match ended badly "+span(now.Sub(e.Time.Time))+" ago, with "+ending(e), "`berth why "+args(s.Key)+"` has its timeline.")
	}
	return out
}

// failures are the endings that nobody asked for.
var failures = []string{
	v1alpha1.ReasonCrashed, v1alpha1.ReasonHealthFailed, v1alpha1.ReasonPodFailed,
	v1alpha1.ReasonNodeDeleted, v1alpha1.ReasonMigrated, v1alpha1.ReasonPortConflict,
}

// earlyEndings are the reasons that a set gives when its runs keep ending early: those of the last run.
var earlyEndings = []string{
	v1alpha1.ReasonExited, v1alpha1.ReasonCrashed, v1alpha1.ReasonSDKShutdown, v1alpha1.ReasonHealthFailed,
	v1alpha1.ReasonPodFailed, "ContainerRestarted", "CrashLoopBackOff",
}

// containerErrors are the kubelet's reasons for a container that cannot be made or started.
var containerErrors = []string{"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}

// serverProblems makes one problem of each that the set's servers share, in the words of the first server.
func (s *setView) serverProblems(now time.Time) []Problem {
	first := map[Code]Problem{}
	keys := map[Code][]string{}
	for _, server := range s.servers {
		for _, p := range server.find(now) {
			if old, ok := first[p.Code]; !ok || compareNames(server.Key, old.Subject) < 0 {
				p.Subject = server.Key
				first[p.Code] = p
			}
			keys[p.Code] = append(keys[p.Code], server.Key)
		}
	}
	var out []Problem
	for code, p := range first {
		p.Kind, p.Subject = KindSet, s.Key
		out = append(out, p.naming(keys[code]))
	}
	return out
}

func (s *setView) find(now time.Time) []Problem {
	if s.object.DeletionTimestamp != nil {
		return nil
	}
	out := s.serverProblems(now)
	// A condition often repeats what the servers have said.
	add := func(code Code, severity Severity, cause, next string) {
		if !slices.ContainsFunc(out, func(p Problem) bool { return p.Code == code }) {
			out = append(out, Problem{Code: code, Severity: severity, Kind: KindSet, Subject: s.Key, Cause: cause, Next: next})
		}
	}
	describe := "`kubectl describe gss " + args(s.Key) + "`"
	for _, c := range s.object.Status.Conditions {
		if c.Status != metav1.ConditionTrue {
			continue
		}
		cause := sentence(explained(c.Reason, c.Message))
		code, next := advice(c.Reason, c.Message)
		switch c.Type {
		case v1alpha1.ConditionPlacementBlocked:
			add(cmp.Or(code, CodeUnschedulable), Warning, cause, cmp.Or(next, "Add nodes that fit. "+describe+" has the events."))
		case v1alpha1.ConditionReplicaFailure:
			if slices.Contains(earlyEndings, c.Reason) {
				code, next = CodeCrashLoop, checkGame+". `berth why` on that server has its timeline."
			} else if slices.Contains(containerErrors, c.Reason) {
				code = CodeServerStuck
			}
			add(cmp.Or(code, CodeReplicaFailure), Warning, cause, cmp.Or(next, "Check the template, quotas and admission policies. "+describe+" has the events."))
		case v1alpha1.ConditionProbesBlocked:
			add(CodeProbesBlocked, Warning, cause, "For exec probes, set the chart's agent.runtimeSocket.")
		case v1alpha1.ConditionScaleDownBlocked:
			next = "Wait: the set shrinks as its matches end."
			if c.Reason == v1alpha1.ReasonAgentSilent {
				next = "Repair the silent nodes, or delete those that are gone for good."
			}
			add(CodeScaleDownBlocked, Note, cause, next)
		}
	}
	if c := stalled(s.object); c != nil {
		add(CodeRolloutStalled, Warning, sentence(explained(c.Reason, c.Message)), "Correct the template or put the old one back. The old servers keep running.")
	}
	if s.Ready > 0 || s.Target == 0 {
		return out
	}

	// With nothing to hand out, what keeps servers from starting is critical, and says more than the symptom would.
	caused := false
	for i, p := range out {
		if slices.Contains(blockers, p.Code) {
			out[i].Severity, out[i].Cause, caused = Critical, "No server is Ready. "+p.Cause, true
		}
	}
	since := s.object.CreationTimestamp.Time
	if c := meta.FindStatusCondition(s.object.Status.Conditions, v1alpha1.ConditionReady); c != nil {
		since = c.LastTransitionTime.Time
	}
	switch {
	case caused:
	case s.InUse >= s.Target:
		add(CodeSetFull, Warning, "Every server is in use, so new matches are refused.", "Raise spec.replicas or the autoscaling limit, unless the set is meant to be full.")
	default:
		severity := Critical
		if now.Sub(since) < patience && s.Unknown == 0 {
			severity = Warning
		}
		add(CodeNoReadyServers, severity, fmt.Sprintf("No server is Ready. Of %d wanted, %d exist, %d are in use and %d are on silent nodes.", s.Target, s.Replicas, s.InUse, s.Unknown),
			"Pick one from `kubectl get gs -A -l "+v1alpha1.LabelSet+"="+s.object.Name+"` and ask `berth why`.")
	}
	return out
}

// blockers keep servers from becoming Ready.
var blockers = []Code{CodeBadImage, CodePortsExhausted, CodePortHeld, CodeUnschedulable, CodeCrashLoop, CodeServerStuck, CodeReplicaFailure}
