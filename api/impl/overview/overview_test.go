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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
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
			Status:     v1alpha1.GameServerStatus{State: v1alpha1.Ready, Run: "r1", NodeName: node},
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
	record := func(state, reason, message string) edit {
		return func(f *Facts) { s := f.Nodes[0].Servers[0]; s.State, s.Reason, s.Message = state, reason, message }
	}
	pending := func(reason, message string) edit {
		return func(f *Facts) {
			f.GameServers[0].Status = v1alpha1.GameServerStatus{State: v1alpha1.Pending, Reason: reason, Message: message}
		}
	}
	condition := func(kind string, status metav1.ConditionStatus, reason string) edit {
		return func(f *Facts) {
			f.Sets[0].Status.Conditions = []metav1.Condition{{Type: kind, Status: status, Reason: reason, Message: "details", LastTransitionTime: metav1.NewTime(now)}}
		}
	}
	ended := func(reason string, was v1alpha1.State, ago time.Duration) edit {
		return func(f *Facts) {
			f.GameServers[0].Status.LastEnding = &v1alpha1.Ending{Reason: reason, Message: "exit code 3", FormerState: was, Time: metav1.NewTime(now.Add(-ago))}
		}
	}
	noneReady := func(f *Facts) { f.Sets[0].Status.ReadyReplicas = 0 }
	closed := func(f *Facts) { f.Nodes[0].State.Closed = "cordoned" }
	silent := func(f *Facts) { f.Nodes[0].Live = false }
	noPorts := func(f *Facts) { f.Nodes[0].State.Ranges[0].Free = 0 }
	badImage := record("Starting", "ImagePullBackOff", "no such tag")

	for _, c := range []struct {
		name, want, cause string
		edits             []edit
	}{
		{"healthy", "", "", nil},
		{"starting", "", "", []edit{record("Starting", "ContainerCreating", "")}},
		{"idle node closed", "", "", []edit{closed, noPorts}},
		{"old crash", "", "", []edit{ended("Crashed", v1alpha1.Allocated, time.Hour)}},
		{"match over", "", "", []edit{ended("Exited", v1alpha1.Allocated, time.Second)}},
		{"paused rollout", "", "", []edit{condition("Progressing", "False", "Paused")}},
		{"record of an earlier run", "", "", []edit{badImage, func(f *Facts) { f.GameServers[0].Status.Run = "r2" }}},
		{"bad image", "warning BadImage", "no such tag", []edit{badImage, condition("ReplicaFailure", "True", "ErrImagePull")}},
		{"bad image everywhere", "critical BadImage", "No server is Ready. ImagePullBackOff", []edit{badImage, noneReady}},
		{"slow start", "warning ServerStuck", "Starting for 5m", []edit{record("Starting", "", ""), func(f *Facts) { f.Now = now.Add(5 * time.Minute) }}},
		{"crash loop", "warning CrashLoop", "Crashed: exit code 3", []edit{pending("BackOff", ""), ended("Crashed", v1alpha1.Starting, 0)}},
		{"lost match", "warning MatchLost", "exit code 3", []edit{ended("Crashed", v1alpha1.Allocated, time.Minute)}},
		{"no port anywhere", "critical PortsExhausted, warning PortsExhausted", "3 nodes", []edit{pending("PortsExhausted", "3 nodes"), noPorts, noneReady}},
		{"fixed port held", "warning PortHeld", "user 998", []edit{pending("PortHeld", "7777 is held by user 998")}},
		{"port skipped", "note PortHeld", "2 ports are held", []edit{func(f *Facts) { f.Nodes[0].State.Ranges[0].Foreign = 2 }}},
		{"conflict", "warning PortConflict", "user 0", []edit{func(f *Facts) { f.Nodes[0].Servers[0].Conflict = "socket of user 0" }}},
		{"no room", "warning Unschedulable", "InsufficientResources", []edit{condition("PlacementBlocked", "True", "InsufficientResources")}},
		{"quota", "warning ReplicaFailure", "details", []edit{condition("ReplicaFailure", "True", "FailedCreate")}},
		{"quota, said twice", "warning ReplicaFailure", "exceeded", []edit{pending("FailedCreate", "exceeded"), condition("ReplicaFailure", "True", "FailedCreate")}},
		{"crash loop between two waits", "warning CrashLoop", "Crashed", []edit{condition("ReplicaFailure", "True", "Crashed")}},
		{"missing Secret", "warning ServerStuck", "no secret", []edit{
			record("Starting", "CreateContainerConfigError", "no secret"), condition("ReplicaFailure", "True", "CreateContainerConfigError"),
		}},
		{"no pod yet", "warning Unschedulable", "TooManyPending", []edit{pending("TooManyPending", "")}},
		{"conflict by the status alone", "warning PortConflict", "user 0", []edit{func(f *Facts) {
			f.Nodes[0].Servers, f.GameServers[0].Status.Reason, f.GameServers[0].Status.Message = nil, "PortConflict", "socket of user 0"
		}}},
		{"stalled", "warning RolloutStalled", "InPlaceImpossible", []edit{condition("Progressing", "False", "InPlaceImpossible")}},
		{"journal", "warning JournalLost", "journal", []edit{record("Allocated", "JournalLost", "")}},
		{"blocked drain", "warning DrainBlocked", "1 server in use", []edit{closed, record("Allocated", "", "")}},
		{"drain with a deadline", "note DrainBlocked", "ended in 30m", []edit{closed, record("Allocated", "", ""), func(f *Facts) {
			f.Nodes[0].State.DrainDeadline = now.Add(30 * time.Minute).UnixNano()
		}}},
		{"silence hides stale facts", "warning AgentSilent", "40s", []edit{silent, badImage, noPorts}},
		{"never heard", "warning AgentMissing", "1 server", []edit{func(f *Facts) { f.Nodes[0] = NodeFacts{Name: "n0"} }}},
		{"paused", "warning NodePaused", "KubeletSilent", []edit{func(f *Facts) { f.Nodes[0].State.Paused = "KubeletSilent" }}},
		{"full", "warning SetFull", "in use", []edit{noneReady, func(f *Facts) { f.Sets[0].Status.AllocatedReplicas = 5 }}},
		{"new set", "warning NoReadyServers", "5 wanted", []edit{noneReady, condition("Ready", "False", "Scaling")}},
		{"long without", "critical NoReadyServers", "5 wanted", []edit{noneReady}},
		{"no leader", "critical NoLeader", "Lease", []edit{func(f *Facts) { f.Leader = "" }}},
		{"all silent", "critical NoAgents, warning AgentSilent", "No agent", []edit{func(f *Facts) {
			for i := range f.Nodes {
				f.Nodes[i].Live = false
			}
		}}},
		{"API alone", "critical NoCoordinator, warning AgentSilent", "refused", []edit{func(f *Facts) {
			f.NoCoordinator, f.Leader, f.Nodes = "refused", "", []NodeFacts{{Name: "n0"}, {Name: "n1"}}
			f.GameServers[0].Status.Reason = v1alpha1.ReasonAgentSilent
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
	f.Nodes[0].Live = false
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
			n.Live = false
		} else if i%11 == 10 {
			n.Servers[0].Reason, n.Servers[0].Message = "ErrImagePull", strings.Repeat("é", 1000+i)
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
		if diff := cmp.Diff(want.Snapshot, got.Snapshot) + cmp.Diff(wantSet, gotSet); diff != "" {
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

func TestAdviceNamesTheNode(t *testing.T) {
	for message, want := range map[string]string{
		"2 of 2 nodes cannot take a server: 1 PortHeld (n-2: port 9555 is held); 1 NoMatchingNode (n-1: no)": "`berth ports n-2`",
		"node a.b cannot grant the pod's ports": "`berth ports a.b`",
		"port 9555 is held":                     "`berth ports NODE`",
	} {
		if _, next := advice("PortHeld", message); !strings.Contains(next, want) {
			t.Errorf("for %q the advice is %q, want %s", message, next, want)
		}
	}
}
