//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/agones/autoscaling"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

// policiesWait waits for a target, and for reasons that ok accepts.
func policiesWait(e *rig.Env, what string, target int32, ok func(*v1alpha1.AutoscalingStatus) bool) *v1alpha1.AutoscalingStatus {
	e.T.Helper()
	return e.WaitSet("arena", what, func(set *v1alpha1.GameServerSet) bool {
		return set.Status.TargetReplicas == target && set.Status.Autoscaling != nil && ok(set.Status.Autoscaling)
	}).Status.Autoscaling
}

func TestAScheduleBeginsAndEnds(t *testing.T) {
	e := rig.Shared(t)
	start := time.Now().Truncate(time.Second).Add(8 * time.Second)
	end := start.Add(6 * time.Second)
	e.CreateSet("arena", 0, func(set *v1alpha1.GameServerSet) {
		set.Spec.Autoscaling = &v1alpha1.Autoscaling{MaxReplicas: 1, ScaleDownDelaySeconds: new(int32(0)), Schedules: []v1alpha1.Schedule{
			// The coordinator's image has no zone files, and this one must be understood all the same.
			{Name: "later", Cron: "@daily", TimeZone: "Europe/Berlin", Duration: "1h", Start: &metav1.Time{Time: start.AddDate(1, 0, 0)}, MinReplicas: new(int32(1))},
			{Name: "launch", Start: &metav1.Time{Time: start}, End: &metav1.Time{Time: end}, BufferSize: new(intstr.FromInt32(2)), MaxReplicas: new(int32(2))},
		}}
	})
	if got := policiesWait(e, "the schedule", 2, func(s *v1alpha1.AutoscalingStatus) bool { return s.Schedule == "launch" }); got.Reason != "" {
		t.Errorf("the status is %+v", got)
	}
	policiesWait(e, "the schedule's end", 0, func(s *v1alpha1.AutoscalingStatus) bool { return s.Schedule == "" && s.MaxReplicas == 1 })
	if now := time.Now(); now.Before(end) {
		t.Errorf("the schedule was over %v before its end", end.Sub(now))
	}
	e.WaitReady("arena", 0)
}

func TestAWebhookSizesASetAndItsFailureKeepsTheSize(t *testing.T) {
	e := rig.Shared(t)
	// The cluster has no DNS, so the webhook is called by its address in the hub.
	listener, err := e.Cluster.Hub().Listen("tcp", net.JoinHostPort(cluster.HubIP, "0"))
	e.Must(err)
	var broken atomic.Bool
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review autoscaling.FleetAutoscaleReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil || broken.Load() || review.Request.Name != "arena" || review.Request.Namespace != e.Namespace {
			http.Error(w, "private words", http.StatusInternalServerError)
			return
		}
		review.Response = &autoscaling.Response{UID: review.Request.UID, Scale: true, Replicas: new(review.Request.Status.AllocatedReplicas + 1)}
		_ = json.NewEncoder(w).Encode(review)
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	e.CreateSet("arena", 0, func(set *v1alpha1.GameServerSet) {
		set.Spec.Autoscaling = &v1alpha1.Autoscaling{
			MaxReplicas: 4, ScaleDownDelaySeconds: new(int32(0)), Webhook: &v1alpha1.Webhook{URL: "http://" + listener.Addr().String() + "/scale"},
		}
	})
	works := func(s *v1alpha1.AutoscalingStatus) bool { return s.Policy == v1alpha1.PolicyWebhook && s.Reason == "" }
	e.WaitReady("arena", 1)
	e.Allocate("arena")
	policiesWait(e, "the webhook's answer to an allocation", 2, works)

	// A new annotation brings the next request forward.
	setBroken := func(to bool) {
		broken.Store(to)
		e.UpdateSet("arena", func(set *v1alpha1.GameServerSet) {
			metav1.SetMetaDataAnnotation(&set.ObjectMeta, "broken", fmt.Sprint(to))
		})
	}
	setBroken(true)
	got := policiesWait(e, "the failure", 2, func(s *v1alpha1.AutoscalingStatus) bool { return s.Reason == reasons.WebhookFailed })
	if !strings.Contains(got.Message, "500") || strings.Contains(got.Message, "private") {
		t.Errorf("the message is %q", got.Message)
	}
	e.Consistently("the size", 2*time.Second, func(context.Context) error {
		if target := e.Set("arena").Status.TargetReplicas; target != 2 {
			return fmt.Errorf("the target is %d", target)
		}
		return nil
	})
	setBroken(false)
	policiesWait(e, "the recovery", 2, works)
	e.WaitCounts("arena", 1, 1)
}
