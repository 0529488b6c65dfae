//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func TestABusyMatchIsWrittenOnceASecond(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1, safetyGame(corev1.RestartPolicyNever, true))
	e.WaitReady("arena", 1)
	gs := relMatch(e, "arena")

	versions := map[string]map[string]bool{"GameServer": {}, "pod": {}}
	began, round := time.Now(), 0
	for ; time.Since(began) < 5*time.Second; time.Sleep(30 * time.Millisecond) {
		round++
		e.Play("tcp", rig.ServerAddress(gs), fmt.Sprintf(`SDK PUT /metadata/label {"key":"round","value":"%d"}`, round))
		server, err := e.Berth.Servers(e.Namespace).Get(e.Ctx, gs.Name, metav1.GetOptions{})
		e.Must(err)
		pod, err := e.Kube.CoreV1().Pods(e.Namespace).Get(e.Ctx, gs.Name, metav1.GetOptions{})
		e.Must(err)
		versions["GameServer"][server.ResourceVersion], versions["pod"][pod.ResourceVersion] = true, true
	}
	for kind, seen := range versions {
		if limit := int(time.Since(began)/time.Second) + 4; len(seen) > limit { // the kubelet writes too
			t.Errorf("the %s had %d versions in %s, want at most %d", kind, len(seen), time.Since(began), limit)
		}
	}
	e.WaitServer(gs.Name, "the last label", func(gs *v1alpha1.GameServer) bool { return gs.Labels["agones.dev/sdk-round"] == strconv.Itoa(round) })
}
