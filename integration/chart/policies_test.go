package chart

import (
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"berth.dev/berth/api/client"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/controlplane"
)

const (
	coordinator = "system:serviceaccount:games:berth-coordinator"
	collector   = "system:serviceaccount:kube-system:generic-garbage-collector"
)

// set returns a document with the smallest set, and more fields of its spec.
func set(namespace, name, finalizers, spec string) string {
	return fmt.Sprintf(`---
{apiVersion: berth.dev/v1alpha1, kind: GameServerSet, metadata: {namespace: %q, name: %s, finalizers: [%s]},
  spec: {gameServerTemplate: {spec: {containers: [{name: game, image: game}]}}, %s}}
`, namespace, name, finalizers, spec)
}

// A user makes requests under one name, and keeps the warnings.
type user struct {
	*client.Client
	warnings string
}

func (u *user) HandleWarningHeader(_ int, _, text string) { u.warnings += text }

// outcome sums up the last request.
func (u *user) outcome(err error) string {
	warnings := u.warnings
	u.warnings = ""
	switch {
	case err != nil:
		return "refused: " + err.Error()
	case warnings != "":
		return "warned: " + warnings
	}
	return "passed"
}

func TestPolicies(t *testing.T) {
	t.Parallel() // Most of it waits for the garbage collector to learn of the CRDs.
	cp := controlplane.New(t, controlplane.Options{ControllerManager: true})
	run, ctx := runner(t, cp), t.Context()
	run("", "kubectl", "create", "-f", chart+"/files/crds")
	run("", "kubectl", "wait", "--for=condition=Established", "--timeout=90s", "crd", "--all")
	run("", "kubectl", "create", "namespace", "games")
	run(run("", "helm", "template", "b", chart, "-n", "games", "-s", "templates/policies.yaml", "-s", "templates/rbac.yaml"), "kubectl", "create", "-f", "-")
	const autoscaling = "autoscaling: {bufferSize: 1, maxReplicas: 9}"
	run(set("default", "fixed", "", "replicas: 3")+set("default", "auto", "", autoscaling)+set("games", "fixed", "", autoscaling), "kubectl", "create", "-f", "-")
	as := func(name string) *user {
		u, config := &user{}, rest.CopyConfig(cp.Config)
		config.Impersonate.UserName, config.WarningHandler = name, u
		var err error
		if u.Client, err = client.New(config); err != nil {
			t.Fatal(err)
		}
		return u
	}
	admin, dry := as(""), []string{metav1.DryRunAll}
	server := func(namespace, name, ownerKind string) *v1alpha1.GameServer {
		t.Helper()
		gs := &v1alpha1.GameServer{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1alpha1.GameServerStatus{
			State: v1alpha1.Allocated, Counters: map[string]v1alpha1.Counter{"rooms": {Capacity: 4}}, Lists: map[string]v1alpha1.List{"players": {Capacity: 4}},
		}}
		if ownerKind != "" {
			owner, err := admin.Sets(namespace).Get(ctx, "fixed", metav1.GetOptions{})
			if err != nil {
				t.Fatal(err)
			}
			gs.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, v1alpha1.GroupVersion.WithKind(ownerKind))}
		}
		gs, err := admin.Servers(namespace).Create(ctx, gs, metav1.CreateOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return gs
	}
	owned := server("default", "fixed-0", "GameServerSet")
	server("default", "alone", "")
	server("games", "fixed-0", "GameServerSet")

	type request func(*user) error
	edit := func(patch string) request {
		return func(u *user) error {
			_, err := u.Servers("default").Patch(ctx, "fixed-0", types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dry})
			return err
		}
	}
	editSet := func(name, spec string) request {
		return func(u *user) error {
			_, err := u.Sets("default").Patch(ctx, name, types.MergePatchType, []byte(`{"spec":{`+spec+`}}`), metav1.PatchOptions{DryRun: dry})
			return err
		}
	}
	scale := func(name string) request {
		return func(u *user) error {
			return u.Sets("default").GetClient().Patch(types.MergePatchType).Namespace("default").Resource("gameserversets").Name(name).SubResource("scale").
				Param("dryRun", "All").Body([]byte(`{"spec":{"replicas":0}}`)).Do(ctx).Error()
		}
	}
	remove := func(name string) request {
		return func(u *user) error { return u.Servers("default").Delete(ctx, name, metav1.DeleteOptions{DryRun: dry}) }
	}
	update := func(u *user) error {
		owned.Spec.OpsState = v1alpha1.OpsMaintaining
		_, err := u.Servers("default").Update(ctx, owned, metav1.UpdateOptions{DryRun: dry})
		return err
	}
	const count, auto = `{"status":{"counters":{"rooms":{"count":2}}}}`, `"autoscaling":{"bufferSize":1,"maxReplicas":9}`
	// Those that a policy catches come first, so that every policy is in force for the rest.
	for i, c := range []struct {
		who        string
		do         request
		want, says string
	}{
		{collector, remove("fixed-0"), "refused", "force-delete"},
		{"", edit(count), "refused", "the counters of an allocation request"},
		{"", edit(`{"status":{"lists":{"players":{"values":["a"]}}}}`), "refused", "status.lists"},
		{"", edit(`{"status":null}`), "refused", "status.counters"},
		{"", edit(`{"status":{"run":"earlier"}}`), "refused", "another pod"},
		{"", edit(`{"status":{"state":"Ready"}}`), "warned", "berth release"},
		{"", editSet("auto", `"replicas":5`), "warned", "minReplicas"},
		{"", editSet("fixed", `"replicas":5,`+auto), "warned", "minReplicas"},
		{"", scale("auto"), "warned", "minReplicas"},
		{"", editSet("fixed", `"reserveGameServerIds":[1,"9-2"]`), "refused", "low-high"},

		{collector, remove("alone"), "passed", ""},
		{coordinator, remove("fixed-0"), "passed", ""},
		{"", remove("fixed-0"), "passed", ""},
		{coordinator, edit(count), "passed", ""},
		{"", update, "passed", ""},
		{"", edit(`{"metadata":{"labels":{"a":"b"}}}`), "passed", ""},
		{"", editSet("fixed", `"replicas":5`), "passed", ""},
		{"", editSet("fixed", `"replicas":null,`+auto), "passed", ""},
		{"", editSet("auto", `"replicas":5,"autoscaling":null`), "passed", ""},
		{"", editSet("auto", `"autoscaling":{"minReplicas":2}`), "passed", ""},
		{"", scale("fixed"), "passed", ""},
		{"", editSet("fixed", `"reserveGameServerIds":[1,"7"," 9 - 10 "]`), "passed", ""},
	} {
		u, said := as(c.who), ""
		eventually(t, fmt.Sprintf("request %d has %s %s", i, c.want, c.says), func() bool {
			got := u.outcome(c.do(u))
			if got != said {
				t.Logf("request %d %s", i, got)
			}
			said = got
			return strings.HasPrefix(got, c.want) && strings.Contains(got, c.says)
		})
	}

	// The real controllers, which here share one name.
	run("", "kubectl", "delete", "namespace", "games", "--wait=false")
	run("", "kubectl", "-n", "default", "delete", "gameserversets", "fixed", "--cascade=foreground", "--wait=false")
	eventually(t, "the collector has been refused", func() bool {
		time.Sleep(time.Second) // The page is large.
		metrics, err := admin.Sets("").GetClient().Get().AbsPath("/metrics").DoRaw(ctx)
		for line := range strings.Lines(string(metrics)) {
			if strings.HasPrefix(line, "apiserver_request_total{code=\"403\",component=\"apiserver\",dry_run=\"\"") && strings.Contains(line, `resource="gameservers"`) {
				return err == nil
			}
		}
		return false
	})
	if gs, err := admin.Servers("default").Get(ctx, "fixed-0", metav1.GetOptions{}); err != nil || gs.DeletionTimestamp != nil {
		t.Fatalf("the foreground deletion took the server: %v", err)
	}
	if err := as(coordinator).Servers("default").Delete(ctx, "fixed-0", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the set has followed its last server, and the deleted namespace has lost its own", func() bool {
		_, set := admin.Sets("default").Get(ctx, "fixed", metav1.GetOptions{})
		_, server := admin.Servers("games").Get(ctx, "fixed-0", metav1.GetOptions{})
		return apierrors.IsNotFound(set) && apierrors.IsNotFound(server)
	})
	if warnings := run("", "kubectl", "get", "validatingadmissionpolicies", "-o", "jsonpath={..expressionWarnings}"); warnings != "" {
		t.Errorf("the policies do not fit the schemas: %s", warnings)
	}
}
