package overview

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// healthy has one set, with a Ready server on each node.
func healthy(nodes int) *Facts {
	set := &v1alpha1.GameServerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: "arena"}}
	n := int32(nodes)
	set.Status = v1alpha1.GameServerSetStatus{ObservedGeneration: 1, TargetReplicas: n, Replicas: n, ReadyReplicas: n, UpdatedReplicas: n}
	f := &Facts{Now: now, Leader: "c0", Sets: []*v1alpha1.GameServerSet{set}}
	for i := range nodes {
		node, name := fmt.Sprint("n", i), fmt.Sprint("arena-", i)
		f.GameServers = append(f.GameServers, &v1alpha1.GameServer{
			ObjectMeta: metav1.ObjectMeta{Namespace: "games", Name: name, Labels: map[string]string{v1alpha1.LabelSet: "arena"}},
			Status:     v1alpha1.GameServerStatus{State: v1alpha1.Ready, Class: v1alpha1.ClassAllocatable, Run: "r1", NodeName: node},
		})
		f.Nodes = append(f.Nodes, NodeFacts{
			Name: node, Live: true, Heard: now.Add(-40 * time.Second),
			State:   &agentpb.NodeState{Ranges: []*agentpb.Range{{Name: "default", First: 7000, Last: 7009, Free: 9, Leased: 1}}},
			Servers: []*agentpb.Server{{State: "Ready", StateSince: now.UnixNano(), Spec: &agentpb.RunSpec{Run: "r1", Namespace: "games", Name: name}}},
		})
	}
	return f
}

