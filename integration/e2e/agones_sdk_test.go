//go:build e2e

package e2e

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
	"berth.dev/berth/integration/nodegame"
)

func TestAgonesSDK(t *testing.T) {
	e := rig.Shared(t)
	agonesLoadImage(e)
	e.CreateSet("arena", 1, agonesNodeGame, func(set *v1alpha1.GameServerSet) {
		set.Spec.GameServerTemplate.Spec.AutomountServiceAccountToken = new(true) // so that there is a token to keep from the relay
	})
	g := agonesGameOf(e, &e.WaitReady("arena", 1)[0])
	agonesCheckRelay(e, g.server)
	g.everyCall("first")

	// A reservation ends by itself.
	start := time.Now()
	g.expect("{}", "reserve", 1)
	e.Eventually("the reservation to end", func(ctx context.Context) error {
		var view nodegame.GameServer
		if err := g.Call(ctx, &view, "getGameServer"); err != nil || view.Status.State == string(v1alpha1.Ready) {
			return err
		}
		return fmt.Errorf("the server is %s", view.Status.State)
	})
	if held := time.Since(start); held < time.Second {
		t.Errorf("a reservation of 1s ended after %s", held)
	}

	// A matchmaker's allocation reaches the watch whole: never the state without its metadata.
	req := e.Request("arena")
	req.Metadata = &allocation.MetaPatch{Labels: map[string]string{"mode": "duel"}, Annotations: map[string]string{"map": "dock 9"}}
	reply := e.AllocateWith(e.Allocator(rig.AnyReplica).GRPC, req)
	meta := g.reach(v1alpha1.Allocated).ObjectMeta
	stamp := reply.Metadata.Annotations[v1alpha1.AnnotationLastAllocated]
	if agonesValue(meta.LabelsMap, "mode") != "duel" || agonesValue(meta.LabelsMap, v1alpha1.LabelAgonesFleet) != "arena" ||
		agonesValue(meta.AnnotationsMap, "map") != "dock 9" || stamp == "" || agonesValue(meta.AnnotationsMap, v1alpha1.AnnotationLastAllocated) != stamp {
		t.Errorf("the watch shows %+v after the reply %v", meta, reply)
	}

	e.Scale("arena", 0)
	g.annotated(v1alpha1.AnnotationWindDown, string(reasons.ScaleDown))
	e.Scale("arena", 1)
	g.annotated(v1alpha1.AnnotationWindDown, "")
	e.UpdateSet("arena", rig.Args("--ping-ms=400"))
	g.annotated(v1alpha1.AnnotationWindDown, string(reasons.Update))
	g.reach(v1alpha1.Allocated)

	g.expect("{}", "shutdown")
	next := e.WaitReplaced(g.server)
	if end := next.Status.LastEnding; end == nil || end.Reason != reasons.SDKShutdown || end.FormerState != v1alpha1.Allocated {
		t.Errorf("the ending is %+v", end)
	}
	if next.Labels["mode"] != "" || next.Labels["agones.dev/sdk-mark"] != "" {
		t.Errorf("the new run keeps the old one's labels: %v", next.Labels)
	}
	agonesGameOf(e, next).expect("1", "beta.getCounterCount", "rooms")
}

// agonesCheckRelay looks at the running processes, not at what the pod's spec says of them.
func agonesCheckRelay(e *rig.Env, gs *v1alpha1.GameServer) {
	const token = "/root/var/run/secrets/kubernetes.io/serviceaccount/token"
	uid := string(e.Pod(gs.Name).UID)
	if _, err := os.Stat(agonesProcess(e, uid, "/node") + token); err != nil {
		e.T.Errorf("the game has lost its own token: %v", err)
	}
	relay := agonesProcess(e, uid, "/berth-relay")
	if _, err := os.Stat(relay + token); !errors.Is(err, fs.ErrNotExist) {
		e.T.Errorf("looking for the relay's token gave %v, want none", err)
	}
	report, err := os.ReadFile(relay + "/status")
	e.Must(err)
	for _, want := range []string{"Uid:\t65532\t65532\t65532\t65532\n", "CapBnd:\t0000000000000000\n", "NoNewPrivs:\t1\n"} {
		if !strings.Contains(string(report), want) {
			e.T.Errorf("the relay's status lacks %q:\n%s", want, report)
		}
	}
}

// agonesProcess returns the /proc folder of a pod's program. A container's mounts name its pod's UID.
func agonesProcess(e *rig.Env, podUID, program string) string {
	e.T.Helper()
	dirs, err := filepath.Glob("/proc/[0-9]*")
	e.Must(err)
	for _, dir := range dirs {
		// Either read fails for a process that has just ended.
		if command, _ := os.ReadFile(dir + "/cmdline"); bytes.HasPrefix(command, []byte(program+"\x00")) {
			if mounts, _ := os.ReadFile(dir + "/mountinfo"); bytes.Contains(mounts, []byte(podUID)) {
				return dir
			}
		}
	}
	e.Fatalf("pod %s runs no %s", podUID, program)
	return ""
}

