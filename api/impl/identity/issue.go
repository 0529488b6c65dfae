package identity

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

const (
	gossipKeySize = 32
	year          = 365 * 24 * time.Hour
	// backdate lets a machine whose clock is behind accept a new certificate.
	backdate = 24 * time.Hour
)

// pair is a certificate and its key in PEM.
type pair struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

func (p pair) files() Files { return Files{FileCert: []byte(p.Cert), FileKey: []byte(p.Key)} }

// issuer signs certificates as of one moment. It keeps the first error, after which it does nothing.
type issuer struct {
	now time.Time
	err error
}

// authority makes a CA. Given a previous one, it keeps that key and name, so that certificates
// from either verify against both.
func (is *issuer) authority(name string, life time.Duration, previous *pair) pair {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageCertSign,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	var key crypto.Signer
	if previous != nil {
		var old *x509.Certificate
		if old, key = is.parse(*previous); old != nil {
			template.Subject = old.Subject
		}
	} else {
		key = is.newKey()
	}
	return is.sign(template, life, key, template, key)
}

func leafTemplate(name string, usage x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{usage}, BasicConstraintsValid: true,
	}
}

func (is *issuer) leaf(ca pair, name string, life time.Duration, usage x509.ExtKeyUsage, hosts ...string) pair {
	template := leafTemplate(name, usage)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	parent, parentKey := is.parse(ca)
	return is.sign(template, life, is.newKey(), parent, parentKey)
}

func (is *issuer) expiresWithin(p pair, d time.Duration) bool {
	cert, _ := is.parse(p)
	return cert != nil && cert.NotAfter.Before(is.now.Add(d))
}

func (is *issuer) parse(p pair) (*x509.Certificate, crypto.Signer) {
	if is.err != nil {
		return nil, nil
	}
	cert, err := p.files().Certificate()
	if err != nil {
		is.err = err
		return nil, nil
	}
	key, _ := cert.PrivateKey.(crypto.Signer) // true of every key that crypto/tls parses
	return cert.Leaf, key
}

func (is *issuer) newKey() (key crypto.Signer) {
	if is.err == nil {
		key, is.err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	return key
}

func (is *issuer) sign(template *x509.Certificate, life time.Duration, key crypto.Signer, parent *x509.Certificate, parentKey crypto.Signer) pair {
	if is.err != nil {
		return pair{}
	}
	template.NotBefore, template.NotAfter = is.now.Add(-backdate), is.now.Add(life)
	certDER, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		is.err = fmt.Errorf("issue certificate %q: %w", template.Subject.CommonName, err)
		return pair{}
	}
	var keyDER []byte
	keyDER, is.err = x509.MarshalPKCS8PrivateKey(key)
	return pair{
		Cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		Key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
	}
}
