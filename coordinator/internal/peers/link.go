package peers

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/api/reasons"
)

const (
	// askEvery is the rest between two questions for a peer's summary, which are also its heartbeat.
	askEvery = 250 * time.Millisecond
	// silentAfter, with two round trips, is how old a summary may be. Then nothing is known of the peer.
	silentAfter = time.Second
	// connectWithin is how long requests wait for a new link's first answer.
	connectWithin = 2 * time.Second
	// hangUpAfter ends a connection that has given no answer but errors, and with it the calls that it carries.
	hangUpAfter = 3 * time.Second
	// redialAfter rises while a peer keeps failing.
	redialAfter, redialAtMost = 50 * time.Millisecond, 500 * time.Millisecond
	// roundTrips is how many of the latest give the round trip. The least counts, since the rest is noise.
	roundTrips = 8
)

// address is all that a link is made from.
type address struct {
	endpoints, namespaces  string // each joined by spaces
	secretSpace, secret    string
	serverName, additional string // additional has PEM certificates to trust
}

// Heard is what is known of a cluster at one moment.
type Heard struct {
	// Answers says that requests can be sent now. Otherwise Pending says that this may change within a round trip or two.
	Answers, Pending bool
	reasons.Cause
	// Since is when Answers last changed.
	Since    time.Time
	Endpoint string
	Conn     *grpc.ClientConn
	// Summary is nil unless the peer answers, and has Berth's service.
	Summary   *peerpb.Summary
	RoundTrip time.Duration
	// Expires is when this side's certificate does.
	Expires time.Time

	asked time.Time // when the question was sent that brought the summary
}

// link keeps one connection to a peer, and asks it for its summary.
type link struct {
	address
	cfg  *Config
	stop context.CancelFunc
	last atomic.Pointer[Heard]
	keys atomic.Pointer[keys]
}

func newLink(a address, cfg *Config) *link {
	l := &link{address: a, cfg: cfg}
	l.last.Store(&Heard{Cause: reasons.Cause{Reason: reasons.Connecting, Message: "it has not answered yet"}, Since: time.Now(), Endpoint: l.endpoint(0)})
	return l
}

func (l *link) endpoint(turn int) string {
	all := strings.Split(l.endpoints, " ")
	endpoint := all[turn%len(all)]
	if _, _, err := net.SplitHostPort(endpoint); err != nil {
		return net.JoinHostPort(strings.Trim(endpoint, "[]"), "443")
	}
	return endpoint
}

// heard applies the clock to the latest news, so that a question which hangs shows without anybody's help.
func (l *link) heard(now time.Time) Heard {
	h := *l.last.Load()
	switch silent := h.asked.Add(silentAfter + 2*h.RoundTrip); {
	case h.Reason == reasons.Connecting:
		h.Pending = now.Sub(h.Since) < connectWithin
	case !h.Answers:
	case now.After(silent):
		h.Answers, h.Summary, h.Since = false, nil, silent
		h.Cause = reasons.Cause{Reason: reasons.NoAnswer, Message: h.Endpoint + " has stopped answering"}
	case h.Conn.GetState() != connectivity.Ready: // as when one of its replicas stops
		h.Answers, h.Pending = false, true
	}
	if k := l.keys.Load(); k != nil {
		h.Expires = k.expires
	}
	return h
}

func (l *link) record(h Heard) {
	now, was := time.Now(), l.last.Load()
	if h.Since = now; was.Answers == h.Answers && (!h.Answers || l.heard(now).Reason != reasons.NoAnswer) {
		h.Since = was.Since
	} else if !h.Answers && l.heard(now).Reason == reasons.NoAnswer {
		h.Since = l.heard(now).Since
	}
	l.last.Store(&h)
	if was.Answers && !h.Answers || !h.Answers && was.Reason != h.Reason {
		l.cfg.Log.Warn("a peer does not answer; its requests go elsewhere", "endpoint", h.Endpoint, "reason", h.Reason, "error", h.Message)
	} else if !was.Answers && h.Answers {
		l.cfg.Log.Info("a peer answers", "endpoint", h.Endpoint, "reason", h.Reason)
	}
}

