//go:build e2e && long

package e2e

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/cluster"
	"berth.dev/berth/integration/internal/rig"
)

func TestRecordsInPostgresAndTheirEvents(t *testing.T) {
	socket := rig.Postgres(t) + "/.s.PGSQL.5432"
	o := newOperator(t, rig.Exclusive)
	listen := func() net.Listener {
		listener, err := o.Cluster.Hub().Listen("tcp", net.JoinHostPort(cluster.HubIP, "0"))
		o.Must(err)
		t.Cleanup(func() { listener.Close() })
		return listener
	}
	database, hook, key := listen(), listen(), strings.Repeat("k", 32)
	go func() {
		for in, err := database.Accept(); err == nil; in, err = database.Accept() {
			if out, err := net.Dial("unix", socket); err == nil {
				go func() { _, _ = io.Copy(in, out); in.Close() }()
				go func() { _, _ = io.Copy(out, in); out.Close() }()
			}
		}
	}()
	var refused, taken sync.Map
	backend := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte(key))
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		var e matches.Event
		if json.Unmarshal(body, &e) != nil || r.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			w.WriteHeader(http.StatusUnauthorized)
		} else if _, again := refused.LoadOrStore(e.ID, true); again || e.Data.Namespace != o.Namespace {
			taken.Store(e.ID, e)
		} else {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})}
	go func() { _ = backend.Serve(hook) }()

	// The new store fills from the nodes, so it gets this match, which is older than it.
	o.CreateSet("arena", 1)
	before, _, gs := o.crashMatch("arena", "before")
	o.WaitReplaced(gs)
	applyYAML(o.Env, rig.SystemNamespace, fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: mine}, stringData: {secret: %q, url: "postgres://berth@%s/postgres?sslmode=disable"}}`,
		base64.StdEncoding.EncodeToString([]byte(key)), database.Addr()))
	o.UseValues(rig.Values{"records.postgres.secret": "mine", "records.webhook.secret": "mine", "records.webhook.url": "http://" + hook.Addr().String()})
	after, _, _ := o.crashMatch("arena", "after")
	o.Eventually("the four events", func(context.Context) error {
		for _, id := range []string{before + "-started", before + "-ended", after + "-started", after + "-ended"} {
			if _, ok := taken.Load(id); !ok {
				return fmt.Errorf("%s has not come", id)
			}
		}
		return nil
	})
	o.comesToSay(0, "matches --lost", before, after)
	o.says(0, "logs "+before, "out of cheese in before")
}

// The store is away and the GameServer cannot be written, so only the coordinators' memory has the match.
func TestAMatchThatOnlyTheCoordinatorsSawHasARecord(t *testing.T) {
	o := newOperator(t, rig.Exclusive)
	node := o.Cluster.Nodes()[1]
	o.CreateSet("arena", 1, rig.OnNode(node.Name), safetyGame(corev1.RestartPolicyAlways, true))
	gs := &o.WaitReady("arena", 1)[0]
	_, back := o.storeAway(t)
	lift := setsForbid(o.Env, admissionv1.Update, v1alpha1.GroupVersion.Group, "gameservers", func(ctx context.Context) error {
		_, err := o.Berth.Servers(o.Namespace).Patch(ctx, gs.Name, types.MergePatchType, []byte(`{"metadata":{"labels":{"try":"1"}}}`),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	id := o.Allocate("arena").GetMetadata().GetAnnotations()[v1alpha1.AnnotationAllocationID]
	relKillAgent(o.Env, node.Name, func() {
		loseEveryFile(o.Env, node)
		back()
		o.comesToSay(0, "matches --address "+rig.ServerAddress(gs), id) // as it would if the node never returned
	})
	o.Play("tcp", rig.ServerAddress(gs), "SDK POST /ready {}")
	o.comesToSay(0, "matches --set arena", id, "ReadyAgain")
	lift()
}

func loseEveryFile(e *rig.Env, node *cluster.Node) {
	relRemoveSpares(e, node)
	e.Must(os.Remove(node.Dir() + "/run/berth/journal.db"))
	_, err := node.Run(e.Ctx, "find", "/var/lib/berth/"+rig.SystemNamespace+"/matches", "-type", "f", "-delete")
	e.Must(err)
}

// With the store away and the node's files deleted, only the GameServer knows of the match.
func TestAMatchThatEndsWithItsNodesFilesLostHasARecord(t *testing.T) {
	o := newOperator(t, rig.Exclusive)
	node := o.Cluster.Nodes()[1]
	o.CreateSet("arena", 3, rig.OnNode(node.Name), safetyGame(corev1.RestartPolicyAlways, true))
	o.WaitReady("arena", 3)
	_, back := o.storeAway(t)

	crashes, finishes, released := relMatch(o.Env, "arena"), relMatch(o.Env, "arena"), relMatch(o.Env, "arena")
	replicas, err := o.Pods(o.Ctx, rig.Coordinator)
	o.Must(err)
	var thaws []func()
	for _, replica := range replicas { // so that the matches end before the new agent is told of them
		thaws = append(thaws, leaderFreeze(o.Env, replica))
	}
	relKillAgent(o.Env, node.Name, func() { loseEveryFile(o.Env, node) })
	agentHas := func(gs *v1alpha1.GameServer, state v1alpha1.State) {
		agentShows(o.Env, gs, string(state), func(s *agentpb.Server) bool { return s.Phase() == state })
	}
	agentHas(crashes, v1alpha1.Allocated)
	o.Play("tcp", rig.ServerAddress(crashes), "EXIT 3")
	agentHas(crashes, v1alpha1.Unhealthy)
	time.Sleep(30 * time.Second) // for which the agent holds a game's calls back
	o.Play("tcp", rig.ServerAddress(finishes), "SDK POST /ready {}")
	agentHas(finishes, v1alpha1.Ready)
	o.Kubectl("annotate", "-n", o.Namespace, "gameservers.berth.dev", released.Name, v1alpha1.AnnotationRelease+"="+released.Status.AllocationID)
	for _, thaw := range thaws {
		thaw()
	}
	o.WaitReplaced(crashes)
	back()
	o.comesToSay(0, "matches --set arena --lost", crashes.Status.AllocationID, rig.ServerAddress(crashes), "Crashed")
	o.comesToSay(0, "matches --address "+rig.ServerAddress(finishes), finishes.Status.AllocationID, "ReadyAgain")
	o.comesToSay(0, "matches --address "+rig.ServerAddress(released), released.Status.AllocationID, "Released")
	agentHas(released, v1alpha1.Allocated) // it may have a later match
	if all := o.says(0, "matches --set arena"); strings.Count(all, "Crashed") != 1 {
		t.Errorf("one crash has several records:\n%s", all)
	}
}
