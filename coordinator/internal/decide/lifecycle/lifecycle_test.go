package lifecycle

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
)

var now = time.Unix(1e6, 0)

type change = func(*classify.Server)

func idle() classify.Server {
	return classify.Server{
		GS: &v1alpha1.GameServer{ObjectMeta: metav1.ObjectMeta{UID: "first"}}, Live: true, Record: &agentpb.Server{State: string(v1alpha1.Ready)},
		Pod: &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelRun: "run", v1alpha1.LabelRevision: "old"}, Annotations: map[string]string{}},
			Spec:       corev1.PodSpec{NodeName: "a"},
		},
	}
}

func nothing(*classify.Server)     {}
func allocated(s *classify.Server) { s.Record.State = string(v1alpha1.Allocated) }
func silent(s *classify.Server)    { s.Live = false }

func waiting(reason string) change {
	return func(s *classify.Server) {
		s.Pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
	}
}

func ended(state v1alpha1.State) change {
	return func(s *classify.Server) {
		s.Record.State, s.GS.Status = string(state), v1alpha1.GameServerStatus{State: state, Run: "run", LastEnding: &v1alpha1.Ending{Run: "run"}}
	}
}

// Each order is decided on an idle server, which then changes.
func TestNext(t *testing.T) {
	remove, replace, patch := Order{Action: Remove}, Order{Action: Replace}, Order{Action: Patch, Revision: "new"}
	retired := func(why reasons.Reason) change { return func(s *classify.Server) { s.Record.Retired = string(why) } }
	for name, c := range map[string]struct {
		order  Order
		change change
		step   Step
		retire bool
	}{
		"a removal asks the agent first":     {remove, nothing, Delete, true},
		"also if it has asked before":        {remove, retired(reasons.ScaleDown), Delete, true},
		"a match cancels it":                 {remove, allocated, Wait, false},
		"so does silence":                    {remove, silent, Wait, false},
		"and a user's edit":                  {remove, func(s *classify.Server) { s.Record.Retired, s.GS.Spec.OpsState = "ScaleDown", v1alpha1.OpsMaintaining }, Reinstate, false},
		"it does not reach a successor":      {Order{Action: Remove, EvenInUse: true}, func(s *classify.Server) { s.GS.UID = "second" }, Wait, false},
		"a forced one ends a match":          {Order{Action: Remove, EvenInUse: true}, allocated, Delete, false},
		"but not once Kill is taken back":    {Order{Action: Remove, EvenInUse: true, Cause: reasons.Cause{Reason: reasons.Killed}}, allocated, Wait, false},
		"an ending is recorded first":        {remove, func(s *classify.Server) { s.Record.State = "Unhealthy" }, Wait, false},
		"and then needs no agent":            {remove, ended(v1alpha1.Unhealthy), Delete, false},
		"a waiting pod goes first":           {remove, func(s *classify.Server) { s.Pod.Spec.NodeName = "" }, DropPod, false},
		"a replacement":                      {replace, nothing, EndRun, true},
		"does not reach the next run":        {replace, func(s *classify.Server) { s.Pod.Labels[v1alpha1.LabelRun] = "next" }, Wait, false},
		"an update in place":                 {patch, nothing, PatchPod, true},
		"waits for the kubelet's first word": {patch, func(s *classify.Server) { s.Pod.Status.Phase = corev1.PodPending }, Wait, false},
		"and for a container to be made":     {patch, waiting("ContainerCreating"), Wait, false},
		"but not for one that is stuck":      {patch, waiting("ImagePullBackOff"), PatchPod, true},
		"spares a match":                     {patch, allocated, Wait, false},
		"unless it leaves the game alone":    {Order{Action: Patch, Revision: "new", EvenInUse: true}, allocated, PatchPod, false},
		"a retirement without an order":      {Order{}, retired(reasons.Update), Reinstate, false},
		"an eviction that may be under way":  {Order{}, func(s *classify.Server) { s.Record.Retired, s.Record.EvictedAt = "Evicted", now.UnixNano() }, Wait, false},
	} {
		s := idle()
		order := c.order.For(s)
		c.change(&s)
		if step, retire := Next(s, order, now); step != c.step || retire != c.retire {
			t.Errorf("%s: got step %d, retiring %v", name, step, retire)
		}
	}
}

