package simulation

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/v1alpha1"
)

const (
	namespace = "default"
	counter   = "players"
)

// size is a cluster's. Its servers are shared out among its sets.
type size struct{ nodes, servers, sets int }

func (s size) String() string {
	return fmt.Sprintf("%d nodes, %d servers in %d sets", s.nodes, s.servers, s.sets)
}

// world is one install of Berth on simulated nodes.
type world struct {
	size
	t      testing.TB
	net    network
	dir    string
	keys   *identity.Install
	agents *process
	// api is the flag that leads a coordinator to the API server.
	api string
}

func newWorld(t testing.TB, s size) *world {
	if s.nodes < 1 || s.sets < 1 || s.servers < s.sets || s.servers > 1000*s.nodes || s.servers > s.sets*v1alpha1.MaxReplicas {
		t.Fatalf("%s: a node has 1000 ports, and a set from 1 to %d servers", s, v1alpha1.MaxReplicas)
	}
	// With other names for the webhook, a coordinator would rotate the keys, and no kubelet brings the new ones to the agents.
	const webhook = "berth-webhook"
	state, _, err := identity.State{}.Advance(identity.Inputs{
		Now: time.Now(), AllocatorHosts: []string{"localhost"},
		WebhookHosts: []string{webhook, webhook + "." + namespace, webhook + "." + namespace + ".svc"},
	})
	check(t, err)
	keys, err := state.Load()
	check(t, err)
	w := &world{size: s, t: t, net: newNetwork(), dir: t.TempDir(), keys: keys}
	check(t, keys.State.AgentFiles().WriteDir(filepath.Join(w.dir, "keys")))
	return w
}

// The hosts of a world's network.
const (
	agentsHost = iota
	apiHost
	observerHost
	firstReplicaHost
)

func (w *world) startAgents(args ...string) {
	ip := w.net.host(agentsHost)
	w.agents = startProgram(w.t, "agent", ip, append(args, "-nodes", strconv.Itoa(w.nodes), "-first", w.net.node(0).String(),
		"-dir", w.dir, "-control", netip.AddrPortFrom(ip, controlPort).String())...)
	w.agents.await(controlPort, "/debug/vars")
}

func (w *world) startReplica(i int, args ...string) *process {
	ip := w.net.host(firstReplicaHost + i)
	return startRole(w.t, roleCoordinator, ip, append(args, w.api, "-namespace", namespace, "-pod-name", fmt.Sprint("replica-", i),
		"-pod-ip", ip.String(), "-dashboard-address", ip.String()+":8080", "-allocator-hosts", "localhost")...)
}

// secret holds the keys where coordinators look for them.
func (w *world) secret() *corev1.Secret {
	state, err := w.keys.State.Marshal()
	check(w.t, err)
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "berth-keys"}, Data: map[string][]byte{"state.json": state}}
}

func setName(i int) string { return fmt.Sprint("arena", i) }

// gameSets have one container, one port and one counter, and no SDK.
func (w *world) gameSets() (sets []*v1alpha1.GameServerSet) {
	needs := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m"), corev1.ResourceMemory: resource.MustParse("64Mi")}
	for i := range w.sets {
		set := &v1alpha1.GameServerSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: setName(i)}}
		set.Spec.Replicas = new(int32((w.servers + i) / w.sets))
		set.Spec.ServerSpec = v1alpha1.ServerSpec{
			Ports:    []v1alpha1.Port{{Name: "game", ContainerPort: 7654}},
			Counters: map[string]v1alpha1.Counter{counter: {Capacity: 1 << 30}},
			GameServerTemplate: v1alpha1.Template{Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Name: "game", Image: "localhost/berth-demogame:dev", Resources: corev1.ResourceRequirements{Requests: needs, Limits: needs},
			}}}},
		}
		sets = append(sets, set)
	}
	return sets
}

// tally is one witness's count of the servers.
type tally struct{ servers, ready, allocated int }

// agrees returns nil if the witness has every server, with so many Allocated and the rest Ready.
func (w *world) agrees(witness string, got tally, allocated int) error {
	if want := (tally{w.servers, w.servers - allocated, allocated}); got != want {
		return fmt.Errorf("%s: got %+v, want %+v", witness, got, want)
	}
	return nil
}

// viewAgrees checks a replica's view of the servers, and of each node's counts.
func (w *world) viewAgrees(m metrics, allocated int) error {
	if live := m.sum("berth_live_nodes"); live != w.nodes {
		return fmt.Errorf("%d of %d nodes are live", live, w.nodes)
	}
	const servers = "berth_gameservers"
	ready, inUse := m.sum("berth_node_ready_servers"), m.sum("berth_node_allocated_servers")
	return errors.Join(
		w.agrees("the coordinator's servers", tally{m.sum(servers), m.sum(servers, `state="Ready"`), m.sum(servers, `state="Allocated"`)}, allocated),
		w.agrees("the coordinator's counts", tally{ready + inUse, ready, inUse}, allocated))
}

// inspect asks every agent for its servers, and checks that no two of a node have one port.
func (w *world) inspect(each func(node string, s *agentpb.Server)) {
	for i := range w.nodes {
		conn, err := grpc.NewClient("passthrough:///"+netip.AddrPortFrom(w.net.node(i), rpcPort).String(),
			grpc.WithTransportCredentials(credentials.NewTLS(w.keys.Coordinator.AgentClient())), grpc.WithNoProxy())
		check(w.t, err)
		look, err := agentpb.NewAgentClient(conn).Inspect(w.t.Context(), &agentpb.InspectRequest{})
		conn.Close()
		check(w.t, err)
		holders := map[int32]string{}
		for _, s := range look.GetServers() {
			port := s.GetSpec().GetPorts()[0].GetHostPort()
			if other, taken := holders[port]; taken {
				w.t.Fatalf("%s and %s both have port %d of %s", other, s.Key(), port, look.GetNode().GetName())
			}
			holders[port] = s.Key()
			each(look.GetNode().GetName(), s)
		}
	}
}

// checkAgents fails unless the agents hold as Allocated exactly the servers that callers were given, and the rest
// as Ready. It returns the sum of the servers' counters.
func (w *world) checkAgents(given *ledger) (count int64) {
	w.t.Helper()
	var got tally
	w.inspect(func(node string, s *agentpb.Server) {
		got.servers++
		count += s.GetCounters()[counter].GetCount()
		switch told := given.nodes[s.GetSpec().GetName()]; {
		case s.Idle() && told == "":
			got.ready++
		case s.Phase() == v1alpha1.Allocated && told == node:
			got.allocated++
		default:
			w.t.Fatalf("%s is %s on %s, and callers were told of it on %q", s.Key(), s.GetState(), node, told)
		}
	})
	check(w.t, w.agrees("the agents", got, len(given.nodes)))
	return count
}
