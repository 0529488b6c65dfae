package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/gameclient"
	"berth.dev/berth/integration/internal/rig"
)

const (
	packetEvery    = 200 * time.Millisecond
	packetsPerLook = 5
	// exitTimeout outlasts TCP's retries through a partition.
	exitTimeout = 15 * time.Second
)

// A match is one ticket's use of a server. The fields down to end do not change once it is open.
type match struct {
	*run
	// op is the request that got the server.
	op        Op
	set, node string
	end       time.Time

	// own is the process that first answered, and id the allocation's as the agent last gave it.
	own, id string
}

// begin returns the match that an answer grants, or nil. The caller must close it.
func (r *run) begin(a answer, set string, length time.Duration) *match {
	if !a.granted() {
		return nil
	}
	m := &match{run: r, op: a.Op, set: set, node: a.node, end: time.Now().Add(length)}
	if !r.servers.open(m) {
		r.record(m.step(Finish))
		return nil
	}
	return m
}

func (m *match) close() { m.servers.close(m) }

// step begins an op of the match.
func (m *match) step(verb Verb) Op {
	return Op{Verb: verb, Ticket: m.op.Ticket, Keyed: m.op.Keyed, Fault: m.op.Fault, Seat: m.op.Seat, Call: m.now()}
}

// play exchanges packets with the game until the match's end or the calm, and checks on the allocation meanwhile.
// It reports whether one process answered throughout.
func (m *match) play() bool {
	for n := 0; n == 0 || time.Now().Before(m.end) && !m.calmed(); n++ {
		op := m.step(Play)
		ctx, cancel := context.WithTimeout(m.Ctx, m.opts.Silence)
		answer, _ := m.Player("udp", op.Seat.Address).Send(ctx, "JOIN "+op.Ticket) // no answer is recorded as such
		cancel()
		op.Name, op.Instance = answer.Name, answer.Instance
		m.record(op)
		if m.own == "" {
			m.own = answer.Instance
		}
		if answer.Instance == "" || answer.Instance != m.own {
			return false
		}
		if n == 0 { // The process's start must be on record even if the match is cut short.
			if game, err := m.visit(m.Ctx); err == nil {
				game.Close()
			}
		}
		if n%packetsPerLook == 0 {
			m.inspect()
		}
		time.Sleep(packetEvery)
	}
	return true
}

// inspect looks at the agent's record, and at a lobby's list. A lost journal takes the list with it.
func (m *match) inspect() {
	if m.set != lobbySet {
		m.look()
		return
	}
	count, err := m.count()
	if s := m.look(); err == nil && s != nil && reasons.Reason(s.GetReason()) != reasons.JournalLost {
		m.record(count)
	}
}

// look returns the agent's record of the server, or nil. It records nothing while the agent is down.
func (m *match) look() *agentpb.Server {
	op := m.step(Look)
	ctx, cancel := context.WithTimeout(m.Ctx, requestTimeout)
	defer cancel()
	s, err := m.agentRecord(ctx)
	if err == nil && s == nil {
		// An agent without a journal lists no server until it has read its node's pods, and is not ready until then.
		if err = m.agentReady(ctx, m.node); err == nil {
			s, err = m.agentRecord(ctx)
		}
	}
	if err != nil {
		return nil
	}
	if op.State = "absent"; s != nil {
		op.State, m.id = strings.TrimSpace(s.GetState()+" "+when(s.Phase().Ended(), s.GetReason())), s.GetAllocation().GetId()
	}
	m.record(op)
	return s
}

func (m *match) agentRecord(ctx context.Context) (*agentpb.Server, error) {
	servers, err := m.agentServers(ctx, m.node)
	for _, s := range servers {
		if s.Key() == m.Namespace+"/"+m.op.Seat.Name && strings.HasSuffix(m.op.Seat.Address, fmt.Sprint(":", s.GetSpec().PublicPorts()[0].Port)) {
			return s, nil
		}
	}
	return nil, err
}

