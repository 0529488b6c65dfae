package identity

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// A client certificate is limited to namespaces by one URI for each among its subject alternative names.
const (
	scopeScheme = "berth"
	scopePrefix = scopeScheme + "://namespace/"
)

var namespaceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

// Namespaces returns the namespaces that a client certificate is limited to, or none if it has no limit. Any URI of
// Berth's scheme shows that a limit was meant, so one that cannot be read is an error, and the certificate must be refused.
func Namespaces(cert *x509.Certificate) ([]string, error) {
	var names []string
	for _, uri := range cert.URIs {
		if !strings.EqualFold(uri.Scheme, scopeScheme) {
			continue
		}
		name, ok := strings.CutPrefix(uri.String(), scopePrefix)
		if !ok || !namespaceName.MatchString(name) {
			return nil, fmt.Errorf("the client certificate has the URI %.100q, which must be %sNAME, with one namespace's name", uri, scopePrefix)
		}
		names = append(names, name)
	}
	return names, nil
}

// IssueClient makes the files of a matchmaker that may allocate only in the given namespaces.
func (s State) IssueClient(name string, namespaces []string, now time.Time, life time.Duration) (Files, error) {
	if len(namespaces) == 0 {
		return nil, errors.New("name at least one namespace")
	}
	template := leafTemplate(name, x509.ExtKeyUsageClientAuth)
	for _, namespace := range namespaces {
		uri, err := url.Parse(scopePrefix + namespace)
		if err != nil || !namespaceName.MatchString(namespace) {
			return nil, fmt.Errorf("%q cannot be the name of a namespace", namespace)
		}
		template.URIs = append(template.URIs, uri)
	}
	ca, key, err := s.limitedCA()
	if err != nil {
		return nil, err
	}
	if life <= 0 || now.Add(life).After(ca.NotAfter) {
		return nil, fmt.Errorf("the certificate must expire between now and %s, when its CA does", ca.NotAfter.Format(time.DateOnly))
	}
	is := &issuer{now: now}
	client := is.sign(template, life, is.newKey(), ca, key)
	if is.err != nil {
		return nil, is.err
	}
	return s.allocatorFiles(client), nil
}

// Serial returns the serial number of tls.crt, as openssl prints it.
func (f Files) Serial() (string, error) {
	cert, err := f.Certificate()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%X", cert.Leaf.SerialNumber.Bytes()), nil
}

// limitedCA is the allocator's CA under a second name, which signs the limited certificates. A coordinator that does
// not know of limits does not trust that name, so in an upgrade or after a rollback it refuses them.
func (s State) limitedCA() (*x509.Certificate, crypto.Signer, error) {
	is := &issuer{}
	ca, key := is.parse(s.d.Allocator.CA)
	if is.err != nil {
		return nil, nil, is.err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: ca.Subject.CommonName + " for limited clients"}, NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, fmt.Errorf("derive the CA for limited clients: %w", err)
	}
	limited, err := x509.ParseCertificate(der)
	return limited, key, err
}