func TestProblems(t *testing.T) {
	type edit = func(*Facts)
	const starting, failing, inUse = v1alpha1.ClassStarting, v1alpha1.ClassFailing, v1alpha1.ClassInUse
	// Only the first server is given a class of its own, unless allAlike follows.
	is := func(class v1alpha1.Class, reason reasons.Reason, message string) edit {
		return func(f *Facts) { s := &f.GameServers[0].Status; s.Class, s.Reason, s.Message = class, reason, message }
	}
	allAlike := func(f *Facts) {
		first := f.GameServers[0].Status
		f.Classify = func(*v1alpha1.GameServer) (v1alpha1.Class, reasons.Cause) {
			return first.Class, reasons.Cause{Reason: first.Reason, Message: first.Message}
		}
	}
	pending := func(reason reasons.Reason, message string) edit {
		return func(f *Facts) {
			f.GameServers[0].Status = v1alpha1.GameServerStatus{State: v1alpha1.Pending, Class: failing, Reason: reason, Message: message}
		}
	}
	deleted := func(ago time.Duration, finalizer string) edit {
		return func(f *Facts) {
			f.Sets[0].DeletionTimestamp, f.Sets[0].Finalizers = new(metav1.NewTime(now.Add(-ago))), []string{finalizer}
		}
	}
	alone := func(f *Facts) { f.GameServers[0].Spec.Template = &v1alpha1.ServerSpec{} }
	condition := func(kind string, status metav1.ConditionStatus, reason string) edit {
		return func(f *Facts) {
			f.Sets[0].Status.Conditions = []metav1.Condition{{Type: kind, Status: status, Reason: reason, Message: "details", LastTransitionTime: metav1.NewTime(now)}}
		}
	}
	ended := func(reason reasons.Reason, was v1alpha1.State, ago time.Duration) edit {
		return func(f *Facts) {
			f.GameServers[0].Status.LastEnding = &v1alpha1.Ending{Reason: reason, Message: "exit code 3", FormerState: was, Time: metav1.NewTime(now.Add(-ago))}
		}
	}
	closed := func(f *Facts) { f.Nodes[0].State.Closed = "cordoned" }
	silent := func(f *Facts) { f.Nodes[0].Live = false; is(v1alpha1.ClassSilent, reasons.AgentSilent, "")(f) }
	noPorts := func(f *Facts) { f.Nodes[0].State.Ranges[0].Free = 0 }
	badImage := is(failing, "ImagePullBackOff", "no such tag")

	for _, c := range []struct {
		name, want, cause string
		edits             []edit
	}{
		{"healthy", "", "", nil},
		{"starting", "", "", []edit{is(starting, "ContainerCreating", ""), func(f *Facts) { f.Now = now.Add(time.Hour) }}},
		{"idle node closed", "", "", []edit{closed, noPorts}},
		{"old crash", "", "", []edit{ended("Crashed", v1alpha1.Allocated, time.Hour)}},
		{"match over", "", "", []edit{ended("Exited", v1alpha1.Allocated, time.Second)}},
		{"paused rollout", "", "", []edit{condition("Progressing", "False", "Paused")}},
		{"record of an earlier run", "", "", []edit{func(f *Facts) { f.Nodes[0].Servers[0].Conflict, f.GameServers[0].Status.Run = "a socket", "r2" }}},
		{"bad image", "warning BadImage", "no such tag", []edit{badImage, condition("ReplicaFailure", "True", "ErrImagePull")}},
		{"bad image everywhere", "critical BadImage", "No server is Ready. ImagePullBackOff", []edit{badImage, allAlike}},
		{"slow start", "warning ServerStuck", "for 5m: SlowStart", []edit{is(failing, reasons.SlowStart, ""), func(f *Facts) { f.Now = now.Add(5 * time.Minute) }}},
		{"crash loop", "warning CrashLoop", "Crashed: exit code 3", []edit{pending("BackOff", ""), ended("Crashed", v1alpha1.Starting, 0)}},
		{"lost match", "warning MatchLost", "exit code 3", []edit{ended("Crashed", v1alpha1.Allocated, time.Minute)}},
		{"no port anywhere", "critical PortsExhausted, warning PortsExhausted", "3 nodes", []edit{pending("PortsExhausted", "3 nodes"), noPorts, allAlike}},
		{"fixed port held", "warning PortHeld", "user 998", []edit{pending("PortHeld", "7777 is held by user 998")}},
		{"port skipped", "note PortHeld", "2 ports are held", []edit{func(f *Facts) { f.Nodes[0].State.Ranges[0].Foreign = 2 }}},
		{"conflict", "warning PortConflict", "user 0", []edit{func(f *Facts) { f.Nodes[0].Servers[0].Conflict = "socket of user 0" }}},
		{"no room", "warning Unschedulable", "InsufficientResources", []edit{condition("PlacementBlocked", "True", "InsufficientResources")}},
		{"quota", "warning ReplicaFailure", "details", []edit{condition("ReplicaFailure", "True", "FailedCreate")}},
		{"quota, said twice", "warning ReplicaFailure", "exceeded", []edit{pending("FailedCreate", "exceeded"), condition("ReplicaFailure", "True", "FailedCreate")}},
		{"crash loop between two waits", "warning CrashLoop", "Crashed", []edit{condition("ReplicaFailure", "True", "Crashed")}},
		{"missing Secret", "warning ServerStuck", "no secret", []edit{
			is(failing, "CreateContainerConfigError", "no secret"), condition("ReplicaFailure", "True", "CreateContainerConfigError"),
		}},
		{"no pod yet", "warning Unschedulable", "TooManyPending", []edit{pending("TooManyPending", "")}},
		{"conflict by the status alone", "warning PortConflict", "user 0", []edit{func(f *Facts) {
			f.Nodes[0].Servers, f.GameServers[0].Status.Reason, f.GameServers[0].Status.Message = nil, "PortConflict", "socket of user 0"
		}}},
		{"stalled", "warning RolloutStalled", "InPlaceImpossible", []edit{condition("Progressing", "False", "InPlaceImpossible")}},
		{"journal", "warning JournalLost", "journal", []edit{is(inUse, "JournalLost", "")}},
		{"blocked drain", "warning DrainBlocked", "1 server in use", []edit{closed, is(inUse, "", "")}},
		{"drain with a deadline", "note DrainBlocked", "ended in 30m", []edit{closed, is(inUse, "", ""), func(f *Facts) {
			f.Nodes[0].State.DrainDeadline = now.Add(30 * time.Minute).UnixNano()
		}}},
		{"silence hides stale facts", "warning AgentSilent", "40s", []edit{silent, noPorts}},
		{"never heard", "warning AgentMissing", "1 server", []edit{func(f *Facts) { f.Nodes[0] = NodeFacts{Name: "n0"} }}},
		{"paused", "warning NodePaused", "KubeletSilent", []edit{func(f *Facts) { f.Nodes[0].State.Paused = "KubeletSilent" }}},
		{"full", "warning SetFull", "in use", []edit{is(inUse, "", ""), allAlike}},
		{"new set", "warning NoReadyServers", "5 wanted", []edit{is(starting, "", ""), allAlike, condition("Ready", "False", "Scaling")}},
		{"long without", "critical NoReadyServers", "5 wanted", []edit{is(starting, "", ""), allAlike}},
		{"paused everywhere, while the set's status says Ready", "critical NoReadyServers", "5 Withheld (NodePaused)", []edit{
			is(v1alpha1.ClassWithheld, reasons.NodePaused, ""), allAlike, condition("Ready", "True", "Ready"),
		}},
		{"a status with no servers behind it", "critical NoReadyServers", "has none", []edit{func(f *Facts) { f.GameServers = nil }}},
		{"no classes yet", "", "", []edit{is("", "", ""), allAlike}},
		{"readiness lost", "warning ServerWithheld", "NotReady", []edit{is(v1alpha1.ClassWithheld, reasons.NotReady, "")}},
		{"readiness lost everywhere", "critical ServerWithheld", "NotReady", []edit{is(v1alpha1.ClassWithheld, reasons.NotReady, ""), allAlike}},
		{"maintenance", "", "", []edit{is(v1alpha1.ClassWithheld, reasons.OpsState, "")}},
		{"name taken", "warning ReplicaFailure", "NameTaken", []edit{pending(reasons.NameTaken, "")}},
		{"a reason without advice", "warning ServerStuck", "Novel", []edit{pending("Novel", "")}},
		{"action failed", "warning ActionFailed", "FailedPodUpdate: denied", []edit{is(inUse, reasons.FailedPodUpdate, "denied"), func(f *Facts) {
			f.GameServers[0].Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionActionFailed, Status: "True", Reason: "FailedPodUpdate", Message: "denied"}}
		}}},
		{"trial", "", "", []edit{condition("Progressing", "True", "Trial")}},
		{"failed trial", "warning RolloutStalled", "2 trials, and is tried again in 4m: bad image", []edit{func(f *Facts) {
			f.Sets[0].Status.FailedTrial = &v1alpha1.FailedTrial{Message: "bad image", Count: 2, RetryTime: metav1.NewTime(now.Add(4 * time.Minute))}
		}}},
		{"deleted with matches", "note SetDeleting", "its servers: details", []edit{
			deleted(time.Hour, v1alpha1.FinalizerDrain), condition("Deleting", "True", "ServersInUse"), is(inUse, "", ""), allAlike,
		}},
		{"deleted with a silent node", "warning SetDeleting", "silent nodes: details", []edit{deleted(0, v1alpha1.FinalizerDrain), condition("Deleting", "True", "AgentSilent")}},
		{"deleted, and held by another", "warning SetDeleting", "example.com/hold", []edit{deleted(time.Hour, "example.com/hold")}},
		{"orphans", "warning Orphaned", "set is gone", []edit{func(f *Facts) { f.Sets = nil }}},
		{"alone", "", "", []edit{alone}},
		{"alone with a bad image", "warning BadImage", "no such tag", []edit{alone, badImage}},
		{"alone and crashed", "note ServerEnded", "Crashed", []edit{alone, is(v1alpha1.ClassEnding, reasons.Crashed, ""), func(f *Facts) { f.Nodes[0].Servers[0].State = "Unhealthy" }}},
		{"no leader", "critical NoLeader", "Lease", []edit{func(f *Facts) { f.Leader = "" }}},
		{"all silent", "critical NoAgents, warning AgentSilent", "No agent", []edit{func(f *Facts) {
			for i := range f.Nodes {
				f.Nodes[i].Live = false
			}
		}}},
		{"API alone", "critical NoCoordinator, warning AgentSilent", "refused", []edit{func(f *Facts) {
			f.NoCoordinator, f.Leader, f.Nodes = "refused", "", []NodeFacts{{Name: "n0"}, {Name: "n1"}}
			f.GameServers[0].Status.Reason = reasons.AgentSilent
		}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := healthy(5)
			for _, edit := range c.edits {
				edit(f)
			}
			problems := Build(*f).Snapshot.Problems
			var got []string
			for _, p := range problems {
				got = append(got, fmt.Sprint(p.Severity, " ", p.Code))
				if p.Cause == "" || p.Next == "" {
					t.Errorf("no cause or no next step: %+v", p)
				}
			}
			if strings.Join(got, ", ") != c.want || len(got) > 0 && !strings.Contains(problems[0].Cause, c.cause) {
				t.Errorf("want %q with %q, got %+v", c.want, c.cause, problems)
			}
		})
	}
}

