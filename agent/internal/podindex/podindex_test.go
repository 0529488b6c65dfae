package podindex

import (
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

var spec = &agentpb.RunSpec{
	Run: "a", Namespace: "games", Name: "arena-0", Requests: map[string]int64{"pods": 1000},
	Ports: []*agentpb.Port{{Udp: true, Count: 1, HostPort: 7000}},
}

func gamePod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "games", Name: "arena-0", UID: "own",
			Labels: map[string]string{v1alpha1.LabelRun: "a"}, Annotations: map[string]string{v1alpha1.AnnotationRunSpec: protojson.Format(spec)},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{HostPort: 7000, Protocol: corev1.ProtocolUDP}}}}},
	}
}

func TestWhichRunAPodBelongsTo(t *testing.T) {
	type records = map[string]*agentpb.Server
	leased, running := records{"a": {Spec: spec}}, records{"a": {Spec: spec, Pod: &agentpb.Pod{Uid: "own"}}}
	for name, test := range map[string]struct {
		records records
		change  func(*corev1.Pod)
		want    string
	}{
		"as made":                        {leased, func(*corev1.Pod) {}, "a"},
		"without a record":               {nil, func(*corev1.Pod) {}, "a"},
		"without its label":              {leased, func(p *corev1.Pod) { p.Labels = nil }, "a"},
		"with another label":             {nil, func(p *corev1.Pod) { p.Labels[v1alpha1.LabelRun] = "b" }, "a"},
		"without its annotation":         {leased, func(p *corev1.Pod) { p.Annotations = nil }, "a"},
		"without either, but known":      {running, func(p *corev1.Pod) { p.Labels, p.Annotations = nil, nil }, "a"},
		"a stranger with its name":       {leased, func(p *corev1.Pod) { p.Labels, p.Annotations = nil, nil }, ""},
		"a copy under another name":      {leased, func(p *corev1.Pod) { p.Name = "debug" }, ""},
		"made again under its name":      {running, func(p *corev1.Pod) { p.UID = "second" }, ""},
		"naming ports that it never had": {nil, func(p *corev1.Pod) { p.Spec.Containers = nil }, ""},
	} {
		x, pod := New(ports.New(0)), gamePod()
		test.change(pod)
		if got := x.Set(pod, maps.All(test.records)); got != test.want || (x.Games["a"] == pod) != (got != "") {
			t.Errorf("%s: got run %q, want %q", name, got, test.want)
		}
	}
}

func TestAPodIsCountedOnceUntilItIsDropped(t *testing.T) {
	x, records := New(ports.New(0)), maps.All(map[string]*agentpb.Server{"a": {Spec: spec}})
	before := x.Requested(records)["pods"]
	x.Set(gamePod(), records)
	if after := x.Requested(records)["pods"]; before != 1000 || after != 1000 {
		t.Errorf("the lease requests %d, and with its pod %d", before, after)
	}
	if got := x.Unmapped([]int{7000, 7001}); !slices.Equal(got, []int{7001}) {
		t.Errorf("the ports without a pod are %v", got)
	}
	other := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "other"}}
	if stale, missed := x.Diff([]*corev1.Pod{other}); !slices.Equal(stale, []types.UID{"own"}) || !slices.Equal(missed, []*corev1.Pod{other}) {
		t.Errorf("stale %v, missed %v", stale, missed)
	}
	if token, freed := x.Drop("own", time.Unix(1000, 0)); token != "a" || len(freed) != 1 || len(x.Games) > 0 {
		t.Errorf("dropped run %q, and freed %v", token, freed)
	}
}
