package migration

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// facts reads words such as "ExternalIP=1.2.3.4", "local=10.0.0.1" and "override=play.example".
func facts(text string) (f Facts) {
	for word := range strings.FieldsSeq(text) {
		switch kind, address, _ := strings.Cut(word, "="); kind {
		case "local":
			f.Local = append(f.Local, netip.MustParseAddr(address))
		case "override":
			f.Override = address
		default:
			f.Listed = append(f.Listed, corev1.NodeAddress{Type: corev1.NodeAddressType(kind), Address: address})
		}
	}
	return f
}

var policy = Policy{Types: []corev1.NodeAddressType{corev1.NodeExternalDNS, corev1.NodeExternalIP, corev1.NodeInternalIP}, ConfirmAfter: 30 * time.Second}

func used(string) bool { return true }

func TestChoice(t *testing.T) {
	for _, test := range []struct{ facts, family, want string }{
		{"InternalIP=10.0.0.1 ExternalIP=192.0.2.1", "", "192.0.2.1"},
		{"ExternalIP=192.0.2.1 ExternalDNS=a.example", "", "a.example"},
		{"InternalIP=10.0.0.1 InternalIP=fd00::1", "IPv6", "fd00::1"},
		{"InternalIP=10.0.0.1", "IPv6", "10.0.0.1"},
		{"ExternalIP=pending ExternalDNS= InternalIP=10.0.0.1", "", "10.0.0.1"},
		{"ExternalIP=192.0.2.1 override=play.example", "", "play.example"},
		{"Hostname=node", "", ""},
	} {
		p := policy
		p.Family = test.family
		tracker := New(p, nil)
		if tracker.Observe(facts(test.facts), used, time.Unix(1, 0)); tracker.Address() != test.want {
			t.Errorf("%s: got %q, want %q", test.facts, tracker.Address(), test.want)
		}
	}
}

func TestChange(t *testing.T) {
	const a, b, restart = "InternalIP=10.0.0.1 local=10.0.0.1", "InternalIP=10.0.0.2 local=10.0.0.2", "restart"
	const cloud = "ExternalIP=192.0.2.1 " + a
	for name, test := range map[string]struct {
		// steps are 20 seconds apart, and first is the standing at their end of the address that the first chose.
		steps   []string
		first   Standing
		address string
	}{
		"replaced, not yet for long":          {[]string{a, b, b}, Missing, "10.0.0.1"},
		"replaced for long":                   {[]string{a, b, b, b}, Moved, "10.0.0.2"},
		"replaced, and back in time":          {[]string{a, b, b, a}, Present, "10.0.0.1"},
		"a return starts the wait again":      {[]string{a, b, b, a, b, b}, Missing, "10.0.0.1"},
		"missing for ever":                    {[]string{a, "", "", "", ""}, Missing, "10.0.0.1"},
		"gone from the interface only":        {[]string{a, "InternalIP=10.0.0.1 local=127.0.0.1"}, Missing, "10.0.0.1"},
		"the interfaces are unknown":          {[]string{a, "InternalIP=10.0.0.1"}, Present, "10.0.0.1"},
		"gone from the Node only":             {[]string{a, b + " local=10.0.0.1", b + " local=10.0.0.1", b + " local=10.0.0.1"}, Missing, "10.0.0.1"},
		"another family is no substitute":     {[]string{a, "InternalIP=fd00::1", "InternalIP=fd00::1", "InternalIP=fd00::1"}, Missing, "10.0.0.1"},
		"a public address is on no interface": {[]string{cloud, cloud}, Present, "192.0.2.1"},
		"no falling back to a private one":    {[]string{cloud, a, a, a}, Missing, "192.0.2.1"},
		"a better address ends nothing":       {[]string{a, cloud, cloud, cloud}, Present, "192.0.2.1"},
		"an edited override ends nothing":     {[]string{"override=a.example", "override=b.example", a, a, a}, Present, "10.0.0.1"},
		"an override replaces a missing one":  {[]string{a, "", "override=a.example"}, Missing, "a.example"},
		"replaced while the agent was down":   {[]string{a, restart, b, b, b}, Moved, "10.0.0.2"},
		"a restart starts the wait again":     {[]string{a, b, b, restart, b}, Missing, "10.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			tracker, first := New(policy, nil), ""
			for i, step := range test.steps {
				if step == restart {
					tracker = New(policy, tracker.Memory())
					continue
				}
				if tracker.Observe(facts(step), used, time.Unix(int64(20*i+1), 0)); i == 0 {
					first = tracker.Address()
				}
			}
			if got := tracker.Standing(first); got != test.first || tracker.Address() != test.address {
				t.Errorf("%s has standing %d, and %s is advertised; want %d and %s", first, got, tracker.Address(), test.first, test.address)
			}
			tracker.Observe(facts(test.steps[len(test.steps)-1]), func(string) bool { return false }, time.Unix(1000, 0))
			if memory := tracker.Memory(); len(memory) != 1 {
				t.Errorf("with no server left, it remembers %v", memory)
			}
		})
	}
}
