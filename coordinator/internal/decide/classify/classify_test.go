package classify

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

var now = time.Unix(1e6, 0)

type change = func(*Server)

// readyServer is arena-0, which can be handed out unless a change says otherwise.
func readyServer(changes ...change) Server {
	s := Server{
		GS:  &v1alpha1.GameServer{ObjectMeta: metav1.ObjectMeta{Name: "arena-0", Labels: map[string]string{v1alpha1.LabelSet: "arena"}}},
		Set: &v1alpha1.GameServerSet{}, Node: "a", Live: true,
		Pod: &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelRun: "run"}, Annotations: map[string]string{}, CreationTimestamp: metav1.NewTime(now)},
			Spec:       corev1.PodSpec{NodeName: "a"},
		},
		Record: &agentpb.Server{State: string(v1alpha1.Ready), StateSince: now.UnixNano()},
	}
	for _, c := range changes {
		c(&s)
	}
	return s
}

func TestClassify(t *testing.T) {
	state := func(state v1alpha1.State, reason string) change {
		return func(s *Server) { s.Record.State, s.Record.Reason = string(state), reason }
	}
	startingFor := func(age time.Duration) change {
		return func(s *Server) { s.Record.State, s.Record.StateSince = "Starting", now.Add(-age).UnixNano() }
	}
	usually := func(seconds int32) change { return func(s *Server) { s.Set.Status.StartupSeconds = seconds } }
	held := func(why string) change { return func(s *Server) { s.Record.Withheld = why } }
	retired := func(why string) change {
		return func(s *Server) { s.Record.Retired, s.Record.Withheld = why, "Retired" }
	}
	ops := func(ops v1alpha1.OpsState) change { return func(s *Server) { s.GS.Spec.OpsState = ops } }
	said := func(why reasons.Reason) change { return func(s *Server) { s.GS.Status.Reason = why } }
	sidecar := func(id string, state corev1.ContainerState) change {
		return func(s *Server) {
			s.Pod.Annotations[agentpb.AnnotationReplacing] = `{"logs":"old"}`
			s.Pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "logs", ContainerID: id, State: state}}
		}
	}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	allocated, starting := state(v1alpha1.Allocated, ""), startingFor(0)
	silent := func(s *Server) { s.Live = false }
	paused := func(s *Server) { s.NodeState = &agentpb.NodeState{Paused: "the kubelet does not answer"} }
	noPod := func(s *Server) { s.Pod, s.Record = nil, nil }
	crashes := func(s *Server) {
		s.GS.Status.Failures, s.GS.Status.LastEnding = 3, &v1alpha1.Ending{Run: "last", Reason: reasons.Crashed, Time: metav1.NewTime(now)}
	}
	refused := func(s *Server) {
		s.Record, s.Pod.Spec.NodeName = nil, ""
		s.Pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	}
	for name, c := range map[string]struct {
		changes []change
		want    string
	}{
		"idle":                        {nil, "Allocatable"},
		"not ready":                   {[]change{held("NotReady")}, "Withheld NotReady"},
		"on a paused node":            {[]change{paused}, "Withheld NodePaused"},
		"whose pause is the cause":    {[]change{paused, held("NotListedByKubelet")}, "Withheld NodePaused"},
		"without its address":         {[]change{paused, held("AddressMissing")}, "Withheld AddressMissing"},
		"silent":                      {[]change{silent}, "Silent AgentSilent"},
		"in a match":                  {[]change{allocated}, "InUse joinable"},
		"in a match on a closed node": {[]change{allocated, held("NodeDrain")}, "InUse"},
		"waiting to be taken back":    {[]change{allocated, held("ClaimTimeout"), func(s *Server) { s.Record.Allocation = &agentpb.Allocation{Overdue: true} }}, "InUse ClaimTimeout"},
		"in a silent match":           {[]change{allocated, silent}, "InUse AgentSilent"},
		"in use by opsState":          {[]change{ops(v1alpha1.OpsAllocated), retired("Update")}, "InUse"},
		"killed in a match":           {[]change{allocated, ops(v1alpha1.OpsKill)}, "Ending Killed"},
		"retired":                     {[]change{retired("ScaleDown")}, "Ending Retired"},
		"ended":                       {[]change{state(v1alpha1.Shutdown, "Exited")}, "Ending Exited"},
		"terminating":                 {[]change{func(s *Server) { s.Pod.DeletionTimestamp = &metav1.Time{} }}, "Ending PodDeleted"},
		"starting":                    {[]change{startingFor(119 * time.Second)}, "Starting"},
		"slow":                        {[]change{startingFor(2 * time.Minute)}, "Failing SlowStart"},
		"slow for its set":            {[]change{startingFor(time.Minute), usually(5)}, "Failing SlowStart"},
		"not slow for a heavy game":   {[]change{startingFor(10 * time.Minute), usually(300)}, "Starting"},
		"starting on a paused node":   {[]change{starting, paused}, "Failing NodePaused"},
		"with no image":               {[]change{state(v1alpha1.Starting, "ErrImagePull")}, "Failing ErrImagePull fault"},
		"starting after crashes":      {[]change{starting, crashes}, "Failing Crashed fault"},
		"between crashes":             {[]change{noPod, crashes}, "Failing BackOff fault"},
		"Ready after crashes":         {[]change{crashes}, "Allocatable"},
		"new":                         {[]change{noPod}, "Starting"},
		"without room":                {[]change{noPod, said(reasons.PortHeld)}, "Failing PortHeld"},
		"behind its last pod":         {[]change{noPod, said(reasons.PreviousPod)}, "Ending PreviousPod"},
		"without a set":               {[]change{noPod, func(s *Server) { s.Set = nil }}, "Failing NoSet"},
		"unschedulable":               {[]change{refused}, "Failing Unschedulable"},
		"updated in place":            {[]change{retired("InPlaceUpdate")}, "Starting InPlaceUpdate"},
		"beside a changing sidecar":   {[]change{allocated, sidecar("old", running)}, "InUse InPlaceUpdate joinable"},
		"beside a changed one":        {[]change{allocated, sidecar("new", running)}, "InUse joinable"},
		"beside a broken one":         {[]change{allocated, sidecar("old", corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}})}, "InUse ErrImagePull fault joinable"},
	} {
		v := Classify(readyServer(c.changes...), now)
		words := []string{string(v.Class), string(v.Reason)}
		if v.Fault.Reason != "" {
			words = append(words, "fault")
		}
		if v.Joinable {
			words = append(words, "joinable")
		}
		if got := strings.Join(strings.Fields(strings.Join(words, " ")), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestID(t *testing.T) {
	for name, want := range map[string]int{"a-1-0": 0, "a-1-12": 12, "a-1-012": -1, "a-1--1": -1, "a-1-+1": -1, "a-1-": -1, "b-3": -1} {
		gs := &v1alpha1.GameServer{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelSet: "a-1"}}}
		if got := (Server{GS: gs}).ID(); got != want {
			t.Errorf("%s has id %d, want %d", name, got, want)
		}
	}
}

func TestRetryAt(t *testing.T) {
	last := &v1alpha1.Ending{Time: metav1.Unix(1000, 0)}
	for failures, want := range map[int32]time.Time{1: {}, 2: time.Unix(1002, 0), 4: time.Unix(1008, 0), 1000: time.Unix(1300, 0)} {
		if got := RetryAt(&v1alpha1.GameServerStatus{Failures: failures, LastEnding: last}); !got.Equal(want) {
			t.Errorf("after %d failures: got %s, want %s", failures, got, want)
		}
	}
}
