package migration

import (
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