func TestATakeBack(t *testing.T) {
	marked := func(s *classify.Server) { s.GS.Spec.OpsState = v1alpha1.OpsAllocated }
	for name, c := range map[string]struct {
		order  Order
		change change
		step   Step
		reason reasons.Reason
	}{
		"ends an abandoned allocation":  {Order{}, nothing, EndRun, reasons.AllocationAbandoned},
		"and an overdue one":            {Order{}, func(s *classify.Server) { s.Record.Allocation = &agentpb.Allocation{Overdue: true} }, EndRun, reasons.ClaimTimeout},
		"goes before an update":         {Order{Action: Patch, Revision: "new", EvenInUse: true}, nothing, EndRun, reasons.AllocationAbandoned},
		"and a removal that waits":      {Order{Action: Remove}, nothing, EndRun, reasons.AllocationAbandoned},
		"but after a forced one":        {Order{Action: Remove, EvenInUse: true}, nothing, Delete, ""},
		"spares a shared one":           {Order{}, func(s *classify.Server) { s.Record.Allocation.Shared = true }, Wait, ""},
		"and a mark the agent has not":  {Order{}, marked, Wait, ""},
		"is undone for a mark":          {Order{}, func(s *classify.Server) { marked(s); s.Record.Retired = "AllocationAbandoned" }, Reinstate, ""},
		"waits for an agent that is up": {Order{}, silent, Wait, reasons.AllocationAbandoned},
	} {
		s := idle()
		allocated(&s)
		s.Record.Allocation = &agentpb.Allocation{Abandoned: true}
		c.change(&s)
		order := WithTakeBack(s, c.order.For(s))
		if step, retire := Next(s, order, now); step != c.step || retire != (step == EndRun) || order.Reason != c.reason {
			t.Errorf("%s: got step %d for %q, retiring %v", name, step, order.Reason, retire)
		}
	}
}

func TestWithoutSet(t *testing.T) {
	for name, c := range map[string]struct {
		change change
		owner  Owner
		remove bool
	}{
		"one that stands alone plays on": {nothing, NoOwner, false},
		"goes after a shutdown":          {ended(v1alpha1.Shutdown), NoOwner, true},
		"stays after a failure":          {ended(v1alpha1.Unhealthy), NoOwner, false},
		"goes when it is killed":         {func(s *classify.Server) { allocated(s); s.GS.Spec.OpsState = v1alpha1.OpsKill }, NoOwner, true},
		"a deleted set's idle one goes":  {nothing, OwnerDeleted, true},
		"its match stays":                {allocated, OwnerDeleted, false},
		"unless that is forced":          {allocated, OwnerForced, true},
		"its silent one stays":           {silent, OwnerDeleted, false},
	} {
		s := idle()
		if c.change(&s); c.owner == NoOwner {
			s.GS.Spec.Template = &v1alpha1.ServerSpec{}
		}
		if got := WithoutSet(s, c.owner).Order.Holds(s); got != c.remove {
			t.Errorf("%s: removed is %v", name, got)
		}
	}
}

func TestTheWaitForAnAgentCountsFromTheBinding(t *testing.T) {
	s := idle()
	s.Record, s.Live, s.Pod.CreationTimestamp = nil, false, metav1.NewTime(now.Add(-time.Hour))
	s.Pod.Annotations[v1alpha1.AnnotationProvisional] = "true"
	s.Pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now)}}
	if WaitsInVain(s, false, 0, now.Add(AgentWait)) || !WaitsInVain(s, false, 0, now.Add(AgentWait+time.Second)) {
		t.Error("the pod is not given three minutes from its binding")
	}
}

func TestEachExchangeOfAPodDoublesTheWait(t *testing.T) {
	s := idle()
	s.Record, s.Pod.Spec.NodeName, s.Pod.CreationTimestamp = nil, "", metav1.NewTime(now.Add(-5*time.Second))
	s.Pod.Annotations[v1alpha1.AnnotationProvisional] = "true"
	s.Pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	if !WaitsInVain(s, true, 2, now) || WaitsInVain(s, true, 3, now) || WaitsInVain(s, false, 0, now) {
		t.Error("after 5 s, only a pod that has had at most two exchanges and could do better is exchanged")
	}
}
