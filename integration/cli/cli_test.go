package cli

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/overview"
	"berth.dev/berth/api/v1alpha1"
)

const arena = `{apiVersion: berth.dev/v1alpha1, kind: GameServerSet, metadata: {name: arena, namespace: default},
  spec: {replicas: 2, gameServerTemplate: {spec: {containers: [{name: game, image: game}]}}}}`

const duel = `{apiVersion: berth.dev/v1alpha1, kind: GameServer, metadata: {name: duel, namespace: default},
  spec: {template: {gameServerTemplate: {spec: {containers: [{name: game, image: game}]}}}}}`

func TestCommand(t *testing.T) {
	l := newLab(t, "--enable-aggregator-routing") // or the API server would dial the webhook's cluster IP
	l.start("status").ends(1, "has no Berth resources")
	l.install()
	l.tool(arena, "kubectl", "apply", "-f", "-")
	l.addServer("arena-0", v1alpha1.GameServerStatus{State: v1alpha1.Starting, Class: v1alpha1.ClassFailing, NodeName: "n1", Reason: "ErrImagePull", Message: "no such tag\x1b[2J"})
	l.addServer("arena-1", v1alpha1.GameServerStatus{State: v1alpha1.Allocated, NodeName: "n1", Run: "r1", AllocationID: "a1"})
	// Each step builds on those before it.
	for _, step := range []struct {
		name string
		run  func(*lab)
	}{{"without a coordinator", withoutCoordinator}, {"drain", drain}, {"release", release}, {"through a coordinator", throughCoordinator}, {"allocate", allocate}, {"rollout", rollout}} {
		t.Run(step.name, func(t *testing.T) {
			l := *l
			l.T = t
			step.run(&l)
		})
	}
}

func withoutCoordinator(l *lab) {
	l.start("status").ends(3, "NoCoordinator", "namespace ops has no ready coordinator", "BadImage", `no such tag\x1b[2J`, "default/arena")
	var snapshot overview.Snapshot
	if err := json.Unmarshal([]byte(l.start("status -o json -n other").ends(3)), &snapshot); err != nil || !snapshot.APIOnly || len(snapshot.Sets) != 0 || len(snapshot.Problems) != 1 || snapshot.Nodes[0].InUse != 1 {
		l.Errorf("%v: %+v", err, snapshot)
	}
	l.start("why arena-0").ends(3, "ErrImagePull", "imagePullSecrets", "Class:       Failing")
	l.tool(duel, "kubectl", "create", "-f", "-")
	l.start("status").ends(3, "IN NO SET", "default/duel", "standalone")
	l.start("why duel").ends(3, "it stands alone")
	l.start("why arena-0 -n ops").ends(1, "try -n default")
	l.start("why arena").ends(1, "that is a set")
	l.start("ports n1").ends(1, "/debug/ports")
	l.start("status --as stranger").ends(1, "forbidden")
	l.start("__complete why are").ends(0, "arena-0\narena-1\n")
}

func drain(l *lab) {
	annotations := func() map[string]string {
		return must(l.kube.CoreV1().Nodes().Get(l.Context(), "n1", metav1.GetOptions{})).Annotations
	}
	pods := l.kube.CoreV1().Pods("default")
	for name, labels := range map[string]map[string]string{"arena-1": {v1alpha1.LabelRun: "r1", v1alpha1.LabelInUse: "true"}, "no-game": nil} {
		must(pods.Create(l.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
			Spec:       corev1.PodSpec{NodeName: "n1", Containers: []corev1.Container{{Name: "game", Image: "game"}}},
		}, metav1.CreateOptions{}))
	}
	l.start("drain n2").ends(1, "there is no node n2")
	l.tool("", "kubectl", "annotate", "node", "n1", v1alpha1.AnnotationDrainDeadline+"=2001-01-01T00:00:00Z")
	l.start("drain n1 --timeout 1ms --reason upgrade").ends(1, "in use: 1 (default/arena-1)", "timed out")
	if got := annotations(); len(got) != 1 || got[v1alpha1.AnnotationDrain] != "upgrade" {
		l.Errorf("a new drain must drop an old deadline: %v", got)
	}
	l.start("status").ends(3, "DrainBlocked", "waits for 1 server in use. Why the node is closed: upgrade")

	p := l.start("drain n1 --deadline 1h")
	p.until("Matches are ended at")
	if err := p.cmd.Process.Signal(os.Interrupt); err != nil {
		l.Fatal(err)
	}
	p.ends(130, "goes on")
	p = l.start("drain n1")
	p.until("Matches are ended at")
	if left := time.Until(must(time.Parse(time.RFC3339, annotations()[v1alpha1.AnnotationDrainDeadline]))); left < 50*time.Minute || left > 61*time.Minute {
		l.Errorf("the deadline is in %s", left)
	}
	l.start("undrain n1").ends(0)
	p.ends(1, "called off")
	if got := annotations(); len(got) != 0 {
		l.Errorf("after undrain: %v", got)
	}

	p = l.start("drain n1 -o json")
	p.until(`"pods":1`)
	if err := pods.Delete(l.Context(), "arena-1", *metav1.NewDeleteOptions(0)); err != nil {
		l.Fatal(err)
	}
	p.ends(0, `"drained":true`)
}

