package mirror

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/api/agones/agonesv1"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// over reads YAML fields into an object, on top of what it has.
func over[T any](t *testing.T, into *T, fields string) *T {
	t.Helper()
	text, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	if m, ok := any(into).(proto.Message); ok && err == nil {
		more := m.ProtoReflect().New().Interface()
		err = protojson.Unmarshal(text, more)
		proto.Merge(m, more)
	} else if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		t.Fatalf("%s: %v", fields, err)
	}
	return into
}

func same[T any](t *testing.T, got T, fields string) {
	t.Helper()
	if !equality.Semantic.DeepEqual(&got, over(t, new(T), fields)) {
		text, _ := json.Marshal(got)
		t.Errorf("got %s, want %s", text, fields)
	}
}

// stored is a GameServer as the API server would return it.
func stored(t *testing.T, gs *agonesv1.GameServer) *agonesv1.GameServer {
	t.Helper()
	text, _ := json.Marshal(gs)
	return over(t, &agonesv1.GameServer{}, string(text[1:len(text)-1]))
}

const allocated = `state: Allocated, allocation: {id: first}, labels: {map: dust}, annotations: {agones.dev/last-allocated: then, token: a}`

// sourceOf is a Ready server of a Fleet, with these fields in its record.
func sourceOf(t *testing.T, record string) Source {
	t.Helper()
	const labels = "labels: {mode: duel, agones.dev/fleet: arena, agones.dev/gameserverset: arena-1}"
	r := over(t, &agentpb.Server{}, `state: Ready, address: 192.0.2.1, wasReady: true, pod: {ips: [10.0.0.9]}, directives: {`+labels+`},
		counters: {rooms: {capacity: 4}}, lists: {guests: {capacity: 2}}, spec: {ports: [
			{name: port0, publicName: Game, tcp: true, udp: true, count: 1, range: default, hostPort: 7000, containerPort: 50},
			{name: voice, udp: true, count: 1, range: default, hostPort: 7001}, {name: relay, tcp: true, count: 1, hostPort: 7002, internal: true}]}`)
	return Source{
		GS:     over(t, &v1alpha1.GameServer{}, "metadata: {name: arena-x, uid: behind, "+labels+"}, status: {runLabels: [mode, agones.dev/fleet, agones.dev/gameserverset]}"),
		Record: over(t, r, record), Node: "a", NodeState: over(t, &agentpb.NodeState{}, "addresses: [{type: ExternalIP, address: 192.0.2.1}]"),
	}
}

func shownOf(t *testing.T, source Source) *agonesv1.GameServer {
	t.Helper()
	return stored(t, New(over(t, &agonesv1.GameServerSet{}, `metadata: {name: arena-1, labels: {agones.dev/fleet: arena}}, spec: {scheduling: Packed, template: {
		metadata: {labels: {mode: duel}}, spec: {template: {spec: {containers: [{name: game}]}},
		ports: [{name: Game, protocol: TCPUDP, containerPort: 50}, {name: voice, portPolicy: Passthrough}]}}}`), source))
}

func TestNew(t *testing.T) {
	source := sourceOf(t, allocated+", lists: {agones.dev/players: {capacity: 3, values: [ann]}}")
	gs := shownOf(t, source)
	same(t, gs.Status, `state: Allocated, nodeName: a, address: 192.0.2.1, addresses: [{type: ExternalIP, address: 192.0.2.1}, {type: PodIP, address: 10.0.0.9}],
		ports: [{name: Game-tcp, port: 7000}, {name: voice, port: 7001}, {name: Game-udp, port: 7000}], eviction: {safe: Never},
		counters: {rooms: {capacity: 4}}, lists: {guests: {capacity: 2}}, players: {count: 1, capacity: 3, ids: [ann]}`)
	same(t, gs.Labels, "mode: duel, map: dust, agones.dev/fleet: arena, agones.dev/gameserverset: arena-1")
	var ports string
	for _, p := range gs.Spec.Ports {
		ports += fmt.Sprintf("%s=%d:%d/%s ", p.Name, p.HostPort, p.ContainerPort, p.Protocol)
	}
	if ports != "Game-tcp=7000:50/TCP voice=7001:7001/UDP Game-udp=7000:50/UDP " {
		t.Errorf("the spec's ports are %s", ports)
	}
	if gs.OwnerReferences = gs.OwnerReferences[1:]; !Shows(gs, source.GS) {
		t.Error("it left its Fleet with its GameServerSet")
	}
	if gs.Name = "a-user's-own"; InFleet(gs) {
		t.Error("a GameServer that some other berth.dev server owns counts as a Fleet's")
	}
}

