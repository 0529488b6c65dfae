package takeback

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

func newStore() (*Store, *fake.Clientset) {
	client := fake.NewClientset()
	return &Store{Client: client.CoreV1().ConfigMaps("berth"), Log: slog.New(slog.DiscardHandler)}, client
}

// offers makes a round that is done with some attempts, and requires those that it is offered.
func offers(t *testing.T, s *Store, done func(attempt string) bool, want ...string) {
	t.Helper()
	var mu sync.Mutex
	var got []string
	err := s.round(t.Context(), func(_ context.Context, e Entry) bool {
		mu.Lock()
		defer mu.Unlock()
		got = append(got, e.Attempt)
		return done(e.Attempt)
	})
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v, want %q", got, err, want)
	}
}

func all(string) bool { return true }

func TestAnEntryStaysUntilItIsDone(t *testing.T) {
	s, _ := newStore()
	offers(t, s, all)
	for range 2 {
		s.Save(t.Context(), []Entry{{Attempt: "a"}, {Attempt: "b"}})
	}
	offers(t, s, func(attempt string) bool {
		s.Save(t.Context(), []Entry{{Attempt: "meanwhile"}})
		return attempt == "a"
	}, "a", "b")
	offers(t, s, all, "b", "meanwhile")
	offers(t, s, all)
}

func TestOnlyWhatIsWrittenCountsAsSaved(t *testing.T) {
	s, client := newStore()
	large := make([]byte, maxBytes/2)
	if got := s.Save(t.Context(), []Entry{{Attempt: "a", Try: large}, {Attempt: "b", Try: large}, {Attempt: "c"}}); !slices.Equal(got, []bool{true, false, true}) {
		t.Errorf("with room for one large entry: got %v", got)
	}
	failures := []error{errors.New("down"), apierrors.NewConflict(corev1.Resource("configmaps"), ConfigMapName, nil)}
	client.PrependReactor("update", "configmaps", func(clienttesting.Action) (handled bool, _ runtime.Object, err error) {
		if len(failures) > 0 {
			err, failures = failures[0], failures[1:]
		}
		return err != nil, nil, err
	})
	if s.Save(t.Context(), []Entry{{Attempt: "d"}})[0] || !s.Save(t.Context(), []Entry{{Attempt: "e"}})[0] {
		t.Error("a failed write must not count, and a conflict must be retried")
	}
	offers(t, s, all, "a", "c", "e")
}

func TestAnEntryThatCannotBeReadIsDropped(t *testing.T) {
	s, _ := newStore()
	_ = s.change(t.Context(), func(data map[string]string) bool {
		maps.Copy(data, map[string]string{"damaged": "{", "later": `{"attempt":"a","unknown":1}`})
		return true
	})
	offers(t, s, all, "a")
	_ = s.change(t.Context(), func(data map[string]string) bool {
		if len(data) > 0 {
			t.Errorf("got %v", data)
		}
		return false
	})
}

func TestTheChartAllowsTheConfigMap(t *testing.T) {
	chart, err := os.ReadFile("../../../charts/berth/templates/rbac.yaml")
	if !regexp.MustCompile(`\[configmaps\], resourceNames: \[` + ConfigMapName + `\], verbs: \[get, update\]`).Match(chart) {
		t.Error("the coordinator's Role lacks the rule: ", err)
	}
}
