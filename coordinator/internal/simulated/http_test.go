package main

import (
	"fmt"
	"net/http/httptest"
	"testing"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/client"
	"berth.dev/berth/api/v1alpha1"
)

func TestTakesTheControllersWrites(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server := httptest.NewServer(newAPI())
	defer server.Close()
	berth, err := client.New(&rest.Config{Host: server.URL, QPS: -1})
	must(err)
	ctx, sets := t.Context(), berth.Sets("games")
	merge := func(patch string, subresources ...string) error {
		_, err := sets.Patch(ctx, "arena", types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
		return err
	}

	set, err := sets.Create(ctx, &v1alpha1.GameServerSet{ObjectMeta: metav1.ObjectMeta{Name: "arena"}}, metav1.CreateOptions{})
	must(err)
	set.Finalizers = []string{"example.com/other"}
	_, err = sets.Update(ctx, set, metav1.UpdateOptions{})
	must(err)
	if err := merge(fmt.Sprintf(`{"metadata": {"resourceVersion": %q}}`, set.ResourceVersion)); !apierrors.IsConflict(err) {
		t.Errorf("a patch of an old version gave %v", err)
	}
	must(merge(`{"metadata": {"finalizers": ["` + v1alpha1.FinalizerDrain + `"]}}`))
	var writers errgroup.Group
	for range 20 {
		writers.Go(func() error { return merge(`{"status": {"targetReplicas": 7}}`, "status") })
		writers.Go(func() error { return merge(`{"status": {"replicas": 3}}`, "status") })
	}
	must(writers.Wait())
	set, err = sets.Get(ctx, "arena", metav1.GetOptions{})
	must(err)
	if got, want := fmt.Sprint(set.Finalizers, set.Status.TargetReplicas, set.Status.Replicas), "[berth.dev/drain] 7 3"; got != want {
		t.Errorf("the set has %s, want %s", got, want)
	}

	pending := &v1alpha1.GameServer{ObjectMeta: metav1.ObjectMeta{Name: "arena-0"}, Status: v1alpha1.GameServerStatus{State: v1alpha1.Pending}}
	gs, err := berth.Servers("games").Create(ctx, pending, metav1.CreateOptions{})
	must(err)
	if gs.UID == "" || gs.Status.State != v1alpha1.Pending {
		t.Errorf("the new server is %+v", gs)
	}
}
