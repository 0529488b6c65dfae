package core

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

const listedAddress = "10.0.0.1"

func (w *world) annotateAddress(address string) {
	w.SetNode(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationAddress: address}},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: listedAddress}}},
	})
}

// startInSet makes a Ready server whose pod has the address of its lease in its environment.
func (w *world) startInSet(token string) {
	s := w.leaseRun(token).GetServer()
	s.Spec.Set = "arena"
	w.truth[token] = runningPod(s, time.Now().Add(-time.Minute))
	w.truth[token].Spec.Containers[0].Env = []corev1.EnvVar{{Name: v1alpha1.EnvAddress, Value: s.GetAddress()}}
	w.SetPod(w.truth[token])
	w.AskKubelet(w.t.Context())
}

func TestAnOldAddressIsTheLastChoiceWhileTheNodeHasIt(t *testing.T) {
	w := newWorld(t, 4)
	w.startInSet("a")
	w.annotateAddress("typo.example.com")
	w.startInSet("b")
	w.annotateAddress("games.example.com")
	w.startInSet("c")

	w.wantTake("1", "", false, "c")
	w.wantTake("2", "", false, "a")
	w.wantTake("3", "", false, "")
	if a, b := w.server("a"), w.server("b"); a.GetAddress() != listedAddress || a.GetWithheld() != "" || b.WithheldFor() != reasons.Migrated {
		t.Errorf("got %v and %v", a, b)
	}
}

func TestAnAdoptedMatchKeepsItsAddress(t *testing.T) {
	w := newWorld(t, 4)
	w.annotateAddress("old.example.com")
	w.startInSet("a")
	w.wantTake("1", "", false, "a")
	w.loseJournal()
	w.connect()
	if got := w.server("a"); got.GetAddress() != "old.example.com" || !got.InUse() {
		t.Errorf("got %v", got)
	}
}
