package identity

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"math/big"
	"strings"
)

// The keys of a Secret, which are the file names of its volume.
const (
	FileCert       = "tls.crt"
	FileKey        = "tls.key"
	FileCA         = "ca.crt"
	FileGossipKeys = "gossip.keys" // one base64 key on each line, the sending key first
	FileInstall    = "install"     // the gossip label
)

// Files is the data of one Secret.
type Files map[string][]byte

// Side is one end of mutual TLS: what it shows, and whose certificates it accepts.
type Side struct {
	Certificate *tls.Certificate
	Trust       *x509.CertPool
}

// Material is one consistent set of keys. An agent has no Allocator or Webhook.
type Material struct {
	Label      string
	GossipKeys [][]byte
	Mesh       Side
	Allocator  Side
	// Revoked has the serial numbers of the clients' certificates that the allocator refuses.
	Revoked []*big.Int
	Webhook *tls.Certificate
	// WebhookTokens are the secrets by which the webhook knows the API server. The first is the one to publish.
	WebhookTokens []string
	// TicketKeys check the tickets of people, and the first signs them. Unlike those tokens, they are never published.
	TicketKeys []string
}

// text undoes what editors add: a byte-order mark and surrounding space.
func (f Files) text(name string) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(f[name], []byte("\xef\xbb\xbf")))
}

// Certificate parses tls.crt and tls.key.
func (f Files) Certificate() (*tls.Certificate, error) {
	cert, err := tls.X509KeyPair(f.text(FileCert), f.text(FileKey))
	if err != nil {
		return nil, fmt.Errorf("%s and %s must be a PEM certificate and its key: %w", FileCert, FileKey, err)
	}
	return &cert, nil
}

// Trust parses ca.crt.
func (f Files) Trust() (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(f.text(FileCA)) {
		return nil, fmt.Errorf("%s must hold at least one PEM certificate", FileCA)
	}
	return pool, nil
}

// ClientConfig is a matchmaker's TLS configuration, given the allocator's client Secret.
func (f Files) ClientConfig() (*tls.Config, error) {
	side, err := f.side()
	if err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{*side.Certificate}, RootCAs: side.Trust}, nil
}

func (f Files) side() (Side, error) {
	cert, err := f.Certificate()
	if err != nil {
		return Side{}, err
	}
	trust, err := f.Trust()
	return Side{cert, trust}, err
}

// Mesh parses a mesh Secret whose certificate is for role, AgentName or CoordinatorName.
func (f Files) Mesh(role string) (Material, error) {
	side, err := f.side()
	if err != nil {
		return Material{}, err
	}
	if side.Certificate.Leaf.VerifyHostname(role) != nil {
		return Material{}, fmt.Errorf("%s must have the DNS name %s, but has %q", FileCert, role, side.Certificate.Leaf.DNSNames)
	}
	if role != AgentName && side.Certificate.Leaf.VerifyHostname(AgentName) == nil ||
		role != CoordinatorName && side.Certificate.Leaf.VerifyHostname(CoordinatorName) == nil {
		return Material{}, fmt.Errorf("%s names both roles: issue one certificate for %s and another for %s", FileCert, AgentName, CoordinatorName)
	}
	m := Material{Mesh: side, Label: string(f.text(FileInstall))}
	if m.Label == "" || len(m.Label) > 255 {
		return Material{}, fmt.Errorf("%s must hold a label of 1 to 255 bytes for this install", FileInstall)
	}
	for i, line := range strings.Fields(string(f.text(FileGossipKeys))) {
		key, err := base64.StdEncoding.DecodeString(line)
		if err != nil || len(key) != gossipKeySize {
			return Material{}, fmt.Errorf("key %d of %s must be %d bytes in base64", i+1, FileGossipKeys, gossipKeySize)
		}
		m.GossipKeys = append(m.GossipKeys, key)
	}
	if len(m.GossipKeys) == 0 {
		return Material{}, fmt.Errorf("%s must hold at least one key of %d bytes in base64", FileGossipKeys, gossipKeySize)
	}
	return m, nil
}
