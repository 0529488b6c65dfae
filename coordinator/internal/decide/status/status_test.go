package status

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
)

// scene is one server. Each step edits it, and then its GameServer is written.
type scene struct {
	classify.Server
	w    Desired
	now  time.Time
	runs int
}

type step = func(*scene)

func nextRun(s *scene) {
	s.runs++
	s.Pod = &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(s.now), Labels: map[string]string{v1alpha1.LabelRun: fmt.Sprint("r", s.runs)}},
		Spec:       corev1.PodSpec{NodeName: "node"},
	}
	s.Record = &agentpb.Server{State: string(v1alpha1.Ready), WasReady: true, StateSince: s.now.UnixNano()}
}

// play begins with a Ready server. Writing twice must change nothing, or the controller would never rest.
func play(t *testing.T, steps ...step) *scene {
	s := &scene{
		Server: classify.Server{
			GS: &v1alpha1.GameServer{
				ObjectMeta: metav1.ObjectMeta{Name: "arena-0", Labels: map[string]string{v1alpha1.LabelSet: "arena"}},
				Spec:       v1alpha1.GameServerSpec{OpsState: v1alpha1.OpsNone},
			},
			Set: &v1alpha1.GameServerSet{}, Node: "node", Live: true,
		},
		w: Desired{Spec: &v1alpha1.ServerSpec{}}, now: time.Unix(1000, 5),
	}
	for i, step := range append([]step{nextRun}, steps...) {
		step(s)
		s.GS = GameServer(s.Server, s.w, s.now)
		if diff := cmp.Diff(s.GS, GameServer(s.Server, s.w, s.now.Add(time.Millisecond))); diff != "" {
			t.Errorf("after step %d, a second write changes:\n%s", i, diff)
		}
	}
	return s
}

func end(state v1alpha1.State, reason reasons.Reason) step {
	return func(s *scene) {
		s.Record.FormerState, s.Record.State, s.Record.Reason = s.Record.State, string(state), string(reason)
	}
}

func allocate(s *scene) {
	s.Record.State, s.Record.WasUsed, s.Record.Directives = string(v1alpha1.Allocated), true, &agentpb.Directives{OpsState: s.Record.GetDirectives().GetOpsState()}
}

func ops(state v1alpha1.OpsState) step { return func(s *scene) { s.GS.Spec.OpsState = state } }
func silence(s *scene)                 { s.Record, s.Live = nil, false }
func podGone(s *scene)                 { s.Pod, s.Record = nil, nil }

// marked gives the pod the annotations that the server controller would.
func marked(s *scene) {
	s.Record.Node, s.Record.BootId = "node", "first"
	_, s.Pod.Annotations = PodMetadata(s.Record, s.InUse(), nil)
}

func failedIn(boot string) step {
	return func(s *scene) { s.Pod.Status.Phase, s.BootID = corev1.PodFailed, boot }
}

func mislabelled(s *scene) {
	s.Pod.Annotations[v1alpha1.AnnotationMachine] = agentpb.Machine{Node: "other", WasReady: true}.Annotation()
}

func quiet(s *scene)     { s.Live = false }
func starting(s *scene)  { s.Record.State, s.Record.WasReady = string(v1alpha1.Starting), false }
func elsewhere(s *scene) { s.Pod.Spec.NodeName = "other" }
func unbound(s *scene)   { starting(s); s.Pod.Spec.NodeName = "" }
func unique(s *scene)    { s.Set.Spec.Identity = v1alpha1.Unique }

func order(reason reasons.Reason) step {
	return func(s *scene) {
		s.Record.Retired, s.w.Order = string(reason), lifecycle.Order{Cause: reasons.Cause{Reason: reason}}
		s.GS = Ended(s.Server, s.w, s.now)
	}
}

func obeyed(s *scene)  { s.Record.Directives = Directives(s.Server, s.w) }
func restart(s *scene) { s.Record.Restarts++ }

var crash = end(v1alpha1.Unhealthy, reasons.Crashed)

