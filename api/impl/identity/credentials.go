// Package identity is Berth's own public-key infrastructure: it issues and rotates certificates and
// gossip keys, and turns them into TLS configurations that follow a rotation without a restart.
package identity

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"sync"
	"sync/atomic"
)

// A mesh certificate's role is one of these DNS names. They are never resolved.
const (
	AgentName       = "agent.berth.internal"
	CoordinatorName = "coordinator.berth.internal"
)

var errNotLoaded = errors.New("this side's certificates are not loaded yet")

// Credentials holds a process's current Material. The zero value is empty and refuses every
// handshake. Its TLS configurations read the Material at each handshake, and callers may add to them.
type Credentials struct {
	material atomic.Pointer[Material]

	mu     sync.Mutex
	loaded chan struct{}
}

// Set replaces the Material. Established connections are not affected.
func (c *Credentials) Set(m Material) {
	if c.material.Swap(&m) == nil {
		close(c.loadedChan())
	}
}

// Loaded is closed by the first Set.
func (c *Credentials) Loaded() <-chan struct{} { return c.loadedChan() }

func (c *Credentials) loadedChan() chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loaded == nil {
		c.loaded = make(chan struct{})
	}
	return c.loaded
}

// Material returns what was last Set. Callers must not change what it points to.
func (c *Credentials) Material() Material {
	if m := c.material.Load(); m != nil {
		return *m
	}
	return Material{}
}

// Gossip returns the install's label and its gossip keys, the sending key first. It fits mesh.Config.Keys.
func (c *Credentials) Gossip() (label string, keys [][]byte) {
	m := c.Material()
	return m.Label, m.GossipKeys
}

// AgentServer is for an agent's gRPC server. It accepts only coordinators.
func (c *Credentials) AgentServer() *tls.Config {
	cfg := server(tls.VersionTLS13, func() *tls.Certificate { return c.Material().Mesh.Certificate })
	cfg.ClientAuth = tls.RequireAnyClientCert
	cfg.VerifyConnection = func(cs tls.ConnectionState) error {
		return verify(cs.PeerCertificates, c.Material().Mesh.Trust, x509.ExtKeyUsageClientAuth, CoordinatorName)
	}
	return cfg
}

// AgentClient is for a coordinator's connections to agents. It accepts only agents, at any address.
func (c *Credentials) AgentClient() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		// The built-in check would fix the roots for good and expect the dialled IP in the certificate.
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection checks the chain and the role
		VerifyConnection: func(cs tls.ConnectionState) error {
			return verify(cs.PeerCertificates, c.Material().Mesh.Trust, x509.ExtKeyUsageServerAuth, AgentName)
		},
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return present(c.Material().Mesh.Certificate)
		},
	}
}

// AllocatorServer is for the allocator's gRPC and REST server. It accepts only allocator clients.
func (c *Credentials) AllocatorServer() *tls.Config {
	cfg := server(tls.VersionTLS12, func() *tls.Certificate { return c.Material().Allocator.Certificate })
	cfg.ClientAuth = tls.RequireAnyClientCert
	cfg.VerifyConnection = func(cs tls.ConnectionState) error {
		m := c.Material()
		if err := verify(cs.PeerCertificates, m.Allocator.Trust, x509.ExtKeyUsageClientAuth, ""); err != nil {
			return err
		}
		client := cs.PeerCertificates[0]
		if slices.ContainsFunc(m.Revoked, func(serial *big.Int) bool { return serial.Cmp(client.SerialNumber) == 0 }) {
			return fmt.Errorf("certificate %q, with the serial number %X, is revoked", client.Subject.CommonName, client.SerialNumber)
		}
		// A user's own CA may have signed both kinds of certificate.
		if client.VerifyHostname(AgentName) == nil {
			return errors.New("an agent's certificate cannot allocate")
		}
		return nil
	}
	return cfg
}

// WebhookTokens returns the Material's.
func (c *Credentials) WebhookTokens() []string { return c.Material().WebhookTokens }

// TicketKeys returns the Material's.
func (c *Credentials) TicketKeys() []string { return c.Material().TicketKeys }

// WebhookServer is for the eviction webhook. It asks for no client certificate.
func (c *Credentials) WebhookServer() *tls.Config {
	return server(tls.VersionTLS12, func() *tls.Certificate { return c.Material().Webhook })
}

func server(minVersion uint16, cert func() *tls.Certificate) *tls.Config {
	return &tls.Config{
		MinVersion:             minVersion,
		SessionTicketsDisabled: true, // each connection proves itself against today's trust
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return present(cert()) },
	}
}

func present(cert *tls.Certificate) (*tls.Certificate, error) {
	if cert == nil {
		return nil, errNotLoaded
	}
	return cert, nil
}

func verify(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage, name string) error {
	if roots == nil { // x509 would fall back to the system's roots
		return errNotLoaded
	}
	if len(chain) == 0 {
		return errors.New("the peer sent no certificate")
	}
	opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), DNSName: name, KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, cert := range chain[1:] {
		opts.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(opts); err != nil {
		return fmt.Errorf("certificate %q is refused: %w", chain[0].Subject.CommonName, err)
	}
	return nil
}