func TestSilentServersAreUnknown(t *testing.T) {
	f := healthy(3)
	f.Nodes[0].Live, f.GameServers[0].Status.Class = false, v1alpha1.ClassSilent
	f.Nodes[1].Counts = &agentpb.Counts{Servers: 4, Ready: 1, Allocated: 2}
	c := Build(*f)
	if diff := cmp.Diff(Totals{Ready: 2, InUse: 2, Other: 1, Unknown: 1, FreePorts: 18, Nodes: 3, LiveNodes: 2}, c.Snapshot.Totals); diff != "" {
		t.Error(diff)
	}
	if d, _ := c.Server("games/arena-0", nil); !strings.Contains(d.Verdict, "last heard") || len(d.Problems) != 1 || d.Problems[0].Code != CodeAgentSilent {
		t.Errorf("%+v", d)
	}
}

func TestOrderOfFactsDoesNotMatter(t *testing.T) {
	f := healthy(MaxListed + 20)
	for i := range f.Nodes {
		if n := &f.Nodes[i]; i%7 == 6 {
			n.Live, f.GameServers[i].Status.Reason = false, reasons.AgentSilent
		} else if i%11 == 10 {
			f.GameServers[i].Status.Reason, f.GameServers[i].Status.Message = "ErrImagePull", strings.Repeat("é", 1000+i)
		}
	}
	want := Build(*f)
	wantSet, _ := want.Set("games/arena")
	if p := want.Snapshot.Problems; len(p) != 2 || !slices.Equal(p[0].Nodes, []string{"n6", "n13", "n20"}) || len(p[1].Cause) > 2*maxText ||
		wantSet.More != 20 || wantSet.Servers[0].Key != "games/arena-6" {
		t.Fatalf("problems %+v, and %d more servers after %s", p, wantSet.More, wantSet.Servers[0].Key)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 5 {
		random.Shuffle(len(f.Nodes), func(i, j int) {
			f.Nodes[i], f.Nodes[j], f.GameServers[i], f.GameServers[j] = f.Nodes[j], f.Nodes[i], f.GameServers[j], f.GameServers[i]
		})
		got := Build(*f)
		gotSet, _ := got.Set("games/arena")
		if diff := cmp.Diff(want.Snapshot, got.Snapshot) + cmp.Diff(wantSet, gotSet, cmpopts.IgnoreUnexported(Server{})); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestEveryCodeIsDocumented(t *testing.T) {
	doc, err := os.ReadFile("../../../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	file, err := parser.ParseFile(token.NewFileSet(), "problem.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	codes := 0
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && fmt.Sprint(spec.Type) == "Code" {
			codes++
			if code := strings.Trim(spec.Values[0].(*ast.BasicLit).Value, `"`); !strings.Contains(string(doc), "`"+code+"`") {
				t.Errorf("%s is not explained", code)
			}
		}
	}
	if codes == 0 {
		t.Error("found no codes")
	}
}

// The state, the agent's record and the set's status all say that the servers are Ready.
func TestOnlyTheClassSaysWhetherAServerIsUsable(t *testing.T) {
	for class, verdict := range map[v1alpha1.Class]string{
		v1alpha1.ClassAllocatable: "can be handed out", v1alpha1.ClassWithheld: "not handed out: Why: because", v1alpha1.ClassInUse: "in use",
		v1alpha1.ClassEnding: "taken away: Why", v1alpha1.ClassSilent: "last heard", v1alpha1.ClassFailing: "Why: because",
	} {
		f := healthy(1)
		f.Classify = func(*v1alpha1.GameServer) (v1alpha1.Class, reasons.Cause) {
			return class, reasons.Cause{Reason: "Why", Message: "because"}
		}
		c, ready := Build(*f), 0
		if class == v1alpha1.ClassAllocatable {
			ready = 1
		}
		d, _ := c.Server("games/arena-0", nil)
		if s := c.Snapshot; d.Server.Class != class || !strings.Contains(d.Verdict, verdict) ||
			s.Totals.Ready != ready || int(s.Sets[0].Ready) != ready || (len(s.Problems) == 0) != (ready == 1) {
			t.Errorf("%s: %q in %+v", class, d.Verdict, s)
		}
	}
}

func TestServersInNoSet(t *testing.T) {
	f := healthy(6)
	f.Sets, f.GameServers[0].Spec.Template, f.GameServers[2].Status.Class = nil, &v1alpha1.ServerSpec{}, v1alpha1.ClassInUse
	f.GameServers[5].OwnerReferences = []metav1.OwnerReference{{Controller: new(true)}}
	if diff := cmp.Diff([]Setless{
		{Namespace: "games", Servers: 1, Ready: 1, First: []string{"games/arena-0"}},
		{Namespace: "games", Orphans: true, Servers: 4, Ready: 3, InUse: 1, First: []string{"games/arena-1", "games/arena-2", "games/arena-3"}},
	}, Build(*f).Snapshot.Setless); diff != "" {
		t.Error(diff)
	}
}
