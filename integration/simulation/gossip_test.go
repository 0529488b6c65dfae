package simulation

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"berth.dev/berth/api/impl/identity"
	"berth.dev/berth/api/impl/mesh"
)

// runMember is a node's gossip in a process of its own, so that it can be killed. Its arguments are its address,
// which is also its name, and the folder of its keys.
func runMember() error {
	ip, err := netip.ParseAddr(os.Args[1])
	if err != nil {
		return err
	}
	material, err := identity.LoadDir(os.Args[2])
	if err != nil {
		return err
	}
	keys := &identity.Credentials{}
	keys.Set(material)
	m, err := mesh.New(memberConfig(ip, keys))
	if err != nil {
		return err
	}
	return m.Run(context.Background())
}

func memberConfig(ip netip.Addr, keys *identity.Credentials) mesh.Config {
	return mesh.Config{Name: ip.String(), Role: mesh.RoleAgent, Bind: netip.AddrPortFrom(ip, gossipPort), RPCPort: rpcPort, Keys: keys.Gossip}
}

// gossip is the gossip of every node and of one coordinator, all in this process but for the nodes that will die.
type gossip struct {
	t           testing.TB
	nodes       int
	coordinator *mesh.Mesh
	members     []*mesh.Mesh
	names       []string // of members
	doomed      []*process

	mu sync.Mutex
	// published has, for each member, the time of each count that the coordinator has yet to catch up with.
	published map[string][]time.Time
	seq       map[string]uint64
	delays    timings
	lost      map[string]time.Time // when the coordinator first gave each member up
}

// measureGossip watches the mesh for the window with no news, with rare news, and with news from every node each second.
func measureGossip(t testing.TB, nodes, deaths int, window time.Duration) {
	w := newWorld(t, size{nodes, 1, 1})
	if deaths >= nodes {
		t.Fatalf("%d nodes are too few for %d to die", nodes, deaths)
	}
	g := &gossip{t: t, nodes: nodes, published: map[string][]time.Time{}, seq: map[string]uint64{}, lost: map[string]time.Time{}}
	start := time.Now()
	g.form(w, deaths)
	report(t, "%d nodes: every member knows every other after %.1f s", nodes, time.Since(start).Seconds())
	g.quieten()

	report(t, "with no news: %s", g.during(window, 0, nil))
	cost := g.during(window, 250*time.Millisecond, func(turn int) { g.publish(turn % len(g.members)) })
	report(t, "with 4 changes a second in all, a count reaches the coordinator in %s; %s", g.arrivals(), cost)
	cost = g.during(window, time.Second/time.Duration(len(g.members)), func(turn int) { g.publish(turn % len(g.members)) })
	report(t, "with a change on each node each second, in %s; %s", g.arrivals(), cost)
	g.quieten()

	var noticed timings
	for _, p := range g.doomed {
		time.Sleep(rand.N(time.Second))
		p.kill()
		killed := time.Now()
		eventually(t, 20*time.Millisecond, func() error {
			g.mu.Lock()
			defer g.mu.Unlock()
			at, ok := g.lost[p.ip.String()]
			if !ok {
				return errors.New("the coordinator has not noticed a dead node")
			}
			noticed = append(noticed, at.Sub(killed).Round(100*time.Millisecond))
			return nil
		})
	}
	report(t, "after kill -9, the coordinator's gossip gives a node up in %v", []time.Duration(noticed))
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.lost) != deaths || noticed.percentile(0) < 0 {
		t.Errorf("%d nodes died, and the coordinator gave up %d, or one that lived: this machine does not hold %d", deaths, len(g.lost), nodes)
	}
}

