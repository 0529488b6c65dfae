package overview

import (
	"maps"
	"slices"
	"strings"
	"time"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Only returns the picture for someone who may see just these namespaces. It has no nodes, and nothing that is summed
// over the cluster. It is made from nothing, so that whatever is added to a Cluster stays out until it is added here.
func (c *Cluster) Only(namespaces []string) *Cluster {
	allowed := map[string]bool{}
	for _, name := range namespaces {
		allowed[name] = true
	}
	within := func(key string) bool { return allowed[namespaceOf(key)] }
	all := &c.Snapshot
	out := &Cluster{
		Snapshot: Snapshot{
			Time: all.Time, Version: all.Version, Leader: all.Leader, APIOnly: all.APIOnly,
			Namespaces: slices.Sorted(slices.Values(namespaces)), Sets: []Set{}, Nodes: []Node{},
		},
		servers: map[string]*Server{}, sets: map[string]*setView{},
	}
	own := &out.Snapshot
	for _, set := range all.Sets {
		if within(set.Key) {
			own.Sets, out.sets[set.Key] = append(own.Sets, set), c.sets[set.Key]
		}
	}
	for _, group := range all.Setless {
		if allowed[group.Namespace] {
			own.Setless = append(own.Setless, group)
		}
	}
	silent := map[string][]string{} // the keys of each namespace's silent servers
	for key, s := range c.servers {
		if !within(key) {
			continue
		}
		switch out.servers[key] = s; s.Class {
		case v1alpha1.ClassAllocatable:
			own.Totals.Ready++
		case v1alpha1.ClassInUse:
			own.Totals.InUse++
		case v1alpha1.ClassSilent:
			own.Totals.Unknown++
			silent[namespaceOf(key)] = append(silent[namespaceOf(key)], key)
		default:
			own.Totals.Other++
		}
	}
	for _, p := range all.Problems {
		if (p.Kind == KindSet || p.Kind == KindServer) && within(p.Subject) || slices.Contains(everybodys, p.Code) {
			own.Problems = append(own.Problems, p)
		}
	}
	// A silent agent is otherwise its node's problem, and no node is shown.
	for _, keys := range silent {
		p := Problem{
			Code: CodeAgentSilent, Severity: Warning, Kind: KindServer, Next: "Ask whoever runs the cluster to check the nodes, which `berth why` names.",
			Cause: counted(len(keys), "server is", "servers are") + " neither handed out nor removed, because a node's agent is silent.",
		}.naming(keys)
		p.Subject = p.Servers[0]
		own.Problems = append(own.Problems, p)
	}
	own.Problems, own.Peers = ranked(own.Problems), all.Peers
	own.KeepPeersOf(namespaces)
	return out
}

// ProblemsSince returns a copy without what happened in each namespace before its time.
func ProblemsSince(problems []Problem, since func(namespace string) time.Time) []Problem {
	return slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool {
		return !p.Time.IsZero() && p.Time.Before(since(namespaceOf(p.Subject)))
	})
}

// everybodys are the problems that stop every namespace, and tell nothing of any.
var everybodys = []Code{CodeNoCoordinator, CodeNoLeader, CodeNoAgents}

func namespaceOf(key string) string {
	namespace, _, _ := strings.Cut(key, "/")
	return namespace
}

// KeepPeersOf leaves only the peers that serve one of the namespaces, with nothing of any other namespace in them or
// in their problems. It replaces the snapshot's lists, and does not change them.
func (s *Snapshot) KeepPeersOf(namespaces []string) {
	var kept []Peer
	for _, whole := range s.Peers {
		p := whole
		p.Namespaces, p.Free = nil, map[string]int{}
		for _, namespace := range whole.Namespaces {
			if !slices.Contains(namespaces, namespace) {
				continue
			}
			p.Namespaces = append(p.Namespaces, namespace)
			if n, known := whole.Free[namespace]; known {
				p.Free[namespace] = n
			}
		}
		p.KeyOutages = maps.Clone(whole.KeyOutages)
		maps.DeleteFunc(p.KeyOutages, func(namespace, _ string) bool { return !slices.Contains(namespaces, namespace) })
		p.Unshared = slices.DeleteFunc(slices.Clone(whole.Unshared), func(namespace string) bool { return !slices.Contains(namespaces, namespace) })
		if p.Reason == reasons.NotShared && len(p.Namespaces) < len(whole.Namespaces) {
			if p.Message = ""; len(p.Unshared) == 0 { // the message names namespaces
				p.Reason = reasons.Answers
			}
		}
		if len(whole.KeyOutages) > 0 {
			p.ExplainOutages()
			p.Message = clip(p.Message)
		}
		if len(p.Namespaces) > 0 {
			kept = append(kept, p)
		}
	}
	others := slices.DeleteFunc(slices.Clone(s.Problems), func(p Problem) bool { return p.Kind == KindPeer })
	s.Peers, s.Problems = kept, ranked(append(others, peerProblems(kept, s.Time)...))
}
