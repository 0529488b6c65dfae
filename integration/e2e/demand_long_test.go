//go:build e2e && long

package e2e

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

func TestDemandOutlivesTheLeader(t *testing.T) {
	e := rig.Exclusive(t)
	e.CreateSet("auto", 0, func(set *v1alpha1.GameServerSet) {
		set.Spec.Autoscaling = &v1alpha1.Autoscaling{BufferSize: intstr.FromString(v1alpha1.BufferAuto), MaxReplicas: 20}
	})
	for range 6 {
		e.Allocate("auto")
	}
	before := e.WaitSet("auto", "a buffer that has grown", func(set *v1alpha1.GameServerSet) bool {
		return set.Status.Autoscaling != nil && set.Status.Autoscaling.BufferSize > 1
	}).Status.Autoscaling

	// The caller waits on the leader, for longer than any of the allocator's own timeouts.
	demandFromZero(e, "arena", 0, func(*v1alpha1.GameServerSet) {})
	leader, err := e.Leader(e.Ctx)
	e.Must(err)
	answer, onLeader := make(chan error), e.Allocator(leader)
	go func() {
		_, err := onLeader.REST(rig.Waiting(e.Ctx, 5*time.Minute), e.Request("arena"), "k")
		answer <- err
	}()
	e.WaitSet("arena", "the caller", func(set *v1alpha1.GameServerSet) bool { return set.Status.WaitingCallers == 1 })
	time.Sleep(32 * time.Second)
	e.Must(e.Kube.CoreV1().Pods(rig.SystemNamespace).Delete(e.Ctx, leader, metav1.DeleteOptions{}))
	if err := <-answer; err == nil || !strings.Contains(err.Error(), "HTTP 503: ShuttingDown") {
		t.Fatalf("the caller was told %v", err)
	}
	e.UpdateSet("arena", func(set *v1alpha1.GameServerSet) { set.Spec.Autoscaling.MaxReplicas = 1 })
	reply, err := e.Allocator(rig.AnyReplica).REST(rig.Waiting(e.Ctx, time.Minute), e.Request("arena"), "k")
	e.Must(err)
	e.Play("udp", rig.ReplyAddress(reply), "hello")
	if after := e.Set("auto").Status.Autoscaling; after.BufferSize <= 1 || after.Auto.ArrivalsPerMinute == "0" {
		t.Errorf("the new leader has %+v, and the old one had %+v", after.Auto, before.Auto)
	}
}
