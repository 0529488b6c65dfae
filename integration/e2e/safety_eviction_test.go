//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

func TestSafetyAReviewFromAnyoneElseDoesNothing(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1)
	gs := e.WaitReady("arena", 1)[0]
	coordinators, err := e.Pods(e.Ctx, rig.Coordinator)
	e.Must(err)
	trust, err := relSecret(e, "berth-agent-keys").Trust()
	e.Must(err)
	client := &http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: trust}, DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return e.Cluster.Hub().Dial(ctx, "tcp", net.JoinHostPort(coordinators[0].Status.PodIP, "9443"))
		},
	}}
	body, err := json.Marshal(admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{Namespace: e.Namespace, Name: gs.Name}})
	e.Must(err)
	for _, path := range []string{"/evict", "/evict/wrong"} {
		resp, err := client.Post("https://berth-webhook"+path, "application/json", bytes.NewReader(body))
		e.Must(err)
		var review admissionv1.AdmissionReview
		e.Must(json.NewDecoder(resp.Body).Decode(&review))
		resp.Body.Close()
		if review.Response.Allowed {
			e.Fatalf("%s allowed the eviction of a server that can be allocated", path)
		}
	}
	if _, err := e.Allocator(rig.AnyReplica).GRPC(e.Ctx, e.Request("arena"), ""); err != nil {
		t.Errorf("the server was withheld: %v", err)
	}
	e.Must(relUnchanged(e, gs))
}

func TestSafetyAnEvictionThatABudgetRefusesEndsNothing(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1)
	gs := e.WaitReady("arena", 1)[0]
	pod := e.Pod(gs.Name)
	budgets := e.Kube.PolicyV1().PodDisruptionBudgets(e.Namespace)
	_, err := budgets.Create(e.Ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "own"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{}},
	}, metav1.CreateOptions{})
	e.Must(err)
	if err := relEvict(e, gs.Name); !apierrors.IsTooManyRequests(err) || !strings.Contains(err.Error(), "disruption budget") {
		e.Fatalf("the eviction gave %v", err)
	}
	relNothingFree(e, e.Allocator(rig.AnyReplica), "arena")
	e.Consistently("the pod's staying", 2*time.Second, func(context.Context) error {
		if now := e.Pod(gs.Name); now.UID != pod.UID || now.DeletionTimestamp != nil || e.Server(gs.Name).Status.State.Ended() {
			return errors.New("the server was ended")
		}
		return nil
	})
	e.Must(budgets.Delete(e.Ctx, "own", metav1.DeleteOptions{}))
	e.Must(relEvict(e, gs.Name))
	relWantEnding(e, &gs, reasons.Evicted)
}

func TestSafetyAnUnreachableWebhookLosesNoMatch(t *testing.T) {
	e := rig.Exclusive(t)
	e.CreateSet("arena", 2)
	bystander := relBystander(e)
	servers := e.WaitReady("arena", 2)
	heal, err := e.Cluster.Cut(e.Ctx, cluster.Link{From: "hub", Protocol: "tcp", Ports: []int{9443}})
	e.Must(err)
	t.Cleanup(func() { e.Must(heal(e.Ctx)) })

	// Neither pod has the label that the budget selects as its eviction begins, and one is then allocated.
	evicted := make(chan error, len(servers))
	for _, gs := range servers {
		go func() { evicted <- relEvict(e, gs.Name) }()
	}
	leave := relJoin(e, rig.ReplyAddress(e.Allocate("arena")))
	if err := relEvict(e, bystander); err != nil {
		t.Errorf("another pod's eviction was held up: %v", err)
	}
	for range servers {
		if err := <-evicted; err == nil || !strings.Contains(err.Error(), "game-pods.evictions.berth.dev") {
			t.Errorf("evicting a game pod gave %v", err)
		}
	}
	leave()
	e.Must(relUnchanged(e, servers...))

	// The API server may go on using a connection that the cut has stalled, and later tests evict.
	e.Must(heal(e.Ctx))
	e.Eventually("the webhook to answer again", func(context.Context) error {
		if err := relEvict(e, servers[0].Name, metav1.DryRunAll); apierrors.IsInternalError(err) {
			return err
		}
		return nil
	})
}
