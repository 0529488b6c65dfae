package overview

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"berth.dev/berth/api/reasons"
)

// renewWithin is how long before its end a peer's certificate becomes a problem.
const renewWithin = 30 * 24 * time.Hour

// sortedPeers returns a copy, by name.
func sortedPeers(peers []Peer) []Peer {
	peers = slices.Clone(peers)
	for i := range peers {
		peers[i].Message = clip(peers[i].Message)
	}
	slices.SortFunc(peers, func(a, b Peer) int { return compareNames(a.Name, b.Name) })
	return peers
}

// ExplainOutages makes the reason and the message agree with KeyOutages, unless those tell of another fault.
// This cluster keeps the reason that marks it.
func (p *Peer) ExplainOutages() {
	switch p.Reason {
	case reasons.ThisCluster:
		p.Message = p.outages()
	case reasons.Answers, reasons.KeysUnavailable:
		if p.Reason, p.Message = reasons.Answers, p.outages(); p.Message != "" {
			p.Reason = reasons.KeysUnavailable
		}
	default:
	}
}

// outages gives each cause once, with its namespaces.
func (p *Peer) outages() string {
	byCause := map[string][]string{}
	for _, namespace := range slices.Sorted(maps.Keys(p.KeyOutages)) {
		byCause[p.KeyOutages[namespace]] = append(byCause[p.KeyOutages[namespace]], namespace)
	}
	var parts []string
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		parts = append(parts, fmt.Sprintf("new idempotency keys of %s cannot be recorded (%s)", strings.Join(byCause[cause], ", "), cause))
	}
	return strings.Join(parts, "; ")
}

func peerProblems(peers []Peer, now time.Time) (out []Problem) {
	for _, p := range peers {
		add := func(code Code, severity Severity, cause, next string) {
			out = append(out, Problem{Code: code, Severity: severity, Kind: KindPeer, Subject: p.Name, Cause: cause, Next: next})
		}
		renew := "Repeat `berth join` for the two clusters, which renews the certificate."
		if strings.Contains(p.Name, "/") {
			renew = "Put a new certificate from that cluster in the Secret that the policy names."
		}
		why := sentence(explained(p.Reason, p.Message))
		switch {
		case p.Reason == reasons.NotShared:
			add(CodePeerNotShared, Warning, "The cluster refuses the requests of a shared namespace, with "+why, renew)
		case !p.Answers:
			severity, next := Warning, "Run `berth status` in that cluster, and check that this one can reach its allocator."
			if p.Reason == reasons.Connecting || p.Weight == 0 {
				severity = Note
			}
			if p.Reason == reasons.BadCredentials {
				next = renew
			}
			add(CodePeerSilent, severity, "No request goes to the cluster, with "+why, next)
		}
		if len(p.KeyOutages) > 0 {
			add(CodePeerKeys, Warning, "Requests for several regions avoid the cluster: "+sentence(clip(p.outages())),
				"Run `berth status` in that cluster. Requests return by themselves once its agents are well and have room for keys.")
		}
		switch left := p.CertificateExpires.Sub(now); {
		case p.CertificateExpires.IsZero() || left > renewWithin:
		case left > 0:
			add(CodePeerCertificate, Warning, fmt.Sprintf("The certificate for calling the cluster expires in %s.", span(left)), renew)
		default:
			add(CodePeerCertificate, Warning, fmt.Sprintf("The certificate for calling the cluster expired %s ago.", span(-left)), renew)
		}
	}
	return out
}
