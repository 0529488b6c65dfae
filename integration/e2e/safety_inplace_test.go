//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/images"
	"berth.dev/berth/integration/internal/rig"
)

func safetyInPlace(set *v1alpha1.GameServerSet) {
	setsImage(images.DemoGame.Ref())(set)
	setsRolling(v1alpha1.RollingUpdate{PodUpdatePolicy: v1alpha1.InPlaceIfPossible})(set)
}

// The image changes while the kubelet is starting a container of the old one, which it then takes some seconds to stop.
func TestSafetyAnUpdateInPlaceHandsOutNoOldContainer(t *testing.T) {
	const stop = 4 * time.Second
	for name, test := range map[string]struct {
		policy corev1.RestartPolicy
		begin  func(*rig.Env)
	}{
		"at its first start": {corev1.RestartPolicyNever, func(e *rig.Env) {
			e.Eventually("the runtime to start the game", func(ctx context.Context) error {
				_, _, err := e.Cluster.Nodes()[0].RunningContainer(ctx, e.Namespace, "arena-0", rig.Game(e.Set("arena")).Name)
				return err
			})
		}},
		"after a crash": {corev1.RestartPolicyAlways, func(e *rig.Env) {
			safetyExit(e, rig.ServerAddress(&e.WaitReady("arena", 1)[0]), 1)
			e.WaitServer("arena-0", "restarting", func(gs *v1alpha1.GameServer) bool { return gs.Status.Restarts > 0 })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			e := rig.Shared(t)
			tag := setsSecondTag(e)
			e.CreateSet("arena", 1, safetyGame(test.policy, false, "-stop-after="+stop.String()), safetyInPlace, rig.OnNode(e.Cluster.Nodes()[0].Name), func(set *v1alpha1.GameServerSet) {
				// The kubelet reports no container before its hook has ended.
				rig.Game(set).Lifecycle = &corev1.Lifecycle{PostStart: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 2}}}
				set.Spec.GameServerTemplate.Spec.TerminationGracePeriodSeconds = new(int64(stop/time.Second) + 1)
			})
			test.begin(e)
			e.UpdateSet("arena", setsImage(tag))
			e.Eventually("the pod to get the image", func(context.Context) error {
				if image := e.Pod("arena-0").Spec.Containers[0].Image; image != tag {
					return fmt.Errorf("it has %s", image)
				}
				return nil
			})
			address := rig.ReplyAddress(e.Allocate("arena"))
			first := e.Play("udp", address, "hello").Instance
			time.Sleep(stop + 3*time.Second)
			if s := e.Server("arena-0").Status; s.State != v1alpha1.Allocated || e.Play("udp", address, "hello").Instance != first {
				t.Errorf("the match has ended: the server is %s, after %+v", s.State, s.LastEnding)
			}
		})
	}
}

func TestSafetyAnUpdateInPlaceOfAFinishedContainerReplacesThePod(t *testing.T) {
	e := rig.Shared(t)
	tag := setsSecondTag(e)
	e.CreateSet("arena", 1, safetyGame(corev1.RestartPolicyNever, true), safetyInPlace, func(set *v1alpha1.GameServerSet) {
		spec := &set.Spec.GameServerTemplate.Spec
		spec.Containers = append(spec.Containers, corev1.Container{
			Name: "once", Image: images.DemoGame.Ref(), ImagePullPolicy: corev1.PullNever, Args: []string{"-port=7700", "-exit-after=1s"},
		})
	})
	e.WaitReady("arena", 1)
	e.Eventually("the second container to finish", func(context.Context) error {
		if state := e.Pod("arena-0").Status.ContainerStatuses[1].State; state.Terminated == nil {
			return fmt.Errorf("it is %v", state)
		}
		return nil
	})
	before := e.Pod("arena-0").UID
	e.UpdateSet("arena", func(set *v1alpha1.GameServerSet) { set.Spec.GameServerTemplate.Spec.Containers[1].Image = tag })
	e.WaitSet("arena", "the update", func(set *v1alpha1.GameServerSet) bool {
		return set.Status.ObservedGeneration == set.Generation && set.Status.UpdatedReadyReplicas == 1
	})
	if pod := e.Pod(e.Allocate("arena").GameServerName); pod.UID == before || pod.Spec.Containers[1].Image != tag {
		t.Errorf("the new image has never run in %s", pod.Name)
	}
}
