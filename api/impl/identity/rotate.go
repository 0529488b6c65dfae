package identity

import (
	"crypto/rand"
	"crypto/x509"
	"slices"
	"strings"
	"time"
)

// Lifetimes are far longer than the renewal times, so that a cluster that was off for months starts.
const (
	meshLife        = 3 * year
	allocatorCALife = 10 * year
	allocatorLife   = 2 * year // for the server and for clients; renewed at half

	// MaxRotateAfter is the longest that mesh keys may be used.
	MaxRotateAfter = year
)

// Stage is how far a rotation of the mesh keys has come. Holders of neighbouring stages understand
// each other, which is why everyone must have one stage before the next is published.
type Stage string

// The stages, in order.
const (
	Steady   Stage = "Steady"   // one set of keys
	Trusting Stage = "Trusting" // the new set is accepted, and the old one used
	Switched Stage = "Switched" // the new set is used, and the old one accepted
)

// Inputs are the facts that Advance decides on.
type Inputs struct {
	Now time.Time
	// The DNS names and IP addresses of the two servers.
	AllocatorHosts, WebhookHosts []string
	// RotateAfter is the age at which mesh keys are replaced. Zero means MaxRotateAfter.
	RotateAfter time.Duration
	// Settled says that every holder has had time to load the present stage.
	Settled bool
	// RotateMesh starts a rotation now. It is ignored unless the stage is Steady.
	RotateMesh bool
	// ReplaceAllocatorCA revokes every client certificate at once.
	ReplaceAllocatorCA bool
}

// Advance returns the state that should follow s, and what changed, in words. From the zero State it
// creates everything. It moves at most one stage, does no I/O and leaves s as it was.
func (s State) Advance(in Inputs) (State, []string, error) {
	is := &issuer{now: in.Now}
	next := s
	changes := append(next.d.advanceMesh(is, in), next.d.advanceAllocator(is, in)...)
	if is.err != nil {
		return s, nil, is.err
	}
	return next, changes, nil
}

func (d *stateData) advanceMesh(is *issuer, in Inputs) []string {
	if in.RotateAfter <= 0 || in.RotateAfter > MaxRotateAfter {
		in.RotateAfter = MaxRotateAfter
	}
	switch {
	case d.Current == nil:
		d.Version, d.Install, d.Current = stateVersion, "berth-"+randomID(), newGeneration(is, in)
		return []string{"created the mesh keys"}
	case d.Next != nil && in.Settled:
		d.Previous, d.Current, d.Next = d.Current, d.Next, nil
		return []string{"switched to the new mesh keys"}
	case d.Previous != nil && in.Settled:
		d.Previous = nil
		return []string{"dropped the old mesh keys"}
	case d.Next != nil || d.Previous != nil:
	case in.RotateMesh || in.Now.Sub(d.Current.Created) >= in.RotateAfter || !slices.Equal(d.Current.WebhookHosts, in.WebhookHosts):
		d.Next = newGeneration(is, in)
		return []string{"began to trust new mesh keys"}
	}
	return nil
}

// newGeneration discards the CA's key: nothing else is ever signed with it.
func newGeneration(is *issuer, in Inputs) *generation {
	ca := is.authority("Berth mesh CA "+randomID(), meshLife, nil)
	g := &generation{
		Created: in.Now.UTC(), CA: ca.Cert, GossipKey: make([]byte, gossipKeySize), WebhookHosts: slices.Clone(in.WebhookHosts),
		Agent:       is.leaf(ca, "berth-agent", meshLife, x509.ExtKeyUsageServerAuth, AgentName),
		Coordinator: is.leaf(ca, "berth-coordinator", meshLife, x509.ExtKeyUsageClientAuth, CoordinatorName),
		Webhook:     is.leaf(ca, "berth-webhook", meshLife, x509.ExtKeyUsageServerAuth, in.WebhookHosts...),
	}
	_, _ = rand.Read(g.GossipKey) // never fails
	return g
}

func (d *stateData) advanceAllocator(is *issuer, in Inputs) (changes []string) {
	a := &d.Allocator
	fresh := a.CA.Cert == "" || in.ReplaceAllocatorCA
	switch {
	case fresh:
		a.CA = is.authority("Berth allocator CA "+randomID(), allocatorCALife, nil)
		changes = append(changes, "created the allocator's CA")
	case is.expiresWithin(a.CA, allocatorCALife/2):
		a.CA = is.authority("", allocatorCALife, &a.CA)
		changes = append(changes, "extended the allocator's CA")
	}
	if fresh || is.expiresWithin(a.Server, allocatorLife/2) || !slices.Equal(a.Hosts, in.AllocatorHosts) {
		a.Hosts = slices.Clone(in.AllocatorHosts)
		a.Server = is.leaf(a.CA, "berth-allocator", allocatorLife, x509.ExtKeyUsageServerAuth, a.Hosts...)
		changes = append(changes, "issued the allocator's server certificate")
	}
	if fresh || is.expiresWithin(a.Client, allocatorLife/2) {
		a.Client = is.leaf(a.CA, "berth-allocator-client", allocatorLife, x509.ExtKeyUsageClientAuth)
		changes = append(changes, "issued the allocator's client certificate")
	}
	return changes
}

func randomID() string { return strings.ToLower(rand.Text()[:12]) }