func TestShow(t *testing.T) {
	for _, c := range []struct{ record, status, want string }{
		{"", "", "Ready"},
		{"state: Starting", "", "Scheduled"},
		{"state: Starting", "class: Failing, reason: Pull, message: no image", "Scheduled Pull: no image"},
		{"withheld: NodeDrain", "", "Ready"},
		{"directives: {opsState: Allocated}", "", "Allocated"},
		{"state: Reserved, allocation: {id: a, reservedUntil: 1700000000123456789}", "", "Reserved"},
		{allocated, "", "Allocated"},
		{allocated + ", lists: {guests: {capacity: 2, values: ['<']}}", "", "Allocated"},
		{"state: Shutdown, reason: Exited", "", "Shutdown"},
		{"state: Shutdown, reason: Evicted, message: gone", "", "Unhealthy Evicted: gone"},
		{"", "state: Unhealthy, reason: Crashed, message: code 1", "Unhealthy Crashed: code 1"},
	} {
		source := sourceOf(t, c.record)
		over(t, &source.GS.Status, c.status)
		gs := stored(t, Show(shownOf(t, sourceOf(t, "")), source))
		if got := strings.TrimSpace(string(gs.Status.State) + " " + gs.Annotations[AnnotationReason]); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
		if again := Show(gs, source); !equality.Semantic.DeepEqual(again, gs) {
			t.Errorf("%+v: it would be written for ever:\n%+v\n%+v", c, gs, again)
		}
	}
}

func TestSilenceChangesNothing(t *testing.T) {
	source := sourceOf(t, allocated)
	gs := shownOf(t, source)
	blank := sourceOf(t, "state: Allocated, reason: JournalLost, allocation: {id: lost}").Record
	blank.Directives, blank.Counters = nil, nil
	for _, source.Record = range []*agentpb.Server{nil, blank} {
		if got := Show(gs, source); !equality.Semantic.DeepEqual(got, gs) {
			t.Errorf("%v turned it into %+v", source.Record, got)
		}
	}
}

func TestARunsMetadataComesAndGoes(t *testing.T) {
	gs := shownOf(t, sourceOf(t, ""))
	gs.Labels["mine"] = "kept"
	match := sourceOf(t, "labels: {mode: cup, map: dust, agones.dev/fleet: other}, annotations: {agones.dev/dev-address: 192.0.2.7}")
	gs = Show(gs, match)
	same(t, gs.Labels, "mode: cup, map: dust, mine: kept, agones.dev/fleet: arena, agones.dev/gameserverset: arena-1")
	if gs.Development() {
		t.Error("an allocation's annotation parted the GameServer from its server")
	}
	match.GS.Labels["old"], match.GS.Labels[v1alpha1.LabelSet] = "gone", "arena"
	labels, annotations := Own(gs, match.GS)
	same(t, labels, "mine: kept, old: null")
	same(t, annotations, "")
	same(t, Show(gs, sourceOf(t, "")).Labels, "mode: duel, mine: kept, agones.dev/fleet: arena, agones.dev/gameserverset: arena-1")
}

