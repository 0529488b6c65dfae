package sdk

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"berth.dev/berth/agent/internal/health"
)

const (
	// headerReportsEvery is on each call of a relay that reports every such period in which the game sent no ping.
	headerReportsEvery = "Berth-Reports-Every"
	// headerCallIn, on a reply, asks the relay for any call after this duration. A reservation ends only once one has come.
	headerCallIn = "Berth-Call-In"
	// headerRun names the run on a call over the network. On the reply it says that the run is served here.
	headerRun = "Berth-Run"
)

// contact follows the calls of a relay that is never quiet for long.
type contact struct {
	mu sync.Mutex
	// The contact began at since, and breaks at until unless another call follows the last.
	since, last, until time.Time
}

func (e *endpoint) heard(r *http.Request, now time.Time) {
	if through, ok := r.Context().Value(socketKey{}).(*socket); ok {
		through.use(now)
	}
	period, err := time.ParseDuration(r.Header.Get(headerReportsEvery))
	if err != nil {
		return
	}
	c := &e.contact
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.After(c.until) {
		c.since = now
	}
	// A ping covers one period, the last ping that it covers excuses the next, and the report follows a third.
	c.last, c.until = now, now.Add(3*period+time.Second)
}

// Contact tells of the path to a run's relay. It does not wait for the backend.
func (s *Server) Contact(run string, now time.Time) health.Contact {
	found, ok := s.endpoints.Load(run)
	if !ok {
		return health.Contact{}
	}
	e := found.(*endpoint)
	e.contact.mu.Lock()
	since, last, until := e.contact.since, e.contact.last, e.contact.until
	e.contact.mu.Unlock()
	c := health.Contact{Reports: !until.IsZero(), Last: last}
	switch socket := e.socket.Load(); {
	case until.After(now):
		c.Since = since
	case !socket.inPlace():
		c.Lost = true
	case socket.used.Load() == nil:
		c.Lost = !socket.inherited
	case !c.Reports:
		c.Since = *socket.used.Load()
	}
	return c
}

// Beside serves, on the port of next, the relays that cannot reach their sockets. A call must name its run and come
// from that run's pod. Any other learns nothing, not even whether the run exists.
func (s *Server) Beside(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		run := r.Header.Get(headerRun)
		if run == "" {
			next.ServeHTTP(w, r)
			return
		}
		found, ok := s.endpoints.Load(run)
		if !ok || !s.fromPod(run, r.RemoteAddr) {
			http.Error(w, "no such run has a pod at this address", http.StatusForbidden)
			return
		}
		e := found.(*endpoint)
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(e.open, cancel)()
		// A caller that stops reading or writing must not hold up the agent's shutdown.
		control := http.NewResponseController(w)
		defer context.AfterFunc(e.open, func() {
			_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now())
		})()
		w.Header().Set(headerRun, run)
		e.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (s *Server) fromPod(run, remote string) bool {
	from, err := netip.ParseAddrPort(remote)
	return err == nil && slices.Contains(s.backend.PodIPs(run), from.Addr().Unmap().String())
}
