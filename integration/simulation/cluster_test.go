package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/api/client"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/mesh"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/controlplane"
)

// cluster is a world with a real control plane and whole agents.
type cluster struct {
	*world
	plane *controlplane.ControlPlane
	kube  kubernetes.Interface
	berth *client.Client
	// observer is one more member of the gossip.
	observer *mesh.Mesh
	leader   *process
	// poll leaves the processor to the cluster.
	poll time.Duration
	// Of the sets' status at any look: the most Ready servers, the furthest fall from that, and how many servers
	// were unknown at that fall because their agents were silent.
	mostReady, fall, unknown int
}

// newCluster returns once one replica leads and has heard every agent. There are no sets yet.
func newCluster(t testing.TB, s size) *cluster {
	return newClusterOn(t, s, controlplane.Options{Scheduler: true})
}

func newClusterOn(t testing.TB, s size, plane controlplane.Options) *cluster {
	c := &cluster{world: newWorld(t, s), poll: min(50*time.Millisecond*time.Duration(s.nodes), time.Second)}
	// No controller manager runs to lift a new node's taint.
	plane.APIServerArgs = []string{"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"}
	c.plane = controlplane.New(t, plane)
	c.api = "-kubeconfig=" + c.plane.Kubeconfig
	kube, err := kubernetes.NewForConfig(c.plane.Config)
	check(t, err)
	c.kube = kube
	c.berth, err = client.New(c.plane.Config)
	check(t, err)
	for _, name := range []string{"gameservers", "gameserversets"} {
		text, err := os.ReadFile(filepath.Join("../../charts/berth/files/crds", name+".yaml"))
		check(t, err)
		body, err := yaml.YAMLToJSON(text)
		check(t, err)
		check(t, kube.RESTClient().Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").Body(body).Do(t.Context()).Error())
		eventually(t, c.poll, func() error {
			return kube.RESTClient().Get().AbsPath("/apis/berth.dev/v1alpha1", name).Do(t.Context()).Error()
		})
	}
	_, err = kube.CoreV1().Secrets(namespace).Create(t.Context(), c.secret(), metav1.CreateOptions{})
	check(t, err)
	// Packed fills a node before it takes the next, so each has room for its share and no more.
	c.startAgents(c.api, "-pods", strconv.Itoa((s.servers+s.nodes-1)/s.nodes))
	c.leader = c.startReplica(0)
	c.observer = join(t, mesh.Config{
		Name: "observer", Role: mesh.RoleCoordinator, Bind: netip.AddrPortFrom(c.net.host(observerHost), gossipPort),
		Keys: c.keys.Coordinator.Gossip, Peers: []netip.AddrPort{netip.AddrPortFrom(c.leader.ip, gossipPort)},
	})
	c.leader.await(metricsPort, "/readyz")
	eventually(t, c.poll, func() error {
		if m := c.leader.metrics(); m.sum("berth_live_nodes") != s.nodes || m.sum("berth_leader") != 1 {
			return errors.New("the first replica does not lead, or has not heard every agent")
		}
		return nil
	})
	return c
}

// join runs a member of the gossip until the test ends.
func join(t testing.TB, cfg mesh.Config) *mesh.Mesh {
	m, err := mesh.New(cfg)
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- m.Run(ctx) }()
	t.Cleanup(func() { cancel(); check(t, <-ended) })
	return m
}

func (c *cluster) createSets() {
	for _, set := range c.gameSets() {
		_, err := c.berth.Sets(namespace).Create(c.t.Context(), set, metav1.CreateOptions{})
		check(c.t, err)
	}
}