func TestEdit(t *testing.T) {
	type gs = agonesv1.GameServer
	write := func(fields string) func(*gs) { return func(g *gs) { over(t, g, fields) } }
	const take = "was: {state: Ready}, to: {state: Allocated, allocation: new}"
	for name, c := range map[string]struct {
		record string
		edit   func(*gs)
		// want is a request, or the field that is refused after an exclamation mark.
		want string
	}{
		"a user's own label":    {"", write("metadata: {labels: {mine: a}}"), ""},
		"a template's label":    {"", write("metadata: {labels: {mode: cup}}"), "labels: {mode: cup}"},
		"a run's metadata":      {allocated, func(g *gs) { delete(g.Labels, "map"); g.Annotations["token"] = "b" }, "removeLabels: [map], annotations: {token: b}"},
		"an allocation":         {"", write("metadata: {labels: {mine: a}}, status: {state: Allocated}"), take + ", labels: {mine: a}"},
		"an allocation again":   {allocated, write("metadata: {annotations: {agones.dev/last-allocated: now}}"), "was: {state: Allocated, allocation: first}, to: {state: Allocated, allocation: new}"},
		"dropping its time":     {allocated, func(g *gs) { delete(g.Annotations, v1alpha1.AnnotationLastAllocated) }, ""},
		"a release":             {allocated, write("status: {state: RequestReady}"), "was: {state: Allocated, allocation: first}, to: {state: Ready}"},
		"a reservation":         {"", write("status: {state: Reserved, reservedUntil: '1970-01-01T00:00:01Z'}"), "was: {state: Ready}, to: {state: Reserved, allocation: new}, reservedUntil: 1000000000"},
		"one for centuries":     {"", write("status: {state: Reserved, reservedUntil: '9999-01-01T00:00:00Z'}"), "was: {state: Ready}, to: {state: Reserved, allocation: new}"},
		"an ending":             {"state: Starting", write("status: {state: Error}"), "was: {state: Starting}, to: {state: Unhealthy}"},
		"one under opsState":    {"directives: {opsState: Allocated}", write("status: {state: Shutdown}"), "was: {state: Allocated}, to: {state: Shutdown}"},
		"a counter":             {"", write("status: {counters: {rooms: {count: 1, capacity: 4}}}"), "was: {counters: {rooms: {capacity: 4}}}, to: {counters: {rooms: {count: 1, capacity: 4}}}"},
		"a new, empty list":     {"", write("status: {lists: {more: {}}}"), "was: {lists: {more: {}}}, to: {lists: {more: {}}}"},
		"players":               {"", write("status: {players: {count: 1, capacity: 2, ids: [ann]}}"), "was: {lists: {agones.dev/players: {}}}, to: {lists: {agones.dev/players: {capacity: 2, values: [ann]}}}"},
		"an older client":       {"", write("status: {players: null, lists: {guests: {capacity: 2, values: null}}}"), ""},
		"a count without ids":   {"", write("status: {players: {count: 1}}"), "!status.players.count"},
		"back to the start":     {"", write("status: {state: Creating}"), "!status.state"},
		"no counters":           {"", write("status: {counters: null}"), "!status.counters[rooms]"},
		"no template's label":   {"", func(g *gs) { delete(g.Labels, "mode") }, "!metadata.labels[mode]"},
		"another Fleet":         {"", write("metadata: {labels: {agones.dev/fleet: other}}"), "!metadata.labels[agones.dev/fleet]"},
		"an invalid label":      {"", write("metadata: {labels: {mine: a b}}, status: {state: Allocated}"), "!metadata.labels"},
		"an invalid annotation": {"", write("metadata: {annotations: {a b: c}}, status: {state: Allocated}"), "!metadata.annotations"},
	} {
		source := sourceOf(t, c.record)
		was := shownOf(t, source)
		now := was.DeepCopy()
		c.edit(now)
		req, errs := Edit(was, now, source)
		if req.GetTo().GetAllocation() != "" {
			req.To.Allocation = "new"
		}
		var want *agentpb.EditRequest
		at, refused := strings.CutPrefix(c.want, "!")
		if !refused && c.want != "" {
			want = over(t, &agentpb.EditRequest{Was: &agentpb.Values{}, To: &agentpb.Values{}}, c.want)
		}
		if !proto.Equal(req, want) || refused != (len(errs) > 0) || refused && errs[0].Field != at {
			t.Errorf("%s: got %v, %v; want %s", name, req, errs, c.want)
		}
	}
}

func TestAnEditNamesWhatItsUserSaw(t *testing.T) {
	was := shownOf(t, sourceOf(t, ""))
	ask := func(version, label, record string) *agentpb.EditRequest {
		was.ResourceVersion = version
		req, _ := Edit(was, over(t, was.DeepCopy(), "metadata: {labels: {by: "+label+"}}, status: {state: Allocated}"), sourceOf(t, record))
		return req
	}
	id := ask("1", "a", "").GetTo().GetAllocation()
	if late := ask("1", "a", allocated); late.GetTo().GetAllocation() != id || late.GetWas().GetState() != "Ready" {
		t.Errorf("after an allocation, the same write asks %v", late)
	}
	if ask("1", "b", "").GetTo().GetAllocation() == id || ask("2", "a", "").GetTo().GetAllocation() == id {
		t.Error("another write passes for a repeat")
	}
}

func TestOverflow(t *testing.T) {
	marks := &agonesv1.Metadata{Labels: map[string]string{"old": "a"}}
	const update = "directives: {windDown: {reason: Update}}, "
	for record, due := range map[string]bool{
		"":                                       false,
		update + "windDown: {reason: Update}":    true,
		update + "windDown: {reason: NodeDrain}": true,
		"windDown: {reason: NodeDrain}":          false,
		update + "windDown: {reason: Update}, labels: {old: a}": false,
		update + "windDown: {reason: Update}, state: Reserved":  false,
	} {
		var want *agentpb.EditRequest
		if due {
			want = over(t, &agentpb.EditRequest{}, "was: {state: Allocated, allocation: first}, labels: {old: a}")
		}
		if got := Overflow(marks, over(t, sourceOf(t, allocated).Record, record)); !proto.Equal(got, want) {
			t.Errorf("%s: got %v", record, got)
		}
	}
}