func TestAgonesMissedPings(t *testing.T) {
	const node = "node-2"
	e := rig.Shared(t)
	agonesLoadImage(e)
	e.CreateSet("arena", 2, agonesNodeGame, agonesStrictHealth, rig.OnNode(node))
	e.WaitReady("arena", 2)
	e.Allocate("arena")
	servers := e.WaitCounts("arena", 1, 1)
	before, err := e.AgentMetrics(e.Ctx, node)
	e.Must(err)
	if age := before.Sum("berth_agent_oldest_allocation_seconds"); age <= 0 {
		t.Errorf("the oldest allocation's age is %v", age)
	}
	for _, gs := range servers {
		agonesGameOf(e, &gs).expect("false", "pings", false)
	}
	for _, old := range servers {
		end := e.WaitServer(old.Name, "ended", func(gs *v1alpha1.GameServer) bool {
			return gs.Status.LastEnding != nil && gs.Status.LastEnding.Run == old.Status.Run
		}).Status.LastEnding
		if end.Reason != reasons.HealthFailed || end.FormerState != old.Status.State || !strings.Contains(end.Message, "no health ping for 4s") {
			t.Errorf("%s was %s, and records the ending %+v", old.Name, old.Status.State, end)
		}
		after, err := e.AgentMetrics(e.Ctx, node)
		e.Must(err)
		series := fmt.Sprintf(`berth_agent_endings_total{former_state=%q,reason="HealthFailed"}`, old.Status.State)
		if got := after[series] - before[series]; got != 1 {
			t.Errorf("%s rose by %v, want 1", series, got)
		}
	}
}

func TestAgonesHostNetwork(t *testing.T) {
	const node = "node-2"
	e := rig.Shared(t)
	agonesLoadImage(e)
	e.CreateSet("arena", 2, agonesNodeGame, rig.OnNode(node), rig.Args("--port=$(BERTH_PORT_GAME)"),
		rig.Ports(v1alpha1.Port{Name: "game", PortPolicy: v1alpha1.Passthrough}),
		func(set *v1alpha1.GameServerSet) { set.Spec.GameServerTemplate.Spec.HostNetwork = true })
	servers := e.WaitReady("arena", 2)
	n, err := e.Cluster.Node(node)
	e.Must(err)
	var ports []string
	for _, gs := range servers {
		g := agonesGameOf(e, &gs)
		for _, name := range []string{"AGONES_SDK_GRPC_PORT", "AGONES_SDK_HTTP_PORT"} {
			var port string
			e.Must(g.Call(e.Ctx, &port, "env", name))
			if slices.Contains(ports, port) {
				t.Errorf("%s of %s is %q, like one of %q", name, gs.Name, port, ports)
			}
			ports = append(ports, port)
			if conn, err := e.Cluster.Hub().Dial(e.Ctx, "tcp", n.IP()+":"+port); err == nil {
				conn.Close()
				t.Errorf("%s of %s is open to the network", name, gs.Name)
			}
		}
		agonesCheckREST(g, rig.HTTP(n.Network()), "127.0.0.1:"+ports[len(ports)-1])
	}
	// Each game has spoken for itself alone.
	for _, gs := range servers {
		agonesGameOf(e, &gs).watch("its own label", func(s nodegame.GameServer) bool {
			return s.ObjectMeta.Name == gs.Name && agonesValue(s.ObjectMeta.LabelsMap, "agones.dev/sdk-who") == gs.Name
		})
	}
}

// agonesCheckREST sets a label as Unity does, and sees it on both kinds of REST watch.
func agonesCheckREST(g agonesGame, client *http.Client, address string) {
	e := g.e
	ctx, cancel := context.WithTimeout(e.Ctx, rig.Patience)
	defer cancel()
	client.Timeout = 0
	send := func(method, path, body string) *http.Response {
		req, err := http.NewRequestWithContext(ctx, method, "http://"+address+path, strings.NewReader(body))
		e.Must(err)
		resp, err := client.Do(req)
		e.Must(err)
		if resp.StatusCode != http.StatusOK {
			e.Fatalf("%s %s: %s", method, path, resp.Status)
		}
		return resp
	}
	watch := send(http.MethodGet, "/watch/gameserver", "")
	defer watch.Body.Close()
	lines := bufio.NewReader(watch.Body)
	socket, _, err := websocket.Dial(ctx, "ws://"+address+"/watch/gameserver", &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // the socket owns it
	e.Must(err)
	defer socket.CloseNow() //nolint:errcheck // the test is over
	e.Must(send(http.MethodPut, "/metadata/label", `{"key":"who","value":"`+g.server.Name+`"}`).Body.Close())
	for kind, next := range map[string]func() ([]byte, error){
		"JSON lines": func() ([]byte, error) { return lines.ReadBytes('\n') },
		"WebSocket":  func() ([]byte, error) { _, data, err := socket.Read(ctx); return data, err },
	} {
		for data := []byte(nil); !bytes.Contains(bytes.ReplaceAll(data, []byte(" "), nil), []byte(`"agones.dev/sdk-who":"`+g.server.Name+`"`)); {
			if data, err = next(); err != nil {
				e.Fatalf("the watch as %s did not show the label: %v", kind, err)
			}
		}
	}
}