func (c *cluster) setsAgree(allocated int) error {
	sets, err := c.berth.Sets(namespace).List(c.t.Context(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	got, unknown := tally{}, 0
	for _, set := range sets.Items {
		s := set.Status
		got = tally{got.servers + int(s.Replicas), got.ready + int(s.ReadyReplicas), got.allocated + int(s.AllocatedReplicas)}
		unknown += int(s.UnknownReplicas)
	}
	if c.mostReady = max(c.mostReady, got.ready); c.mostReady-got.ready > c.fall {
		c.fall, c.unknown = c.mostReady-got.ready, unknown
	}
	return c.agrees("the sets' status", got, allocated)
}

func (c *cluster) serversAgree(allocated int) error {
	// Listing is dear, and pointless while writes are still queued.
	if backlog := c.leader.metrics().sum("berth_controller_backlog"); backlog > 0 {
		return fmt.Errorf("%d GameServers wait to be written", backlog)
	}
	servers, err := c.berth.Servers(namespace).List(c.t.Context(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	states := map[v1alpha1.State]int{}
	for _, gs := range servers.Items {
		states[gs.Status.State]++
	}
	return c.agrees("the GameServers", tally{len(servers.Items), states[v1alpha1.Ready], states[v1alpha1.Allocated]}, allocated)
}

func (c *cluster) gossipAgrees(allocated int) error {
	var got tally
	for _, m := range c.observer.Members() {
		if n := m.Counts; m.Alive {
			got = tally{got.servers + int(n.Servers), got.ready + int(n.Ready), got.allocated + int(n.Allocated)}
		}
	}
	return c.agrees("gossip", got, allocated)
}

// settle waits for each witness in turn to count exactly, and says how long after since that was.
func (c *cluster) settle(since time.Time, allocated int) (text string) {
	c.t.Helper()
	for _, witness := range []struct {
		name   string
		agrees func(int) error
	}{
		{"the sets' status", c.setsAgree},
		{"the leader's view", func(allocated int) error { return c.viewAgrees(c.leader.metrics(), allocated) }},
		{"gossip", c.gossipAgrees},
		{"every GameServer", c.serversAgree},
	} {
		eventually(c.t, c.poll, func() error { return witness.agrees(allocated) })
		text += fmt.Sprintf(", %s by %.1f s", witness.name, time.Since(since).Seconds())
	}
	return "exact" + text
}

func (c *cluster) runs() map[string]string {
	runs := map[string]string{}
	c.inspect(func(_ string, s *agentpb.Server) { runs[s.Key()] = s.GetSpec().GetRun() })
	return runs
}

// fill starts every server.
func (c *cluster) fill() {
	processes := func() [3]float64 {
		return [3]float64{c.leader.cpuSeconds(), c.agents.cpuSeconds(), cpuSeconds(c.t, c.plane.APIServerPID())}
	}
	start, before := time.Now(), processes()
	c.createSets()
	report(c.t, "%s, from nothing to Ready: %s", c.size, c.settle(start, 0))
	after := processes()
	report(c.t, "meanwhile the count of Ready servers fell back by at most %d, when %d servers had a silent agent", c.fall, c.unknown)
	_, peak := c.leader.resident()
	report(c.t, "processor time for that: coordinator %.0f s, all agents and kubelets %.0f s, API server %.0f s; the coordinator's peak memory %.0f MiB",
		after[0]-before[0], after[1]-before[1], after[2]-before[2], peak)
	c.checkAgents(newLedger())
	// The sets grow together, and each would like the same node.
	refused, err := c.kube.CoreV1().Events(namespace).List(c.t.Context(), metav1.ListOptions{FieldSelector: "reason=FailedScheduling"})
	check(c.t, err)
	for _, event := range refused.Items {
		if strings.Contains(event.Message, "Too many pods") {
			c.t.Errorf("pod %s was sent to a full node: %s", event.InvolvedObject.Name, event.Message)
			break
		}
	}
}

// failOver starts a second replica, signals the leader, and allocates meanwhile. The new leader has
// resynced when Kubernetes shows those allocations and it has looked at every GameServer.
func (c *cluster) failOver(signal syscall.Signal) {
	runs, start := c.runs(), time.Now()
	standby := c.startReplica(1)
	standby.await(metricsPort, "/readyz")
	eventually(c.t, c.poll/4, func() error { return c.viewAgrees(standby.metrics(), 0) })
	report(c.t, "a new replica is ready, with an exact view, %.1f s after its start", time.Since(start).Seconds())

	check(c.t, c.leader.cmd.Process.Signal(signal))
	c.leader, start = standby, time.Now()
	given := newLedger()
	took := c.allocate(c.dial(standby), given, load{count: cmp.Or(c.servers/50, 1), callers: 1})
	report(c.t, "allocation during the failover: %s", took)
	eventually(c.t, c.poll/4, func() error {
		if standby.metrics().sum("berth_leader") != 1 {
			return errors.New("the second replica does not lead")
		}
		return nil
	})
	led := time.Since(start)
	report(c.t, "after kill -%d of the leader: the Lease has passed by %.1f s; %s", int(signal), led.Seconds(), c.settle(start, len(took)))
	c.checkAgents(given)
	if !maps.Equal(runs, c.runs()) {
		c.t.Error("the failover replaced servers")
	}
}