func TestGone(t *testing.T) {
	for _, c := range []struct {
		inFleet  bool
		last     string
		want     agonesv1.State
		finished bool
	}{
		{true, "", agonesv1.Shutdown, true},
		{true, "Unhealthy", agonesv1.Unhealthy, true},
		{false, "", agonesv1.Unhealthy, false},
		{false, "Ready", agonesv1.Shutdown, true},
		{false, "Unhealthy", agonesv1.Unhealthy, false},
	} {
		gs := shownOf(t, sourceOf(t, ""))
		if !c.inFleet {
			gs.OwnerReferences = nil
		}
		var last *v1alpha1.GameServer
		if c.last != "" {
			last = over(t, &v1alpha1.GameServer{}, "status: {state: "+c.last+"}")
		}
		if got := Gone(gs, last); got.Status.State != c.want || Finished(got) != c.finished || Finished(gs) {
			t.Errorf("%+v: got %s", c, got.Status.State)
		}
	}
}

func TestDevelopment(t *testing.T) {
	for status, want := range map[string]string{
		"state: Creating":  "state: Ready",
		"state: Allocated": "state: Allocated",
		"state: Reserved":  "state: Reserved",
		"state: Reserved, reservedUntil: '1970-01-01T00:00:10Z'": "state: Ready",
		"state: Reserved, reservedUntil: '1970-01-01T00:00:11Z'": "state: Reserved, reservedUntil: '1970-01-01T00:00:11Z'",
	} {
		gs := over(t, &agonesv1.GameServer{}, "metadata: {annotations: {agones.dev/dev-address: 192.0.2.7}}, spec: {ports: [{name: a, hostPort: 1}]}, status: {"+status+"}")
		same(t, Development(gs, time.Unix(10, 0)).Status,
			want+", address: 192.0.2.7, nodeName: 192.0.2.7, ports: [{name: a, port: 1}], addresses: [{type: InternalIP, address: 192.0.2.7}]")
	}
}

func TestInherited(t *testing.T) {
	const addresses = "{type: ExternalIP, address: 192.0.2.1}, {type: InternalIP, address: 10.0.0.1}"
	const placed = ", nodeName: a, address: 192.0.2.1, ports: [{port: 7000}, {port: 51}], addresses: [" + addresses + ", {type: PodIP, address: 10.0.0.9}]"
	exit := func(policy, container string, code int) string {
		return fmt.Sprintf("spec: {restartPolicy: %s}, status: {containerStatuses: [{name: %s, state: {terminated: {exitCode: %d}}}]}", policy, container, code)
	}
	node := over(t, &corev1.Node{}, "metadata: {name: a}, status: {addresses: ["+addresses+"]}")
	for _, c := range []struct{ state, pod, want string }{
		{"Starting", "", "Scheduled" + placed},
		{"RequestReady", "", "Ready" + placed},
		{"Scheduled", exit("Always", "game", 1), "Scheduled" + placed},
		{"Allocated", "", "Allocated"},
		{"Allocated", exit("Always", "logs", 1), "Allocated"},
		{"Allocated", exit("Always", "game", 0), "Unhealthy"},
		{"Allocated", exit("Never", "game", 1), "Unhealthy"},
		{"Allocated", exit("Never", "game", 0), "Shutdown"}, // the pod succeeds once its sidecar has stopped
		{"Allocated", "status: {phase: Succeeded}", "Shutdown"},
		{"Ready", "status: {phase: Failed}", "Unhealthy"},
		{"Ready", "gone", "Unhealthy"},
		{"Shutdown", "gone", "Shutdown"},
	} {
		gs := over(t, &agonesv1.GameServer{}, "spec: {container: game, ports: [{hostPort: 7000}, {portPolicy: None, containerPort: 51}]}, status: {state: "+c.state+"}")
		var pod *corev1.Pod
		if c.pod != "gone" {
			pod = over(t, over(t, &corev1.Pod{}, "status: {podIPs: [{ip: 10.0.0.9}]}"), c.pod)
		}
		same(t, Inherited(gs, pod, node).Status, "state: "+c.want)
	}
}

func TestAnEditGetsTimeToLand(t *testing.T) {
	now := time.Unix(100, 0)
	for record, want := range map[string]time.Duration{
		"state: Allocated, allocation: {id: 0EDIT, at: 99500000000}": 1500 * time.Millisecond,
		"state: Allocated, allocation: {id: 0EDIT, at: 90000000000}": 0,
		"state: Allocated, allocation: {id: OTHER, at: 99500000000}": 0,
		"state: Shutdown, reason: Killed, stateSince: 99500000000":   1500 * time.Millisecond,
		"state: Shutdown, reason: Exited, stateSince: 99500000000":   0,
	} {
		source := sourceOf(t, record)
		if got := AwaitedEdit(shownOf(t, sourceOf(t, "")), source.Record, now); got != want {
			t.Errorf("%s: the wait is %s, want %s", record, got, want)
		}
		if got := AwaitedEdit(shownOf(t, source), source.Record, now); got != 0 {
			t.Errorf("%s: the wait is %s after the edit has landed", record, got)
		}
	}
}