func TestStatus(t *testing.T) {
	for name, test := range map[string]struct {
		steps []step
		want  string
	}{
		"idle":                             {nil, "Ready allocatable"},
		"withheld":                         {[]step{func(s *scene) { s.Record.Withheld = "NotReady" }}, "Ready NotReady"},
		"allocated":                        {[]step{allocate}, "Allocated in-use"},
		"opsState counts at once":          {[]step{ops(v1alpha1.OpsAllocated)}, "Ready in-use"},
		"a silent idle server":             {[]step{silence}, "Ready AgentSilent silent"},
		"a silent match":                   {[]step{allocate, silence}, "Allocated AgentSilent in-use silent"},
		"a deleted node":                   {[]step{allocate, silence, func(s *scene) { s.NodeGone = true }}, "Unhealthy NodeDeleted last=NodeDeleted/Allocated"},
		"a silent exit":                    {[]step{allocate, silence, func(s *scene) { s.Pod.Status.Phase = corev1.PodSucceeded }}, "Shutdown Exited last=Exited/Allocated"},
		"a pod that vanished":              {[]step{allocate, podGone}, "Pending last=PodDeleted/Allocated"},
		"a start that timed out":           {[]step{starting, order(reasons.StartTimeout), podGone}, "Pending last=StartTimeout/Starting failures=1"},
		"a pod that only waited":           {[]step{podGone, nextRun, unbound, podGone}, "Pending last=PodDeleted/Ready"},
		"a wait for room":                  {[]step{podGone, func(s *scene) { s.w.Wait.Reason = reasons.PortHeld }}, "Pending PortHeld last=PodDeleted/Ready"},
		"a denied action":                  {[]step{allocate, func(s *scene) { s.w.Failure.Reason = reasons.FailedPodUpdate }}, "Allocated FailedPodUpdate in-use"},
		"a Unique server keeps its ending": {[]step{unique, crash, podGone}, "Unhealthy Crashed last=Crashed/Ready failures=1"},
		"and ends with its pod":            {[]step{unique, allocate, podGone}, "Shutdown PodDeleted last=PodDeleted/Allocated"},
		"the first ending stands":          {[]step{crash, podGone}, "Pending last=Crashed/Ready failures=1"},
		"crashes in a row":                 {[]step{crash, podGone, nextRun, crash, podGone}, "Pending BackOff last=Crashed/Ready failures=2"},
		"a relay's restart is one":         {[]step{order(reasons.RelayRestarted), podGone}, "Pending last=RelayRestarted/Ready failures=1"},
		"a match clears the failures":      {[]step{crash, nextRun, allocate, crash}, "Unhealthy Crashed last=Crashed/Allocated"},
		"a long run clears them":           {[]step{crash, nextRun, func(s *scene) { s.now = s.now.Add(time.Hour) }, crash}, "Unhealthy Crashed last=Crashed/Ready"},
		"a migration is not a failure":     {[]step{end(v1alpha1.Unhealthy, reasons.Migrated)}, "Unhealthy Migrated last=Migrated/Ready"},
		"a reboot":                         {[]step{allocate, marked, silence, failedIn("second")}, "Unhealthy Migrated last=Migrated/Allocated"},
		"a reboot before Ready":            {[]step{starting, marked, silence, failedIn("second")}, "Shutdown Migrated last=Migrated/Starting"},
		"a failure in the same boot":       {[]step{marked, silence, failedIn("first")}, "Unhealthy PodFailed last=PodFailed/Ready failures=1"},
		"a Node without a boot id":         {[]step{marked, silence, failedIn("")}, "Unhealthy PodFailed last=PodFailed/Ready failures=1"},
		"a pod without a boot id":          {[]step{silence, failedIn("second")}, "Unhealthy PodFailed last=PodFailed/Ready failures=1"},
		"an agent outranks the Node":       {[]step{marked, failedIn("stale")}, "Unhealthy PodFailed last=PodFailed/Ready failures=1"},
		"back on another node":             {[]step{allocate, marked, silence, elsewhere}, "Unhealthy Migrated last=Migrated/Allocated"},
		"another node before Ready":        {[]step{starting, marked, silence, elsewhere}, "Starting AgentSilent silent"},
		"a reboot after its last word":     {[]step{allocate, marked, quiet, failedIn("second")}, "Unhealthy Migrated last=Migrated/Allocated"},
		"a wrong annotation":               {[]step{allocate, marked, quiet, mislabelled}, "Allocated AgentSilent in-use silent"},
		"a retirement keeps its reason":    {[]step{order(reasons.ScaleDown), end(v1alpha1.Shutdown, reasons.PodDeleted)}, "Shutdown ScaleDown last=ScaleDown/Ready"},
		"a written end is not enough":      {[]step{allocate, func(s *scene) { s.GS.Status.State = v1alpha1.Shutdown }}, "Allocated in-use"},
		"a new run clears opsState":        {[]step{ops(v1alpha1.OpsAllocated), nextRun}, "Ready allocatable last=PodDeleted/Ready"},
		"a restart clears opsState":        {[]step{ops(v1alpha1.OpsAllocated), obeyed, restart}, "Ready allocatable last=ContainerRestarted/Ready"},
		"unless the agent has kept it":     {[]step{ops(v1alpha1.OpsAllocated), obeyed, func(s *scene) { s.Record.MarkedAt = 1 }, restart}, "Ready in-use last=ContainerRestarted/Ready"},
		"or had not obeyed it":             {[]step{ops(v1alpha1.OpsAllocated), restart}, "Ready in-use last=ContainerRestarted/Ready"},
	} {
		t.Run(name, func(t *testing.T) {
			s := play(t, test.steps...)
			status := s.GS.Status
			words := []string{string(status.State), string(status.Reason)}
			add := func(holds bool, word string) {
				if holds {
					words = append(words, word)
				}
			}
			add(meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionAllocatable), "allocatable")
			add(s.InUse(), "in-use")
			add(s.Silent(), "silent")
			if e := status.LastEnding; e != nil {
				add(true, fmt.Sprintf("last=%s/%s", e.Reason, e.FormerState))
			}
			add(status.Failures > 0, fmt.Sprint("failures=", status.Failures))
			if got := strings.Join(strings.Fields(strings.Join(words, " ")), " "); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestProbesAndPeople(t *testing.T) {
	qualities := func(s *scene) {
		s.w.Qualities = []v1alpha1.ServiceQuality{
			{Name: "broken", Permanent: true, Actions: []v1alpha1.QualityAction{{State: true, OpsState: v1alpha1.OpsMaintaining}, {OpsState: v1alpha1.OpsNone}}},
			{Name: "busy", Actions: []v1alpha1.QualityAction{{State: true, OpsState: v1alpha1.OpsAllocated}, {OpsState: v1alpha1.OpsWaitToBeDeleted}}},
		}
	}
	probe := func(name string, ok bool) step {
		return func(s *scene) {
			s.Record.Qualities = append([]*agentpb.Quality{{Name: name, Ok: ok}}, s.Record.Qualities...)
		}
	}
	busy, idle := probe("busy", true), probe("busy", false)
	swapped := func(s *scene) { slices.Reverse(s.w.Qualities[1].Actions) }
	renamed := func(s *scene) { s.w.Qualities[1].Name = "new" }
	removed := func(s *scene) { s.w.Qualities = slices.Delete(s.w.Qualities, 1, 2) }
	onlyLabels := func(n int) step {
		return func(s *scene) {
			s.w.Qualities[1].Actions[n].OpsState, s.w.Qualities[1].Actions[n].Labels = "", map[string]string{"a": "b"}
		}
	}
	protects := func(s *scene) {
		s.w.Qualities[1].Actions = append(s.w.Qualities[1].Actions, v1alpha1.QualityAction{State: true, OpsState: v1alpha1.OpsAllocated})
	}
	orphaned := func(s *scene) { obeyed(s); s.Set, s.w = nil, Desired{} }
	forgotten := func(s *scene) { obeyed(s); s.w = Desired{} }
	adopted := func(s *scene) {
		s.Pod.Annotations = map[string]string{AnnotationMarked: Marked(s.Server)}
		s.GS = &v1alpha1.GameServer{Spec: v1alpha1.GameServerSpec{OpsState: v1alpha1.OpsNone}}
		InheritMark(s.GS, s.Pod)
	}
	add := func(s *scene) {
		s.w.Qualities = append(s.w.Qualities, v1alpha1.ServiceQuality{Name: "late", Actions: s.w.Qualities[1].Actions})
	}
	for name, test := range map[string]struct {
		steps []step
		want  v1alpha1.OpsState
	}{
		"a probe follows the game":             {[]step{busy, idle}, v1alpha1.OpsWaitToBeDeleted},
		"players come before other probes":     {[]step{busy, probe("broken", true)}, v1alpha1.OpsAllocated},
		"a permanent action fires once":        {[]step{probe("broken", true), probe("broken", false)}, v1alpha1.OpsMaintaining},
		"a person's edit stands":               {[]step{idle, ops(v1alpha1.OpsNone), idle}, v1alpha1.OpsNone},
		"Maintaining outlasts a change":        {[]step{busy, ops(v1alpha1.OpsMaintaining), idle, nextRun}, v1alpha1.OpsMaintaining},
		"Kill outlasts a change":               {[]step{idle, ops(v1alpha1.OpsKill), busy}, v1alpha1.OpsKill},
		"a first result spares a matchmaker":   {[]step{ops(v1alpha1.OpsAllocated), idle}, v1alpha1.OpsAllocated},
		"players outlast a new order":          {[]step{busy, add, swapped, probe("late", false)}, v1alpha1.OpsAllocated},
		"and a new name":                       {[]step{busy, renamed, probe("broken", false)}, v1alpha1.OpsAllocated},
		"until the new name speaks":            {[]step{busy, renamed, probe("new", false)}, v1alpha1.OpsWaitToBeDeleted},
		"and all others that see players":      {[]step{busy, renamed, add, probe("new", false)}, v1alpha1.OpsAllocated},
		"their own probe waits for no other":   {[]step{add, busy, idle}, v1alpha1.OpsWaitToBeDeleted},
		"another that has reported takes over": {[]step{add, probe("late", false), busy, removed}, v1alpha1.OpsWaitToBeDeleted},
		"with none left, the mark stays":       {[]step{busy, removed, probe("broken", false)}, v1alpha1.OpsAllocated},
		"a label alone ends no match":          {[]step{onlyLabels(1), busy, idle, probe("broken", false)}, v1alpha1.OpsAllocated},
		"players outlast a person's hold":      {[]step{busy, ops(v1alpha1.OpsMaintaining), obeyed, ops(v1alpha1.OpsNone)}, v1alpha1.OpsAllocated},
		"also those who came during it":        {[]step{idle, ops(v1alpha1.OpsMaintaining), obeyed, busy, ops(v1alpha1.OpsNone)}, v1alpha1.OpsAllocated},
		"but not those who have left":          {[]step{busy, ops(v1alpha1.OpsMaintaining), obeyed, idle, ops(v1alpha1.OpsNone)}, v1alpha1.OpsWaitToBeDeleted},
		"a person may undo the mark itself":    {[]step{busy, obeyed, ops(v1alpha1.OpsNone)}, v1alpha1.OpsNone},
		"an added action fires":                {[]step{onlyLabels(0), busy, protects}, v1alpha1.OpsAllocated},
		"a new order spares a matchmaker":      {[]step{idle, ops(v1alpha1.OpsAllocated), swapped}, v1alpha1.OpsAllocated},
		"an orphan keeps a person's mark":      {[]step{ops(v1alpha1.OpsAllocated), adopted, idle}, v1alpha1.OpsAllocated},
		"and a probe's":                        {[]step{busy, adopted}, v1alpha1.OpsAllocated},
		"unless its players have left":         {[]step{busy, func(s *scene) { adopted(s); idle(s) }}, v1alpha1.OpsWaitToBeDeleted},
		"probes go on without a set":           {[]step{busy, orphaned, obeyed, idle, obeyed, busy, idle}, v1alpha1.OpsWaitToBeDeleted},
		"and without their revision":           {[]step{idle, forgotten, obeyed, busy}, v1alpha1.OpsAllocated},
		"an unmarked orphan gains no mark":     {[]step{adopted}, v1alpha1.OpsNone},
		"a probe's verdict ends with a run":    {[]step{idle, nextRun}, v1alpha1.OpsNone},
	} {
		t.Run(name, func(t *testing.T) {
			if got := play(t, append([]step{qualities}, test.steps...)...).GS.Spec.OpsState; got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestTheAgentHearsOfTheVerdictsThatWouldBeNews(t *testing.T) {
	quality := func(permanent bool) step {
		return func(s *scene) {
			s.w.Qualities = []v1alpha1.ServiceQuality{{Name: "players", Permanent: permanent, Actions: []v1alpha1.QualityAction{
				{State: true, Result: "busy", OpsState: v1alpha1.OpsAllocated}, {State: true, Result: "idle", OpsState: v1alpha1.OpsNone}, {OpsState: v1alpha1.OpsKill},
			}}}
		}
	}
	busy := func(s *scene) { s.Record.Qualities = []*agentpb.Quality{{Name: "players", Ok: true, Result: "busy"}} }
	for want, steps := range map[string][]step{"AllocatedKill": {quality(false)}, "Kill": {quality(false), busy}, "": {quality(true), busy}} {
		s, got := play(t, steps...), ""
		for _, v := range Directives(s.Server, s.w).GetProbes()[0].GetVerdicts() {
			got += v.GetOpsState()
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARunKeepsTheRuleThatItCanFollow(t *testing.T) {
	rule := func(counter string) step {
		return func(s *scene) { s.Set.Spec.InUseWhile = &v1alpha1.InUseWhile{Counter: counter} }
	}
	declared := func(s *scene) {
		s.Record.Spec = &agentpb.RunSpec{Counters: map[string]*agentpb.Counter{"seats": {}, "rooms": {}}}
	}
	for next, want := range map[string]string{"rooms": "rooms", "renamed": "seats"} {
		if got := play(t, declared, rule("seats"), obeyed, rule(next), obeyed).Record.InUseWhile().GetCounter(); got != want {
			t.Errorf("after a change to %s, it follows %q", next, got)
		}
	}
}

func TestLabelsHaveOwners(t *testing.T) {
	label := func(s *scene) {
		s.GS.Labels["team"] = "red"
		s.w.Spec.GameServerTemplate.Metadata.Labels = map[string]string{"mode": "ctf", "not a key": "x", v1alpha1.LabelInUse: "true"}
		s.Record.Labels = map[string]string{"map": "dust", "mode": "duel"}
	}
	s, lasting := play(t, label), map[string]string{v1alpha1.LabelSet: "arena", "team": "red", "mode": "ctf"}
	for what, diff := range map[string]string{
		"during the match": cmp.Diff(map[string]string{v1alpha1.LabelSet: "arena", "team": "red", "mode": "duel", "map": "dust"}, s.GS.Labels),
		"for the agent":    cmp.Diff(lasting, Directives(s.Server, s.w).GetLabels()),
		"in the next run":  cmp.Diff(lasting, play(t, label, nextRun).GS.Labels),
	} {
		if diff != "" {
			t.Errorf("%s:\n%s", what, diff)
		}
	}
}

func TestATemplateCannotExposeAMatch(t *testing.T) {
	for _, test := range []struct {
		inUse          bool
		template, want string
	}{{true, "true", "false/true/true"}, {false, "true", "true//"}, {false, "false", "false//"}} {
		labels, annotations := PodMetadata(&agentpb.Server{}, test.inUse, &v1alpha1.ServerSpec{GameServerTemplate: v1alpha1.Template{
			Metadata: v1alpha1.Metadata{Annotations: map[string]string{SafeToEvict: test.template}},
		}})
		if got := annotations[SafeToEvict] + "/" + annotations[DoNotDisrupt] + "/" + labels[v1alpha1.LabelInUse]; got != test.want {
			t.Errorf("%+v gave %s", test, got)
		}
	}
}

func TestAUserCanRemoveARunsKeys(t *testing.T) {
	s := play(t, func(s *scene) {
		s.Record.Labels, s.Record.Annotations = map[string]string{"map": "dust"}, map[string]string{"a": "1", "b": "2"}
	})
	delete(s.GS.Annotations, "b")
	if s.GS = GameServer(s.Server, s.w, s.now); s.GS.Annotations["b"] != "" {
		t.Error("the key is back before the agent has heard")
	}
	s.Record.Annotations["unwritten"] = "3"
	if labels, annotations := Removed(s.Server); len(labels) != 0 || !slices.Equal(annotations, []string{"b"}) {
		t.Errorf("got %v and %v", labels, annotations)
	}
}
