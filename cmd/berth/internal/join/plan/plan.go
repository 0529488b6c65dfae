package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
)

const (
	// serverName is in every certificate that Berth issues to its allocator, whatever address that has.
	serverName      = "berth-allocator"
	certificateLife = 5 * 365 * 24 * time.Hour
)

// Plan is what to write in each of two clusters.
type Plan struct {
	Sides    [2]Side  `json:"clusters"`
	Warnings []string `json:"warnings,omitempty"`
}

// Side is what to write in one cluster. Its Peers have only the fields that a join decides, so that applying them
// leaves alone the priority, the weight and the labels.
type Side struct {
	Context string `json:"context"`
	// Own stands for the cluster itself.
	Own   v1alpha1.Peer `json:"own"`
	Other v1alpha1.Peer `json:"other"`
	// Expires is the end of the certificate in Other's Secret, which the other cluster signs for Other's namespaces.
	Expires time.Time `json:"certificateExpires"`
	// Serial is that certificate's number, once it is written.
	Serial string `json:"certificateSerial,omitempty"`
}

// Decide plans the join of two clusters that are to share the namespaces.
func Decide(clusters [2]*Cluster, namespaces []string, now time.Time) (p Plan, err error) {
	if a, b := clusters[0], clusters[1]; a.Install == b.Install {
		return Plan{}, fmt.Errorf("%s and %s are one install of Berth, with the same keys: give the contexts of two clusters", a.Context, b.Context)
	}
	var members [2]member
	for i, c := range clusters {
		if members[i], err = identify(c); err != nil {
			return Plan{}, err
		}
	}
	if a, b := members[0], members[1]; a.name == b.name {
		return Plan{}, fmt.Errorf("%s and %s would both have the name %s: give one of them another with --name CONTEXT=NAME", a.Context, b.Context, a.name)
	}
	for i, here := range members {
		there := members[1-i]
		if p.Sides[i], err = side(here, there, namespaces, now); err != nil {
			return Plan{}, err
		}
		p.Warnings = append(p.Warnings, warnings(here, there)...)
	}
	return p, nil
}

func side(here, there member, namespaces []string, now time.Time) (Side, error) {
	s := Side{Context: here.Context, Own: peerFor(here, here, namespaces), Other: peerFor(here, there, namespaces)}
	old, spec := here.peer(there.name), &s.Other.Spec
	switch {
	case len(there.Given.Endpoints) > 0:
		spec.Endpoints = there.Given.Endpoints
	case len(there.LoadBalancer) > 0:
		spec.Endpoints = there.LoadBalancer
	case len(old.Spec.Endpoints) > 0:
		spec.Endpoints = old.Spec.Endpoints
	default:
		return Side{}, fmt.Errorf("in %s, the Service berth-allocator has no load balancer's address: "+
			"set allocator.service.type=LoadBalancer in the chart and wait for one, or give --endpoint %[1]s=HOST:PORT", there.Context)
	}
	if old.Name != "" && !standsFor(old, there) {
		return Side{}, fmt.Errorf("in %s, the Peer %s is another cluster than %s: give --name %[3]s=NAME, or delete that Peer if its cluster has been replaced",
			here.Context, old.Name, there.Context)
	}
	s.Other.Annotations = map[string]string{v1alpha1.AnnotationPeerInstall: there.Install}
	spec.SecretName = "berth-peer-" + there.name
	if there.OwnServerSecret == "" {
		spec.ServerName = serverName
	} else if old.Spec.ServerName != serverName {
		spec.ServerName = old.Spec.ServerName
	}
	if s.Expires = now.Add(certificateLife).Truncate(time.Second).UTC(); s.Expires.After(there.CAExpires) {
		s.Expires = there.CAExpires.UTC()
	}
	return s, nil
}

// peerFor makes the Peer that stands for one cluster in another, or in itself. It keeps the namespaces that the Peer has.
func peerFor(in, of member, namespaces []string) v1alpha1.Peer {
	shared := slices.Concat(in.peer(of.name).Spec.Namespaces, namespaces)
	slices.Sort(shared)
	return v1alpha1.Peer{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Peer"},
		ObjectMeta: metav1.ObjectMeta{Namespace: in.Namespace, Name: of.name},
		Spec:       v1alpha1.PeerSpec{Region: of.region, Namespaces: slices.Compact(shared)},
	}
}

// standsFor reports whether a Peer with a cluster's name is that cluster's, so that a third cluster of the same
// region cannot take its place. One that no join wrote is taken over unless the name is only a guess from the region.
func standsFor(p v1alpha1.Peer, m member) bool {
	if install := p.Annotations[v1alpha1.AnnotationPeerInstall]; install != "" || len(p.Spec.Endpoints) == 0 {
		return install == m.Install
	}
	addresses := slices.Concat(m.Given.Endpoints, m.LoadBalancer)
	return m.Given.Name != "" || len(m.ownPeers()) > 0 || slices.ContainsFunc(p.Spec.Endpoints, func(e string) bool {
		return slices.Contains(addresses, e) || slices.Contains(addresses, e+":443")
	})
}

func warnings(here, there member) (all []string) {
	add := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	if len(here.Missing) > 0 {
		add("%s has no namespace %s, so it has no servers to share there.", here.Context, strings.Join(here.Missing, " or "))
	}
	if old := here.peer(here.name).Spec.Region; old != "" && old != here.region {
		add("%s moves from region %s to %s. Any third cluster has the old one until you repeat its join.", here.Context, old, here.region)
	}
	for _, p := range here.Peers {
		if p.Name != there.name && p.Annotations[v1alpha1.AnnotationPeerInstall] == there.Install {
			add("In %s, the Peer %s also stands for %s, and this join does not renew it.", here.Context, p.Name, there.Context)
		}
	}
	if there.OwnServerSecret != "" {
		add("The allocator of %s has your own certificate. In %s, it must be valid for the endpoint's host, or for spec.serverName of the Peer %s.", there.Context, here.Context, there.name)
	}
	if !there.ServerCAKnown {
		add("In %s, the Secret %s has no ca.crt. Unless a public CA signed it, add yours to the Secret berth-peer-%s in %s.", there.Context, there.OwnServerSecret, there.name, here.Context)
	}
	return all
}
