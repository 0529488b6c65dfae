package core

import (
	"testing"
	"testing/synctest"
	"time"

	"berth.dev/berth/api/v1alpha1"
)

func TestADeadlineEndsOnlyTheMatchesOfItsOwnDrain(t *testing.T) {
	for name, test := range map[string]struct {
		// earlier happens before the match, to a node whose deadline is in a minute.
		earlier func(w *world, cordon func(bool))
		ends    bool
	}{
		"set before the cordon":                 {func(*world, func(bool)) {}, true},
		"passed a moment before":                {func(w *world, _ func(bool)) { time.Sleep(70 * time.Second); w.tick() }, true},
		"passed long before":                    {func(w *world, _ func(bool)) { time.Sleep(time.Hour); w.tick() }, false},
		"left from a drain that was called off": {func(_ *world, cordon func(bool)) { cordon(true); cordon(false) }, false},
		"left from the last cordon":             {func(_ *world, cordon func(bool)) { cordon(true); time.Sleep(61 * time.Second); cordon(false) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, 1)
				deadline := time.Now().Add(time.Minute).Format(time.RFC3339)
				cordon := func(closed bool) {
					node := w.node.Object.DeepCopy()
					node.Spec.Unschedulable, node.Annotations = closed, map[string]string{v1alpha1.AnnotationDrainDeadline: deadline}
					w.SetNode(node)
				}
				cordon(false)
				test.earlier(w, cordon)
				w.start("a")
				w.wantTake("1", "a", false, "a")
				cordon(true)
				w.restart()
				if w.server("a").InUse() && !w.survives("a", 90) {
					t.Fatal("the match ended by a Node from the journal, whose drain may have been called off")
				}
				cordon(true)
				if lives := w.survives("a", 1); lives == test.ends {
					t.Errorf("the server is %v", w.server("a"))
				}
			})
		})
	}
}