// form starts the nodes with no peers, as on a first install, and has the coordinator find them.
func (g *gossip) form(w *world, deaths int) {
	var seeds []netip.AddrPort
	for i := range g.nodes {
		ip := w.net.node(i)
		seeds = append(seeds, netip.AddrPortFrom(ip, gossipPort))
		if i < deaths {
			g.doomed = append(g.doomed, startRole(g.t, roleMember, ip, ip.String(), w.dir+"/keys"))
		} else {
			g.members, g.names = append(g.members, join(g.t, memberConfig(ip, w.keys.Agent))), append(g.names, ip.String())
		}
	}
	g.coordinator = join(g.t, mesh.Config{
		Name: "coordinator", Role: mesh.RoleCoordinator, Bind: netip.AddrPortFrom(w.net.host(firstReplicaHost), gossipPort),
		Keys: w.keys.Coordinator.Gossip, Seeds: func() []netip.AddrPort { return seeds }, OnChange: g.heard,
	})
	for _, m := range append(g.members, g.coordinator) {
		eventually(g.t, 200*time.Millisecond, func() error {
			if known := len(m.Members()); known != g.nodes+1 {
				return fmt.Errorf("%s knows %d of %d members", m.Addr(), known, g.nodes+1)
			}
			return nil
		})
	}
}

// quieten waits until old news has stopped going round, when each node sends only a probe and a reply a second.
func (g *gossip) quieten() {
	if !g.alone() {
		return
	}
	eventually(g.t, 0, func() error {
		before := g.loopback().TxPackets
		time.Sleep(time.Second)
		if each := float64(g.loopback().TxPackets-before) / float64(g.nodes); each > 5 {
			return fmt.Errorf("each node still sends %.0f packets a second", each)
		}
		return nil
	})
}

// alone reports whether all that crosses loopback is this gossip's.
func (g *gossip) alone() bool {
	_, benchmark := g.t.(*testing.B)
	return benchmark && os.Getenv(roleVariable) == roleIsolated
}

func (g *gossip) loopback() procfs.NetDevLine {
	self, err := procfs.Self()
	check(g.t, err)
	devices, err := self.NetDev()
	check(g.t, err)
	return devices["lo"]
}

// during calls do, unless it is nil, at each interval of the window, and says what the gossip cost meanwhile.
func (g *gossip) during(window, interval time.Duration, do func(turn int)) string {
	start, sent, cpu := time.Now(), g.loopback().TxBytes, cpuSeconds(g.t, os.Getpid())
	for turn := 0; do != nil && time.Since(start) < window; turn++ {
		do(turn)
		time.Sleep(time.Until(start.Add(time.Duration(turn+1) * interval)))
	}
	time.Sleep(time.Until(start.Add(window)))
	seconds := time.Since(start).Seconds()
	cores := (cpuSeconds(g.t, os.Getpid()) - cpu) / seconds
	if !g.alone() {
		return "traffic is measured only by the benchmark, as root"
	}
	return fmt.Sprintf("each node sends %.0f bytes a second, with IP headers, and takes %.2f%% of a core (%.2f cores in all)",
		float64(g.loopback().TxBytes-sent)/seconds/float64(g.nodes+1), 100*cores/float64(len(g.members)+1), cores)
}

// countsAt makes counts that can be checked against their sequence number.
func countsAt(seq uint64) mesh.Counts {
	n := uint32(seq)
	return mesh.Counts{Seq: seq, Servers: 3 * n, Ready: 2 * n, Allocated: n, FreePorts: 5 * n}
}

func (g *gossip) publish(i int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	name := g.names[i]
	g.seq[name]++
	g.published[name] = append(g.published[name], time.Now())
	g.members[i].Publish(countsAt(g.seq[name]))
}

// heard takes a count as having arrived once it, or a later one, has.
func (g *gossip) heard(m mesh.Member) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, before := g.lost[m.Name]; !m.Alive && !before {
		g.lost[m.Name] = time.Now()
	}
	waiting := g.published[m.Name]
	for len(waiting) > int(g.seq[m.Name]-m.Counts.Seq) {
		g.delays, waiting = append(g.delays, time.Since(waiting[0])), waiting[1:]
	}
	g.published[m.Name] = waiting
}

// arrivals waits until the coordinator has exactly each node's last counts, and returns the delays since the last call.
func (g *gossip) arrivals() (delays timings) {
	eventually(g.t, 100*time.Millisecond, func() error {
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, m := range g.coordinator.Members() {
			if want := countsAt(g.seq[m.Name]); m.Counts != want || len(g.published[m.Name]) > 0 {
				return fmt.Errorf("the coordinator has %+v for %s, which published %+v", m.Counts, m.Name, want)
			}
		}
		delays, g.delays = g.delays, nil
		return nil
	})
	return delays
}
