package review

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agones/autoscaling"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

func arena() *v1alpha1.GameServerSet {
	return &v1alpha1.GameServerSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "games", Name: "arena", Labels: map[string]string{"a": "b"},
			Annotations: map[string]string{"c": "d", corev1.LastAppliedConfigAnnotation: "{}"},
		},
		Status: v1alpha1.GameServerSetStatus{
			Replicas: 10, ReadyReplicas: 4, ReservedReplicas: 2, AllocatedReplicas: 3,
			Counters: map[string]v1alpha1.Aggregate{"rooms": {Count: 1, Capacity: 2, AllocatedCount: 3, AllocatedCapacity: 4}},
			Lists:    map[string]v1alpha1.Aggregate{"players": {Count: 5}},
		},
	}
}

func TestTheRequestHasAFleetsFieldNames(t *testing.T) {
	set := arena()
	got, err := json.Marshal(autoscaling.FleetAutoscaleReview{Request: new(Request(set))})
	const want = `{"request":{"uid":"","name":"arena","namespace":"games","status":{"replicas":10,"readyReplicas":4,"reservedReplicas":2,"allocatedReplicas":3,` +
		`"counters":{"rooms":{"count":1,"capacity":2,"allocatedCount":3,"allocatedCapacity":4}},` +
		`"lists":{"players":{"count":5,"capacity":0,"allocatedCount":0,"allocatedCapacity":0}}},"labels":{"a":"b"},"annotations":{"c":"d"}},"response":null}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	if len(set.Annotations) != 2 {
		t.Error("the set was changed")
	}
}

func TestExtraServersAreLeftOut(t *testing.T) {
	for _, c := range []struct{ extra, replicas, ready int32 }{{1, 9, 4}, {3, 7, 2}, {8, 5, 0}} {
		set := arena()
		set.Status.ExtraReplicas = c.extra
		if got := Request(set).Status; got.Replicas != c.replicas || got.ReadyReplicas != c.ready {
			t.Errorf("got %+v, want %+v", got, c)
		}
	}
}

func TestUrgent(t *testing.T) {
	type set = v1alpha1.GameServerSet
	for name, c := range map[string]struct {
		change func(*set)
		want   bool
	}{
		"nothing":          {func(*set) {}, false},
		"a new server":     {func(s *set) { s.Status.Replicas++; s.Status.ReadyReplicas++ }, false},
		"its first values": {func(s *set) { s.Status.Lists["players"] = v1alpha1.Aggregate{Count: 6, Capacity: 8} }, false},
		"an allocation":    {func(s *set) { s.Status.AllocatedReplicas++ }, true},
		"a reservation":    {func(s *set) { s.Status.ReservedReplicas-- }, true},
		"a player":         {func(s *set) { s.Status.Lists["players"] = v1alpha1.Aggregate{AllocatedCount: 1} }, true},
		"a room":           {func(s *set) { s.Status.Counters["rooms"] = v1alpha1.Aggregate{} }, true},
		"a label":          {func(s *set) { s.Labels["a"] = "z" }, true},
		"an annotation":    {func(s *set) { s.Annotations["e"] = "f" }, true},
	} {
		s := arena()
		sent := Request(s)
		c.change(s)
		if got := Urgent(&sent, new(Request(s))); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestJudge(t *testing.T) {
	for body, want := range map[string]Answer{
		`{"response":{"uid":"u","scale":true,"replicas":7}}`:                  {Known: true, Scale: true, Replicas: 7},
		`{"response":{"uid":"u","scale":true,"replicas":0}}`:                  {Known: true, Scale: true},
		`{"request":3,"new":1,"response":{"scale":true,"replicas":10000}}`:    {Known: true, Scale: true, Replicas: 10000},
		`{"response":{"uid":"u","scale":false,"replicas":7}}`:                 {Known: true},
		`{"request":{"uid":"u"},"response":{"uid":"u","replicas":-1}}` + "\n": {Known: true},
	} {
		if got := Judge("u", 200, []byte(body)); got != want {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
	const good = `{"response":{"uid":"u","scale":true,"replicas":7}}`
	for body, want := range map[string]string{
		``:                    "is not JSON",
		`secret`:              "is not JSON",
		good + "secret":       "is not JSON",
		`["secret"]`:          "is not of the form",
		`null`:                "has no response",
		`{"response":null}`:   "has no response",
		`{"secret":"secret"}`: "has no response",
		`{"response":{"uid":"secret","scale":true,"replicas":7}}`: "another uid",
		`{"response":{"scale":true,"replica":7}}`:                 "has no replicas",
		`{"response":{"scale":true,"replicas":-1}}`:               "negative",
		`{"response":{"scale":true,"replicas":10001}}`:            "more replicas than the 10000",
		`{"response":{"scale":true,"replicas":4294967297}}`:       "32-bit integer",
		`{"response":{"scale":true,"replicas":1.5}}`:              "32-bit integer",
		`{"response":{"scale":"secret","replicas":1}}`:            "boolean",
		good + strings.Repeat(" ", MaxReplyBytes):                 "longer than 1 MiB",
	} {
		got := Judge("u", 200, []byte(body))
		if m := got.Problem.Message; got.Known || got.Scale || got.Problem.Reason != reasons.WebhookReplyInvalid || !strings.Contains(m, want) || strings.Contains(m, "secret") {
			t.Errorf("%.80s: got %+v, want %q", body, got, want)
		}
	}
	for _, code := range []int{201, 302, 500} {
		if got := Judge("u", code, []byte(good)); got.Known || got.Problem.Reason != reasons.WebhookFailed {
			t.Errorf("status %d: got %+v", code, got)
		}
	}
}
