package autoscale

import (
	"math"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"berth.dev/berth/api/v1alpha1"
)

func specOf(t *testing.T, text string) *v1alpha1.GameServerSetSpec {
	t.Helper()
	spec := &v1alpha1.GameServerSetSpec{}
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestWant(t *testing.T) {
	auto := func(fields string) string {
		return `replicas: 77, counters: {rooms: {capacity: 10}, none: {capacity: 0}, vast: {capacity: 9223372036854775807}},
			lists: {players: {capacity: 5, values: [bot]}}, autoscaling: {maxReplicas: 50, ` + fields + "}"
	}
	for _, c := range []struct {
		spec   string
		demand Demand
		want   int
	}{
		{"", Demand{}, 1},
		{"replicas: 4", Demand{InUse: 9}, 4},
		{auto("bufferSize: 3"), Demand{InUse: 4}, 7},
		{auto("bufferSize: 3"), Demand{InUse: 4, Maintaining: 2}, 9},
		{auto("bufferSize: 1"), Demand{InUse: 1, Reserved: 1}, 1},
		{auto("bufferSize: 2"), Demand{InUse: 7, Reserved: 3}, 7},
		{auto("bufferSize: 3, minReplicas: 5"), Demand{}, 5},
		{auto("bufferSize: 3"), Demand{InUse: 60}, 50},
		{auto("bufferSize: 20%"), Demand{InUse: 8}, 10},
		{auto("bufferSize: 20%"), Demand{InUse: 9}, 12},
		{auto("bufferSize: 20%"), Demand{}, 1},
		{auto("bufferSize: 25, counter: rooms"), Demand{}, 3},
		{auto("bufferSize: 25, counter: rooms"), Demand{InUse: 1, Servers: 3, Count: 5, Capacity: 30}, 3},
		{auto("bufferSize: 25, counter: rooms"), Demand{InUse: 1, Servers: 3, Count: 6, Capacity: 30}, 4},
		{auto("bufferSize: 5, counter: rooms"), Demand{InUse: 1, Servers: 9, Count: 6, Capacity: 90}, 2},
		{auto("bufferSize: 5, counter: rooms"), Demand{InUse: 6, Servers: 9, Count: 6, Capacity: 90}, 6},
		{auto("bufferSize: 50%, counter: rooms"), Demand{InUse: 2, Servers: 2, Count: 20, Capacity: 20}, 4},
		{auto("bufferSize: 9, list: players"), Demand{}, 3},
		{auto("bufferSize: 9, counter: none"), Demand{Servers: 2}, 2},
		{auto("bufferSize: 99%, counter: vast"), Demand{Servers: 1, Count: math.MaxInt64, Capacity: math.MaxInt64}, 2},
	} {
		if got := Want(specOf(t, c.spec), c.demand); got != c.want {
			t.Errorf("%s with %+v: got %d, want %d", c.spec, c.demand, got, c.want)
		}
	}
}

func TestWindowDelaysOnlyFalls(t *testing.T) {
	a := specOf(t, "autoscaling: {bufferSize: 1, maxReplicas: 50}").Autoscaling
	var w Window
	for _, c := range []struct{ at, max, want, target, again int }{
		{0, 50, 10, 10, 0},
		{100, 50, 6, 10, 30}, // the delay runs from the fall, however long ago the last look was
		{110, 50, 3, 10, 20},
		{130, 50, 3, 6, 10},
		{140, 50, 3, 3, 0},
		{141, 50, 20, 20, 0},
		{142, 50, 1, 20, 30},
		{150, 50, 20, 20, 0},
		{160, 8, 1, 8, 30},
		{999, 8, 1, 1, 0},
	} {
		a.MaxReplicas = int32(c.max)
		target, again := w.Apply(a, c.want, time.Unix(int64(c.at), 0))
		if target != c.target || again != time.Duration(c.again)*time.Second {
			t.Errorf("%+v: got %d, %v", c, target, again)
		}
	}
	a.ScaleDownDelaySeconds = new(int32(0))
	if target, again := w.Apply(a, 0, time.Unix(999, 0)); target != 0 || again != 0 {
		t.Errorf("with no delay: got %d, %v", target, again)
	}
}
