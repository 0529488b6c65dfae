package autoscaler

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/v1alpha1"
)

const (
	// writeEvery spaces the writes of a target that follows demand. The set controller hears of it sooner.
	writeEvery = time.Second
	// figuresEvery spaces those that change only the figures of an Auto buffer.
	figuresEvery = 10 * time.Second
)

// part is this controller's part of a status.
type part struct {
	TargetReplicas int32                       `json:"targetReplicas"`
	WaitingCallers int32                       `json:"waitingCallers,omitempty"`
	Autoscaling    *v1alpha1.AutoscalingStatus `json:"autoscaling,omitempty"`
}

func partOf(status *v1alpha1.GameServerSetStatus) part {
	return part{status.TargetReplicas, status.WaitingCallers, status.Autoscaling}
}

// restAfter says whether p needs writing, and how long after the last write.
func (p part) restAfter(have part) (rest time.Duration, differs bool) {
	if equality.Semantic.DeepEqual(p, have) {
		return 0, false
	}
	if p.Autoscaling != nil && have.Autoscaling != nil {
		p.Autoscaling = p.Autoscaling.DeepCopy()
		if p.Autoscaling.Auto = have.Autoscaling.Auto; equality.Semantic.DeepEqual(p, have) {
			return figuresEvery, true
		}
	}
	return writeEvery, true
}

func (c *Controller) write(ctx context.Context, set *v1alpha1.GameServerSet, have, want part) error {
	before, _ := json.Marshal(map[string]any{"status": have}) // API types always encode
	after, _ := json.Marshal(map[string]any{"metadata": map[string]any{"uid": set.UID}, "status": want})
	patch, err := jsonpatch.CreateMergePatch(before, after)
	if err != nil {
		return err
	}
	written, err := c.Cluster.Berth.Sets(set.Namespace).Patch(ctx, set.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return fmt.Errorf("writing the set's target: %w", err)
	}
	c.Cluster.Sets.Wrote(written)
	if now := want.Autoscaling; now != nil && now.Reason != "" && (have.Autoscaling == nil || have.Autoscaling.Reason != now.Reason) {
		c.Events.Event(written, corev1.EventTypeWarning, string(now.Reason), now.Message)
	}
	return nil
}