func release(l *lab) {
	l.patchServer("arena-1", `{"spec":{"opsState":"Allocated"},"status":{"opsState":"Allocated"}}`)
	l.start("release arena-1 --timeout 1ms").ends(1, "not confirmed")
	if gs := must(l.servers.Get(l.Context(), "arena-1", metav1.GetOptions{})); gs.Annotations[v1alpha1.AnnotationRelease] != "a1" || gs.Spec.OpsState != v1alpha1.OpsNone {
		l.Errorf("%+v", gs)
	}
	idle := l.start("release arena-0")
	l.patchServer("arena-1", `{"status":{"allocationID":"a2"}}`)
	p := l.start("release default/arena-1")
	l.tool("", "kubectl", "wait", "gs/arena-1", "--timeout=1m", `--for=jsonpath={.metadata.annotations.berth\.dev/release}=a2`)
	l.patchServer("arena-1", `{"metadata":{"annotations":{"berth.dev/release":null}}}`)
	p.ends(1, "allocated or reserved again")
	p = l.start("release arena-1")
	l.tool("", "kubectl", "wait", "gs/arena-1", "--timeout=1m", `--for=jsonpath={.metadata.annotations.berth\.dev/release}=a2`)
	l.patchServer("arena-1", `{"status":{"state":"Ready","allocationID":null,"opsState":"None"}}`)
	p.ends(0, "is now Ready")
	idle.ends(1, "no allocation to release")
	l.patchServer("arena-1", `{"spec":{"opsState":"Maintaining"},"status":{"opsStateBeneath":"players/Allocated"}}`)
	l.start("release arena-1").ends(1, "probe players has marked arena-1")
	l.patchServer("arena-1", `{"spec":{"opsState":"None"},"status":{"opsStateBeneath":null}}`)
}

func throughCoordinator(l *lab) {
	l.standIn.down.Store("first", true)
	l.addCoordinator("first")
	l.start("status").ends(3, "NoCoordinator", "coordinator first")
	l.addCoordinator("second")
	l.start("status").ends(0, "PortHeld", "berth ports n1", "Leader: old")
	l.start("ports n1").ends(0, "9 of 10 free", "socket of user 998")
	l.start("ports n2").ends(1, "knows no node n2")
	l.start("why arena-9").ends(0, "no longer exists", "Crashed: exit code 3")
	l.start("version").ends(0, "coordinator 1.2.3")

	p := l.start("dashboard --port 0")
	url := regexp.MustCompile(`http://\S+`).FindString(p.until("http://127.0.0.1:"))
	for host, want := range map[string]int{"localhost": http.StatusOK, "games.example": http.StatusForbidden} {
		req := must(http.NewRequest(http.MethodGet, url+"/api/overview", nil))
		req.Host = host
		reply, err := http.DefaultClient.Do(req)
		if err != nil {
			l.Fatal(err)
		}
		if _ = reply.Body.Close(); reply.StatusCode != want {
			l.Errorf("as %s: %s", host, reply.Status)
		}
	}
	if err := p.cmd.Process.Signal(os.Interrupt); err != nil {
		l.Fatal(err)
	}
	p.ends(0)
}

func allocate(l *lab) {
	l.start("allocate arena --key k1").ends(0, "arena-1", "[2001:db8::1]:7001")
	want := `POST /gameserverallocation k1 {"gameServerSelectors":[{"matchLabels":{"berth.dev/gameserverset":"arena"}}],"namespace":"default"}`
	if n := len(l.standIn.allocations); n != 1 {
		l.Fatalf("%d requests", n)
	} else if got := <-l.standIn.allocations; got != want {
		l.Errorf("sent %s", got)
	}
	l.start("allocate arena --key far --any-cluster --latency eu=120,us=40 --latency us=9.5 --max-latency 80").
		ends(0, "arena-7", "It is in cluster ohio, region us, because its worst player has 40 ms.")
	want = `{"matchLabels":{"agones.dev/fleet":"arena"}}],"latency":{"players":[{"ms":{"eu":120,"us":40}},{"ms":{"us":9.5}}],"limitMs":80},"multiClusterSetting":{"enabled":true}`
	if n := len(l.standIn.allocations); n != 1 {
		l.Fatalf("%d requests", n)
	} else if got := <-l.standIn.allocations; !strings.Contains(got, want) {
		l.Errorf("sent %s", got)
	}
	l.start("allocate arena --key moved --wait").ends(0, "arena-1", "0 waiting")
	l.start("allocate arena --key full").ends(1, "no game server is free")
	l.start("allocate arena --key lost").ends(1, "may have been allocated", "--key lost")
	l.start("allocate aerna").ends(1, "there is no set aerna")
	l.start("allocate arena --client-secret stranger").ends(1, "refuses the certificate")
}
