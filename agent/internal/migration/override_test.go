package migration

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestRemovedOverrideHidesNoChange(t *testing.T) {
	const old, next = "10.0.0.1", "10.0.0.2"
	tracker := New(Policy{Types: []corev1.NodeAddressType{corev1.NodeInternalIP}, ConfirmAfter: time.Second}, nil)
	now := time.Unix(1, 0)
	for _, step := range []struct {
		listed, override, advertised string
		standing                     Standing
	}{
		{old, old, old, Present},
		{old, "", old, Present},
		{next, "", old, Missing},
		{next, "", next, Moved},
	} {
		facts := Facts{Listed: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: step.listed}}, Override: step.override}
		tracker.Observe(facts, func(string) bool { return true }, now)
		if tracker.Address() != step.advertised || tracker.Standing(old) != step.standing {
			t.Fatalf("at %+v it advertises %s, and the old address stands as %d", step, tracker.Address(), tracker.Standing(old))
		}
		now = now.Add(time.Second)
	}
}

func TestWhetherAnOverriddenAddressIsStillTheNodes(t *testing.T) {
	const old = "10.0.0.1"
	listed := []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: old}}
	local, other := []netip.Addr{netip.MustParseAddr(old)}, []netip.Addr{netip.MustParseAddr("10.0.0.2")}
	for name, test := range map[string]struct {
		before, after Facts
		want          bool
	}{
		"listed, behind NAT":         {Facts{Listed: listed, Local: other}, Facts{Listed: listed, Local: other}, true},
		"only on an interface":       {Facts{Listed: listed, Local: local}, Facts{Local: local}, true},
		"listed, interfaces unknown": {Facts{Listed: listed, Local: local}, Facts{Listed: listed}, true},
		"listed, off its interface":  {Facts{Listed: listed, Local: local}, Facts{Listed: listed, Local: other}, false},
		"only an earlier override":   {Facts{Override: old}, Facts{Local: other}, false},
	} {
		tracker := New(Policy{Types: []corev1.NodeAddressType{corev1.NodeInternalIP}}, nil)
		test.after.Override = "games.example.com"
		for _, facts := range []Facts{test.before, test.after} {
			tracker.Observe(facts, func(string) bool { return true }, time.Unix(1, 0))
		}
		if own := slices.Contains(tracker.Own(), old); own != test.want || own && tracker.Standing(old) != Present {
			t.Errorf("%s: it owns %v, and the old address stands as %d", name, tracker.Own(), tracker.Standing(old))
		}
	}
}