func (l *link) run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	loaded := make(chan struct{})
	group.Go(func() { l.followSecret(ctx, loaded) })
	select {
	case <-loaded:
	case <-ctx.Done():
	}
	for turn, rest := 0, redialAfter; ctx.Err() == nil; turn, rest = turn+1, min(2*rest, redialAtMost) {
		if k := l.keys.Load(); k.err != nil {
			l.record(Heard{Endpoint: l.endpoint(turn), Cause: reasons.Cause{Reason: reasons.BadCredentials, Message: k.err.Error()}})
		} else if l.converse(ctx, l.endpoint(turn), k) {
			rest = redialAfter
		}
		select {
		case <-ctx.Done():
		case <-time.After(rest):
		}
	}
}

// converse asks over one connection until that fails or the keys change. It reports whether it was ever answered.
func (l *link) converse(ctx context.Context, endpoint string, k *keys) (answered bool) {
	fail := func(err error) {
		if ctx.Err() == nil {
			l.record(Heard{Endpoint: endpoint, Cause: reasons.Cause{Reason: reasons.NoAnswer, Message: fmt.Sprintf("%s: %.500s", endpoint, status.Convert(err).Message())}})
		}
	}
	conn, err := l.dial(endpoint, k.tls)
	if err != nil {
		fail(err)
		return false
	}
	defer conn.Close()
	var latest []time.Duration
	lastAnswer := time.Now()
	for question := (&peerpb.SummaryRequest{Namespaces: strings.Split(l.namespaces, " ")}); l.keys.Load() == k; {
		asking, cancel := context.WithTimeout(ctx, hangUpAfter)
		connect(asking, conn)
		asked := time.Now()
		summary, err := peerpb.NewPeerClient(conn).Summarize(asking, question)
		cancel()
		switch code := status.Code(err); {
		case code == codes.OK || code == codes.Unimplemented:
			latest = append(latest[max(0, len(latest)-roundTrips+1):], time.Since(asked))
			summary.Bound()
			l.record(Heard{
				Answers: true, Cause: causeOf(summary, question), Endpoint: endpoint, Conn: conn, Summary: summary, RoundTrip: slices.Min(latest), asked: asked,
			})
			answered, lastAnswer = true, time.Now()
		case code == codes.DeadlineExceeded || conn.GetState() != connectivity.Ready || time.Since(lastAnswer) > hangUpAfter:
			fail(err)
			return answered
		default: // the connection is sound, and may be carrying calls
			fail(err)
		}
		resting, cancel := context.WithTimeout(ctx, askEvery)
		conn.WaitForStateChange(resting, connectivity.Ready)
		if cancel(); ctx.Err() != nil {
			break
		}
	}
	return answered
}

// connect keeps the handshake out of the round trip. A failure shows in the call that follows.
func connect(ctx context.Context, conn *grpc.ClientConn) {
	for state := conn.GetState(); state == connectivity.Idle || state == connectivity.Connecting; state = conn.GetState() {
		if conn.Connect(); !conn.WaitForStateChange(ctx, state) {
			return
		}
	}
}

func (l *link) dial(endpoint string, config *tls.Config) (*grpc.ClientConn, error) {
	config = config.Clone()
	config.ServerName = l.serverName
	// A call is never repeated behind our back: a peer without keys would take a second server.
	return grpc.NewClient("passthrough:///"+endpoint, grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(1<<20), grpc.WithStaticConnWindowSize(4<<20), l.cfg.Tracer.CallsToPeer())
}

func causeOf(summary *peerpb.Summary, question *peerpb.SummaryRequest) reasons.Cause {
	if summary == nil {
		return reasons.Cause{Reason: reasons.AnswersPlainly, Message: "it has only Agones's allocator service"}
	}
	denied := slices.DeleteFunc(slices.Clone(question.GetNamespaces()), func(name string) bool { return summary.GetNamespaces()[name] != nil })
	if len(denied) > 0 {
		return reasons.Cause{Reason: reasons.NotShared, Message: "the certificate does not allow the namespace " + strings.Join(denied, ", ")}
	}
	return reasons.Cause{Reason: reasons.Answers}
}