func (r *run) agentServers(ctx context.Context, node string) (servers []*agentpb.Server, err error) {
	var page struct{ Servers []json.RawMessage }
	if err := r.AgentDebug(ctx, node, "/debug/servers", &page); err != nil {
		return nil, err
	}
	for _, text := range page.Servers {
		s := &agentpb.Server{}
		if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(text, s); err != nil {
			r.trouble("the agent of %s lists a server that cannot be read: %v", node, err)
			return nil, err
		}
		servers = append(servers, s)
	}
	return servers, nil
}

func (r *run) agentReady(ctx context.Context, name string) error {
	node, err := r.Cluster.Node(name)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(node.IP(), "9372")+"/readyz", nil)
	if err != nil {
		return err
	}
	resp, err := rig.HTTP(node.Network()).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the agent of %s is not ready", name)
	}
	return nil
}

// finish ends a match that has been played, by the game's exit or by releasing the server. A player who has never
// reached the agent has no allocation to name, and so cannot release.
func (m *match) finish(exit bool) {
	m.inspect()
	op := m.step(Play)
	game, err := m.connect()
	if err != nil {
		m.record(op)
		return
	}
	defer game.Close()
	op.Name, op.Instance = game.name, game.instance
	m.record(op)
	switch {
	case game.instance != m.own:
	case exit || m.id == "":
		m.exit(game, 0)
	default:
		m.release()
	}
}

// release returns the server to Ready, as "berth release" does. Naming the allocation makes a late write harmless.
func (m *match) release() {
	op := m.step(Finish)
	op.Instance, op.Ending = m.own, reasons.Released
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationRelease, m.id)
	tries := 0
	err := rig.Poll(m.Ctx, rig.Patience, func(ctx context.Context) error {
		_, err := m.Berth.Servers(m.Namespace).Patch(ctx, op.Seat.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if !apierrors.IsNotFound(err) {
			tries++
		} else if tries > 0 { // An earlier try lost only its reply, and the set had no more use for the server.
			return nil
		}
		return err
	})
	if err != nil {
		m.trouble("ticket %s could not release %s: %v", op.Ticket, op.Seat, err)
	} else if m.set == lobbySet {
		m.servers.noteHostLeft(m.id)
	}
	m.record(op)
}

// A process is a connection that a game has answered, so that a command on it can reach no other game.
type process struct {
	net.Conn
	name, instance string
}

func (p process) ask(request string) (string, error) {
	reply, err := gameclient.Exchange(p, request, requestTimeout)
	return reply.Text, err
}

// connect visits the match's address until some game answers, or the silence has been too long.
func (m *match) connect() (game process, err error) {
	err = rig.Poll(m.Ctx, m.opts.Silence, func(ctx context.Context) (err error) {
		game, err = m.visit(ctx)
		return err
	})
	return game, err
}

// visit connects to the match's address once, and records what the game there knows. The caller must close the process.
func (m *match) visit(ctx context.Context) (process, error) {
	op := m.step(Visit)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	conn, err := m.Cluster.Hub().Dial(ctx, "tcp", op.Seat.Address)
	if err != nil {
		return process{}, err
	}
	var started time.Time
	reply, err := gameclient.Exchange(conn, "STARTED", requestTimeout)
	if err == nil {
		started, err = time.Parse(time.RFC3339Nano, reply.Text)
	}
	game := process{conn, reply.Name, reply.Instance}
	if err == nil {
		op.Tickets, err = game.ask("CALLERS")
	}
	if err != nil {
		conn.Close()
		return process{}, err
	}
	op.Name, op.Instance, op.Started = game.name, game.instance, started.Sub(m.start)
	m.record(op)
	return game, nil
}

// exit ends the match with its process. It reports whether the process was seen to go, which a fault can hide.
func (m *match) exit(game process, code int) bool {
	finish, exit := m.step(Finish), m.step(Exit)
	err := game.SetDeadline(time.Now().Add(exitTimeout))
	if err == nil {
		_, err = fmt.Fprintln(game, "EXIT", code)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, game)
	}
	gone := err == nil || errors.Is(err, syscall.ECONNRESET)
	if exit.Ending = reasons.Exited; code != 0 {
		exit.Ending = reasons.Crashed
	}
	if exit.Instance = game.instance; gone {
		m.record(exit)
	}
	m.record(finish)
	return gone
}
