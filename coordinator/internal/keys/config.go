package keys

import (
	"errors"
	"flag"
	"fmt"
	"math/big"
	"net"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/api/impl/identity"
)

// Config says where the keys live and how they rotate. Zero durations and an empty domain take the defaults.
type Config struct {
	// Namespace and WebhookConfig have no flag here, because the coordinator shares them.
	Namespace string
	// WebhookConfig names the ValidatingWebhookConfiguration whose caBundle is kept. Empty means none.
	WebhookConfig string

	ClusterDomain  string
	AllocatorHosts []string
	RotateAfter    time.Duration
	Settle         time.Duration
	// Revoked has the serial numbers of the clients' certificates that the allocator refuses.
	Revoked []*big.Int

	// The user's own Secrets, which are only read.
	MeshSecret              string
	AllocatorTLSSecret      string
	AllocatorClientCASecret string
}

const (
	defaultDomain      = "cluster.local"
	defaultRotateAfter = 90 * 24 * time.Hour
	defaultSettle      = 10 * time.Minute
)

// AddFlags registers every field but Namespace and WebhookConfig.
func (c *Config) AddFlags(fs *flag.FlagSet) {
	fs.StringVar(&c.ClusterDomain, "cluster-domain", defaultDomain, "the cluster's DNS domain, for the allocator's certificate")
	fs.Func("allocator-hosts", "more DNS names and IP addresses for the allocator's certificate, separated by commas", func(list string) error {
		for host := range strings.SplitSeq(list, ",") {
			if host = strings.TrimSpace(host); host != "" {
				c.AllocatorHosts = append(c.AllocatorHosts, strings.ToLower(host))
			}
		}
		return nil
	})
	fs.Func("allocator-revoked", "the serial numbers of clients' certificates to refuse, in hexadecimal and separated by commas", func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			serial, ok := new(big.Int).SetString(strings.ReplaceAll(text, ":", ""), 16)
			if !ok {
				return fmt.Errorf("%q is not a serial number: give what \"openssl x509 -noout -serial\" shows after the equals sign", text)
			}
			c.Revoked = append(c.Revoked, serial)
		}
		return nil
	})
	fs.DurationVar(&c.RotateAfter, "keys-rotate-after", defaultRotateAfter, "the age at which the mesh keys are replaced")
	fs.DurationVar(&c.Settle, "keys-settle", defaultSettle, "how long each stage of a rotation is given to reach every node")
	fs.StringVar(&c.MeshSecret, "mesh-secret", "", "your own Secret with the coordinators' mesh certificate and gossip keys")
	fs.StringVar(&c.AllocatorTLSSecret, "allocator-tls-secret", "", "your own Secret with the allocator's tls.crt and tls.key")
	fs.StringVar(&c.AllocatorClientCASecret, "allocator-client-ca-secret", "", "your own Secret with the ca.crt that signs the allocator's clients")
}

func (c *Config) validate() error {
	switch {
	case c.Namespace == "":
		return errors.New("--namespace is empty: give the namespace that Berth runs in")
	case c.Settle < 0:
		return fmt.Errorf("--keys-settle is %s: give a positive time, such as 10m", c.Settle)
	case c.RotateAfter < 3*c.Settle || c.RotateAfter > identity.MaxRotateAfter:
		return fmt.Errorf("--keys-rotate-after is %s: give a time from %s (three times --keys-settle) to %s", c.RotateAfter, 3*c.Settle, identity.MaxRotateAfter)
	case len(validation.IsDNS1123Subdomain(c.ClusterDomain)) > 0:
		return fmt.Errorf("--cluster-domain is %q: give a DNS name, such as %s", c.ClusterDomain, defaultDomain)
	}
	for _, host := range c.AllocatorHosts {
		if net.ParseIP(host) == nil && len(validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*."))) > 0 {
			return fmt.Errorf("--allocator-hosts has %q: give DNS names or IP addresses, without a scheme or port", host)
		}
	}
	for _, name := range c.ownSecrets() {
		if name == StateSecret || name == AgentSecret || name == ClientSecret {
			return fmt.Errorf("the Secret %s is one that Berth writes: give your own Secret another name", name)
		}
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return fmt.Errorf("%q is not a Secret's name: give the name alone, of a Secret in namespace %s", name, c.Namespace)
		}
	}
	return nil
}

func (c *Config) ownSecrets() (names []string) {
	for _, name := range []string{c.MeshSecret, c.AllocatorTLSSecret, c.AllocatorClientCASecret} {
		if name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (c *Config) serviceHosts(service string) []string {
	short := service + "." + c.Namespace
	return []string{service, short, short + ".svc", short + ".svc." + c.ClusterDomain}
}
