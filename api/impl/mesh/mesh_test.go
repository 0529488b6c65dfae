package mesh

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var loopback = netip.MustParseAddrPort("127.0.0.1:0")

type peer struct {
	*Mesh
	stop  func()
	cut   atomic.Bool // drops all that this member sends
	label atomic.Value
	keys  atomic.Value
	seen  sync.Map // name to the last Member given to OnChange
}

func key(b byte) []byte { return bytes.Repeat([]byte{b}, 32) }

// start runs a member with a label of the test's own, since parallel tests may reuse a port.
func start(t *testing.T, name string, options ...func(*peer)) *peer {
	t.Helper()
	p := &peer{}
	p.label.Store(t.Name())
	p.keys.Store([][]byte{key(1)})
	var err error
	p.Mesh, err = New(Config{
		Name: name, Role: RoleAgent, Bind: loopback, RPCPort: 9371,
		Keys:     func() (string, [][]byte) { return p.label.Load().(string), p.keys.Load().([][]byte) },
		OnChange: func(m Member) { p.seen.Store(m.Name, m) },
	})
	if err != nil {
		t.Fatal(err)
	}
	p.unreachable = func(string) bool { return p.cut.Load() }
	for _, option := range options {
		option(p)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- p.Run(ctx) }()
	select {
	case <-p.Started():
	case err := <-done:
		t.Fatal(err)
	}
	p.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(p.stop)
	return p
}

func fast(p *peer) { p.probeInterval = 100 * time.Millisecond }

func seeds(addrs ...netip.AddrPort) func(*peer) {
	return func(p *peer) { p.cfg.Seeds = func() []netip.AddrPort { return addrs } }
}

func restored(addrs ...netip.AddrPort) func(*peer) { return func(p *peer) { p.cfg.Peers = addrs } }

func (p *peer) view(name string) Member {
	v, _ := p.seen.Load(name)
	m, _ := v.(Member)
	return m
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

var seq atomic.Uint64

// exchange waits until each peer has fresh counts from every other.
func exchange(t *testing.T, peers ...*peer) {
	t.Helper()
	want := Counts{Seq: seq.Add(1), Servers: 5, Ready: 3, Allocated: 2, FreePorts: 995}
	for _, from := range peers {
		from.Publish(want)
	}
	for _, from := range peers {
		for _, to := range peers {
			eventually(t, to.cfg.Name+" hears "+from.cfg.Name, func() bool {
				m := to.view(from.cfg.Name)
				return m.Alive && m.Counts == want && m.Addr == from.Addr() && m.Role == from.cfg.Role && m.RPCPort == 9371
			})
		}
	}
}

func TestCountsArriveDespiteSilentSeeds(t *testing.T) {
	t.Parallel()
	a, b := start(t, "a"), start(t, "b")
	addrs := []netip.AddrPort{a.Addr(), b.Addr()}
	for range 20 {
		silent, err := net.Listen("tcp", loopback.String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = silent.Close() })
		addrs = append(addrs, netip.MustParseAddrPort(silent.Addr().String()))
	}
	c := start(t, "c", seeds(addrs...), func(p *peer) { p.cfg.Role = RoleCoordinator })
	for i := range uint64(100_000) {
		a.Publish(Counts{Seq: i})
	}
	exchange(t, a, b, c)
	if peers := a.Peers(); len(peers) != 2 || !slices.Contains(peers, b.Addr()) || !slices.Contains(peers, c.Addr()) {
		t.Errorf("a's peers are %v", peers)
	}
	b.stop()
	eventually(t, "b has left", func() bool { return !c.view("b").Alive })
}

func TestOtherInstallsNeverMerge(t *testing.T) {
	t.Parallel()
	for name, option := range map[string]func(*peer){
		"key":   func(p *peer) { p.keys.Store([][]byte{key(2)}) },
		"label": func(p *peer) { p.label.Store("other") },
	} {
		t.Run(name, func(t *testing.T) {
			a := start(t, "a")
			b := start(t, "b", option, seeds(a.Addr()))
			for _, pair := range [][2]*peer{{a, b}, {b, a}} {
				if _, err := pair[0].session.Load().list.Join([]string{pair[1].Addr().String()}); err == nil {
					t.Error("the join succeeded")
				}
			}
			if len(a.Members()) != 1 || len(b.Members()) != 1 {
				t.Fatalf("merged: %v and %v", a.Members(), b.Members())
			}
			b.keys.Store(a.keys.Load())
			b.label.Store(a.label.Load())
			exchange(t, a, b)
		})
	}
}

