//go:build e2e && long

package e2e

import (
	"regexp"
	"testing"

	"berth.dev/berth/integration/internal/rig"
)

func TestSafetyARevokedCertificateTakesNoServer(t *testing.T) {
	o := newOperator(t, rig.Exclusive)
	o.CreateSet("arena", 4)
	stolen, printed := o.issue(o.Namespace)
	other, _ := o.issue(o.Namespace)
	o.WaitReady("arena", 4)
	o.AllocateWith(stolen.GRPC, o.Request("arena"))

	defer func() { o.Must(o.Upgrade(o.Ctx, nil)) }()
	o.Must(o.Upgrade(o.Ctx, rig.Values{"allocator.revoked": []string{"01:02", regexp.MustCompile(`[0-9A-F]{20,}`).FindString(printed)}}))
	for _, allocate := range []rig.AllocateFunc{stolen.GRPC, stolen.REST} {
		if reply, err := allocate(o.Ctx, o.Request("arena"), ""); err == nil {
			t.Errorf("a revoked certificate got %v", reply)
		}
	}
	o.AllocateWith(other.GRPC, o.Request("arena"))
	o.WaitCounts("arena", 2, 2)
}
