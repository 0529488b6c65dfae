package kubecache

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"berth.dev/berth/api/v1alpha1"
)

// pod reads a UID of one letter and a resource version, as in "a10". All have one name.
func pod(text string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "games", Name: "arena-0", UID: types.UID(text[:1]), ResourceVersion: text[1:], Labels: map[string]string{v1alpha1.LabelSet: "arena"},
	}}
}

func TestWritesAndEventsInAnyOrder(t *testing.T) {
	// "later" is a look, after patience has run out, at an informer that holds the given pod or none.
	for name, test := range map[string]struct {
		script, want string
		notices      int
	}{
		"a reply shows at once":             {"wrote:a1", "a1", 1},
		"its echo is no news":               {"wrote:a1 saw:a1 saw:a1", "a1", 1},
		"the informer lags":                 {"wrote:a10 saw:a9", "a10", 1},
		"the reply lags":                    {"saw:a10 wrote:a9", "a10", 1},
		"an event after our deletion":       {"saw:a1 deleted:a1 saw:a2", "", 2},
		"a reply after the deletion":        {"saw:a1 gone:a3 wrote:a2", "", 2},
		"a tombstone":                       {"saw:a1 tombstone:a1", "", 2},
		"the predecessor's last events":     {"saw:a1 wrote:b4 saw:a2 gone:a3", "b4", 4},
		"a successor within a watch's gap":  {"saw:a1 saw:b4 wrote:a2", "b4", 3},
		"a creation that is never seen":     {"wrote:a1 wrote:a2 soon:", "a2", 2},
		"is dropped in the end":             {"wrote:a1 wrote:a2 later:", "", 3},
		"a creation that is seen stays":     {"wrote:a1 wrote:a2 saw:a1 later:a1", "a2", 2},
		"an object that only lost a label":  {"saw:a1 gone:a2 saw:a3", "a3", 3},
		"and gets it back before we hear":   {"saw:a1 wrote:a3 gone:a2", "a3", 3},
		"does not return before it is time": {"saw:a1 deleted:a1 soon:a1", "", 2},
	} {
		t.Run(name, func(t *testing.T) {
			s, notices := NewStore[*corev1.Pod](), 0
			s.OnChange(func(p *corev1.Pod) { s.Get(Key(p)); notices++ }) // a listener may read the Store
			for word := range strings.FieldsSeq(test.script) {
				verb, text, _ := strings.Cut(word, ":")
				var p *corev1.Pod
				var held []any
				if text != "" {
					p = pod(text)
					held = append(held, p)
				}
				map[string]func(){
					"wrote": func() { s.Wrote(p) }, "deleted": func() { s.Deleted(p) },
					"saw": func() { s.OnUpdate(nil, p) }, "gone": func() { s.OnDelete(p) },
					"tombstone": func() { s.OnDelete(cache.DeletedFinalStateUnknown{Obj: p}) },
					"soon":      func() { s.Expire(time.Now(), held) },
					"later":     func() { s.Expire(time.Now().Add(2*patience), held) },
				}[verb]()
			}
			got := ""
			if p := s.Get(Key(pod("a1"))); p != nil {
				got = string(p.UID) + p.ResourceVersion
			}
			if got != test.want || notices != test.notices || !slices.Equal(s.List(), s.OfSet(SetKey(pod("a1")))) {
				t.Errorf("got %q after %d notices, want %q after %d; the set has %v", got, notices, test.want, test.notices, s.bySet)
			}
			s.OnDelete(pod("a99"))
			s.OnDelete(pod("b99"))
			if s.Expire(time.Now().Add(2*patience), nil); len(s.objects)+len(s.bySet)+len(s.gone)+len(s.unconfirmed) > 0 {
				t.Errorf("an empty Store still remembers %v, %v and %v", s.bySet, s.gone, s.unconfirmed)
			}
		})
	}
}

func TestAnObjectMovesWithItsLabel(t *testing.T) {
	s, before, after := NewStore[*corev1.Pod](), pod("a1"), pod("a2")
	after.Labels[v1alpha1.LabelSet] = "lobby"
	s.OnAdd(before, false)
	s.OnUpdate(before, after)
	if len(s.OfSet(SetKey(before))) != 0 || len(s.OfSet(SetKey(after))) != 1 {
		t.Errorf("the sets are %v", s.bySet)
	}
}