func TestPartitionHealsWithoutSeeds(t *testing.T) {
	t.Parallel()
	a := start(t, "a", fast)
	farSide := func(p *peer) {
		p.unreachable = func(addr string) bool { return a.cut.Load() && addr == a.Addr().String() }
	}
	b := start(t, "b", fast, farSide, restored(a.Addr()))
	c := start(t, "c", fast, farSide, restored(a.Addr()))
	exchange(t, a, b, c)
	a.cut.Store(true) // a has neither seeds nor restored peers, and b and c are never alone
	eventually(t, "both sides see the loss", func() bool {
		return !a.view("b").Alive && !a.view("c").Alive && !b.view("a").Alive && !c.view("a").Alive
	})
	a.cut.Store(false)
	exchange(t, a, b, c)
}

func TestRestart(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"crash, same address", "crash, new address", "leave, same address", "leave, new address"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// An address of its own keeps other sockets off the port while the agent is down.
			home := func(p *peer) { p.cfg.Bind = netip.MustParseAddrPort("127.0.0.2:0"); p.cfg.Advertise = p.cfg.Bind }
			old := start(t, "a", home)
			c := start(t, "c", seeds(old.Addr()))
			exchange(t, old, c)
			crash := strings.HasPrefix(name, "crash")
			old.cut.Store(crash)
			peers := old.Peers()
			old.stop()

			option := restored(peers...)
			if strings.HasSuffix(name, "same address") { // with nothing restored
				option = func(p *peer) { p.cfg.Bind, p.cfg.Advertise = old.Addr(), old.Addr() }
			}
			began := time.Now()
			a := start(t, "a", option)
			eventually(t, "c sees the new process", func() bool { return c.view("a").Started.After(began) })
			t.Logf("seen after %s", time.Since(began))
			if m := c.view("a"); !m.Alive || m.Counts != (Counts{}) || len(c.Members()) != 2 {
				t.Errorf("the old process stuck: %+v", c.Members())
			}
			exchange(t, a, c)
		})
	}
}

// No seed or lost member leads anyone to dial here: only a's noticing c's probes can join them.
func TestProbeForAnEarlierProcessLeadsToAJoin(t *testing.T) {
	t.Parallel()
	a, c := start(t, "a"), start(t, "c")
	_, _ = c.session.Load().list.Ping("a@0", net.UDPAddrFromAddrPort(a.Addr())) // goes unanswered
	exchange(t, a, c)
}

func TestKeyRotation(t *testing.T) {
	t.Parallel()
	a := start(t, "a")
	b := start(t, "b", seeds(a.Addr()))
	for _, stage := range [][][]byte{{key(1), key(2)}, {key(2), key(1)}, {key(2)}} {
		for _, p := range []*peer{a, b} {
			p.keys.Store(stage)
			eventually(t, "the keys are in use", func() bool { return slices.EqualFunc(p.session.Load().ring.GetKeys(), stage, bytes.Equal) })
			exchange(t, a, b)
		}
	}
	if _, err := start(t, "stale").session.Load().list.Join([]string{a.Addr().String()}); err == nil {
		t.Error("the dropped key still joins")
	}
}

func TestAMessageReachesTheMemberThatItNames(t *testing.T) {
	t.Parallel()
	got := make(chan string, 4)
	coordinator := func(p *peer) { p.cfg.Role = RoleCoordinator }
	listen := func(as string) func(*peer) {
		return func(p *peer) { p.cfg.OnMessage = func(message []byte) { got <- as + " has " + string(message) } }
	}
	a := start(t, "a", coordinator)
	b := start(t, "b", coordinator, listen("the coordinator"), seeds(a.Addr()))
	start(t, "b", listen("the agent"), seeds(a.Addr()))
	eventually(t, "a knows both", func() bool {
		return len(a.Live(RoleAgent)) == 1 && slices.Equal(a.Live(RoleCoordinator), []string{"b"})
	})

	if err := a.Send(RoleCoordinator, "b", []byte("news")); err != nil {
		t.Fatal(err)
	}
	if heard := <-got; heard != "the coordinator has news" {
		t.Error(heard)
	}
	b.stop()
	eventually(t, "b has gone", func() bool { return len(a.Live(RoleCoordinator)) == 0 })
	for _, name := range []string{"b", "stranger"} {
		if err := a.Send(RoleCoordinator, name, nil); err == nil {
			t.Errorf("a message to %s was taken", name)
		}
	}
}
