package demand

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

var manifests = map[string]string{
	"duel": `{spec: {replicas: 2, gameServerTemplate: {metadata: {labels: {mode: duel, size: small}}}}, status: {updateRevision: r1}}`,
	"lobby": `{spec: {sdk: Agones, autoscaling: {maxReplicas: 3}, counters: {seats: {capacity: 10}, vast: {capacity: 9223372036854775807}},
		lists: {players: {capacity: 5, values: [bot]}}, gameServerTemplate: {metadata: {labels: {size: small}}}}, status: {startupSeconds: 9}}`,
	"broken": `{spec: {autoscaling: {maxReplicas: 9}}, status: {conditions: [{type: ReplicaFailure, status: "True", reason: ErrImagePull}]}}`,
}

type world struct {
	sets      map[string]*v1alpha1.GameServerSet
	templates map[string]Template
	inUse     map[string]int
}

func newWorld(t *testing.T) world {
	w := world{sets: map[string]*v1alpha1.GameServerSet{}, templates: map[string]Template{}}
	for name, text := range manifests {
		set := &v1alpha1.GameServerSet{}
		if err := yaml.UnmarshalStrict([]byte(text), set); err != nil {
			t.Fatal(err)
		}
		set.Name, w.sets[name] = name, set
		w.templates[name] = TemplateOf(set)
	}
	return w
}

func (w world) supply(set string) Supply { return Supply{w.sets[set], w.inUse[set]} }

// request reads selectors with | between them, in which @name is a set.
func request(t *testing.T, selectors, actions string) Request {
	req := Request{Actions: &agentpb.AllocateRequest{}}
	for name := range strings.SplitSeq("duel lobby broken absent", " ") {
		selectors = strings.ReplaceAll(selectors, "@"+name, fmt.Sprintf("labels {key: %q value: %q}", v1alpha1.LabelAgonesFleet, name))
	}
	for text := range strings.SplitSeq(selectors, "|") {
		sel := &agentpb.Selector{}
		if err := prototext.Unmarshal([]byte(text), sel); err != nil {
			t.Fatal(err)
		}
		req.Selectors = append(req.Selectors, sel)
	}
	if err := prototext.Unmarshal([]byte(actions), req.Actions); err != nil {
		t.Fatal(err)
	}
	return req
}

func seats(n int) (selectors, actions string) {
	return fmt.Sprintf(`@lobby allocated: true counters {key: "seats" value {min_available: %d}} | @lobby`, n), fmt.Sprintf(`counters {key: "seats" value {add: %d}}`, n)
}

func TestNeeds(t *testing.T) {
	one, addOne := seats(1)
	three, addThree := seats(3)
	for _, c := range []struct {
		name, selectors, actions string
		callers                  int
		inUse                    map[string]int
		want                     string
	}{
		{"a server each", "@lobby", "", 2, nil, "map[lobby:{2 2}]"},
		{"by a label of the template", `labels {key: "mode" value: "duel"}`, "", 1, nil, "map[duel:{1 1}]"},
		{"single seats", one, addOne, 25, nil, "map[lobby:{25 2.5}]"},
		{"parties leave a seat empty", three, addThree, 6, nil, "map[lobby:{6 2}]"},
		{"a list with a first value", `@lobby allocated: true lists {key: "players" value {min_available: 1}} | @lobby`, `lists {key: "players" value {add: "ann"}}`, 6, nil, "map[lobby:{6 1.5}]"},
		{"a capacity that the caller sets", one, `counters {key: "seats" value {add: 1 capacity: 2}}`, 4, nil, "map[lobby:{4 2}]"},
		{"no overflow", `@lobby allocated: true counters {key: "vast" value {min_available: 1}} | @lobby`, `counters {key: "vast" value {add: 4611686018427387904}}`, 2, nil, "map[lobby:{2 1}]"},
		{"friends share a server with nobody else", `allocated: true labels {key: "party" value: "x"} | @lobby`, `labels {key: "party" value: "x"}`, 5, nil, "map[lobby:{5 1}]"},
		{"a way back to one's own match is no room for others", `allocated: true lists {key: "players" value {contains: "ann"}} | ` + one, addOne, 1, nil, "map[lobby:{1 0.1}]"},
		{"only joining", `@lobby allocated: true`, "", 4, nil, "map[lobby:{4 0}]"},
		{"a party larger than a server", `@lobby counters {key: "seats" value {min_available: 11}}`, "", 4, nil, "map[lobby:{4 0}]"},
		{"a label that no template has", `@lobby labels {key: "map" value: "x"}`, "", 4, nil, "map[]"},
		{"an old revision", `@duel labels {key: "berth.dev/revision" value: "r0"}`, "", 1, nil, "map[]"},
		{"a label that the game may set", `@lobby labels {key: "agones.dev/sdk-free" value: "true"}`, "", 1, nil, "map[lobby:{1 1}]"},
		{"not without an SDK", `@duel labels {key: "agones.dev/sdk-free" value: "true"}`, "", 1, nil, "map[]"},
		{"the order of the selectors", "@lobby | @duel", "", 2, nil, "map[lobby:{2 2}]"},
		{"spilling over", "@lobby | @duel", "", 3, map[string]int{"lobby": 2}, "map[duel:{2 2} lobby:{1 1}]"},
		{"past every limit", "@lobby | @duel", "", 9, nil, "map[duel:{2 2} lobby:{7 7}]"},
		{"a set in trouble comes last", "@broken | @lobby", "", 4, nil, "map[broken:{1 1} lobby:{3 3}]"},
	} {
		w, needs := newWorld(t), Needs{}
		w.inUse = c.inUse
		needs.Add(c.callers, Offers(w.templates, request(t, c.selectors, c.actions)), w.supply)
		if got := fmt.Sprint(needs); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestExplain(t *testing.T) {
	for _, c := range []struct {
		selectors string
		reason    reasons.Reason
		says      string
		retry     time.Duration
	}{
		{"@lobby", reasons.Starting, "games/lobby", 5 * time.Second},
		{"@broken", reasons.Starting, "ErrImagePull", time.Second},
		{"@duel", reasons.AtMaximum, "spec.replicas allows it no more than 2", 0},
		{"@duel | @lobby", reasons.Starting, "games/lobby", 5 * time.Second},
		{"@absent", reasons.NoSuchSet, `no set "absent"`, 0},
		{"@absent | @lobby allocated: true", reasons.NoSetFits, "no set there starts one", 0},
		{`labels {key: "mode" value: "dual"}`, reasons.NoSetFits, "games", 0},
	} {
		w, req := newWorld(t), request(t, c.selectors, "")
		w.inUse = map[string]int{"duel": 2}
		if got := Explain("games", req.Selectors, Offers(w.templates, req), w.supply); got.Reason != c.reason || !strings.Contains(got.Message, c.says) || got.RetryAfter != c.retry {
			t.Errorf("%s: got %+v", c.selectors, got)
		}
	}
}
