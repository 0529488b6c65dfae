//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func TestSafetyTheLeaderDeliversAStoredTakeBack(t *testing.T) {
	e := rig.Exclusive(t)
	e.CreateSet("arena", 2)
	e.WaitReady("arena", 2)
	unsent, match := e.Allocate("arena"), e.Allocate("arena")
	before := e.WaitState(unsent.GameServerName, v1alpha1.Allocated)
	entry := func(key, node, attempt string) string {
		return fmt.Sprintf(`--from-literal=%s={"attempt":%q,"node":%q,"expires":%q}`, key, attempt, node, time.Now().Add(time.Hour).Format(time.RFC3339))
	}
	const name = "berth-take-backs"
	e.Kubectl("--namespace", rig.SystemNamespace, "delete", "configmap", name, "--ignore-not-found")
	e.Kubectl("--namespace", rig.SystemNamespace, "create", "configmap", name,
		entry("unsent", unsent.NodeName, unsent.GetMetadata().GetAnnotations()[keysID]), entry("late", match.NodeName, "AN-EARLIER-MATCH"))

	e.WaitReplaced(before)
	e.Eventually("the take-backs to be removed", func(ctx context.Context) error {
		cm, err := e.Kube.CoreV1().ConfigMaps(rig.SystemNamespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil && len(cm.Data) > 0 {
			err = fmt.Errorf("it has %v", cm.Data)
		}
		return err
	})
	e.WaitState(match.GameServerName, v1alpha1.Allocated)
}
