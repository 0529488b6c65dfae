package mesh

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	rejoinTick    = 250 * time.Millisecond
	idleTick      = time.Second // while nobody is missing
	joinsPerRound = 8
	joinsInFlight = 64
	urgentRetry   = time.Second      // the longest wait for a seed, or for anyone while we are alone
	lostRetry     = 10 * time.Second // the longest wait for a lost member in a small mesh
	forgetAfter   = time.Hour
)

type attempt struct {
	running bool
	last    time.Time
	wait    time.Duration
}

type joinResult struct {
	addr netip.AddrPort
	err  error
}

// rejoin keeps dialling whoever should be a member and is not, since memberlist never does.
func (s *session) rejoin(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	attempts := map[netip.AddrPort]*attempt{}
	results := make(chan joinResult, joinsInFlight)
	running := 0
	tick := time.NewTicker(rejoinTick)
	defer tick.Stop()

	round := func(caller netip.AddrPort) {
		missing := s.missing(caller)
		maps.DeleteFunc(attempts, func(addr netip.AddrPort, a *attempt) bool { return missing[addr] == 0 && !a.running })
		if len(missing) > 0 {
			tick.Reset(rejoinTick)
		} else {
			tick.Reset(idleTick)
		}
		now := time.Now()
		var due []netip.AddrPort
		for addr, longest := range missing {
			a := attempts[addr]
			if a == nil {
				a = &attempt{}
				if longest > lostRetry {
					// Everyone in a large mesh sees a loss at once. Only a few should dial at once.
					a.last, a.wait = now.Add(-rand.N(longest)), longest
				}
				attempts[addr] = a
			}
			if a.wait = min(a.wait, longest); !a.running && now.Sub(a.last) >= a.wait {
				due = append(due, addr)
			}
		}
		// Longest waiting first, so that dead seeds cannot starve a new one.
		slices.SortFunc(due, func(a, b netip.AddrPort) int { return attempts[a].last.Compare(attempts[b].last) })
		for _, addr := range due[:min(len(due), joinsPerRound, joinsInFlight-running)] {
			attempts[addr].running, attempts[addr].last = true, now
			running++
			wg.Go(func() {
				_, err := s.list.Join([]string{addr.String()})
				results <- joinResult{addr, err}
			})
		}
	}

	round(netip.AddrPort{})
	for {
		select {
		case <-ctx.Done():
			return
		case r := <-results:
			running--
			a := attempts[r.addr]
			a.running = false
			// Members that hold each other dead need a second exchange after the first has made
			// them refute it, so success leads to an early retry. It still backs off, because an
			// address may answer for a member that advertises another.
			if r.err == nil && a.wait > urgentRetry {
				a.wait = 0
			}
			a.wait = max(2*a.wait, rejoinTick/2)
		case caller := <-s.mesh.callers:
			round(caller)
		case <-s.mesh.nudge:
			for _, a := range attempts {
				a.wait = min(a.wait, rejoinTick/2)
			}
			round(netip.AddrPort{})
		case <-tick.C:
			round(netip.AddrPort{})
		}
	}
}

// missing maps each address worth dialling to the longest wait between tries.
func (s *session) missing(caller netip.AddrPort) map[netip.AddrPort]time.Duration {
	m := s.mesh
	members := m.table.roster()
	out := map[netip.AddrPort]time.Duration{}
	add := func(longest time.Duration, addrs ...netip.AddrPort) {
		for _, addr := range addrs {
			if addr = canonical(addr); addr.IsValid() && addr.Port() != 0 && !addr.Addr().IsUnspecified() && addr != s.advertised && !members.isLive(addr) {
				out[addr] = longest
			}
		}
	}
	retry := urgentRetry
	if !slices.ContainsFunc(members.live, func(addr netip.AddrPort) bool { return addr != s.advertised }) {
		add(urgentRetry, m.cfg.Peers...)
	} else if len(members.lost) > 0 {
		retry = lostRetry * time.Duration(1+len(members.live)/16)
		m.table.forgetLostBefore(time.Now().Add(-forgetAfter))
	}
	add(retry, members.lost...)
	if m.cfg.Seeds != nil {
		add(urgentRetry, m.cfg.Seeds()...)
	}
	add(urgentRetry, caller)
	return out
}
