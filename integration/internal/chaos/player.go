package chaos

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/agentpb"
	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/gameclient"
	"berth.dev/berth/integration/internal/rig"
)

const (
	requestTimeout = 3 * time.Second
	packetEvery    = 200 * time.Millisecond
	packetsPerLook = 5
	// exitOneIn is how rarely a match ends its game. The others give their server back, which needs no new pod.
	exitOneIn = 8
	// stayers is how many players play long matches, which last through the spells when no server is to be had.
	stayers = 4
)

// A player is a matchmaker and its customer, who play one match after another. Those with an even id use keys.
type player struct {
	*run
	id      int
	random  *rand.Rand
	silence time.Duration
	// clients have their own connections, and so often reach different replicas.
	clients [2]*rig.Allocator
	tickets int
}

func (p *player) keyed() bool { return p.id%2 == 0 }

func (p *player) attend() {
	for !p.calmed() {
		p.tickets++
		ticket := fmt.Sprintf("p%d-%d", p.id, p.tickets)
		if reply := p.obtain(ticket); reply != nil {
			p.play(ticket, reply)
		} else {
			time.Sleep(2 * packetEvery)
		}
	}
}

func (p *player) calmed() bool {
	select {
	case <-p.calm:
		return true
	default:
		return false
	}
}

// obtain sends a ticket without a key once. It never gives up a key, for which a server may be waiting, and sends
// it through both clients at the same moment.
func (p *player) obtain(ticket string) *allocation.AllocationResponse {
	if !p.keyed() {
		return p.request(ticket, p.transport(p.random.IntN(2)))
	}
	for overdue := time.Now().Add(rig.Patience); time.Now().Before(overdue); time.Sleep(2 * packetEvery) {
		var twin *allocation.AllocationResponse
		var group sync.WaitGroup
		first, second := p.transport(0), p.transport(1)
		group.Go(func() { twin = p.request(ticket, second) })
		reply := p.request(ticket, first)
		group.Wait()
		if reply != nil {
			return reply
		} else if twin != nil {
			return twin
		}
		if !p.calmed() {
			overdue = time.Now().Add(rig.Patience)
		}
	}
	p.trouble("key %s got no server within %s of the last fault", ticket, rig.Patience)
	return nil
}

func (p *player) transport(client int) rig.AllocateFunc {
	return []rig.AllocateFunc{p.clients[client].GRPC, p.clients[client].REST}[p.random.IntN(2)]
}

func (p *player) request(ticket string, allocate rig.AllocateFunc) *allocation.AllocationResponse {
	ctx, cancel := context.WithTimeout(p.Ctx, requestTimeout)
	defer cancel()
	req := p.Request(setName)
	req.Metadata = &allocation.MetaPatch{Annotations: map[string]string{ticketKey: ticket}}
	op := Op{Verb: Allocate, Ticket: ticket, Keyed: p.keyed(), Call: p.now()}
	reply, err := allocate(ctx, req, when(p.keyed(), ticket))
	switch op.Code = status.Code(err); op.Code {
	case codes.OK:
		op.Seat = seatOf(reply)
	case codes.ResourceExhausted, codes.Unavailable, codes.DeadlineExceeded, codes.Canceled:
		reply = nil
	default:
		reply = nil
		p.trouble("ticket %s got an answer that no fault explains: %v", ticket, err)
	}
	p.record(op)
	return reply
}

func seatOf(reply *allocation.AllocationResponse) Seat {
	return Seat{reply.GetGameServerName(), rig.ReplyAddress(reply)}
}

// play exchanges packets with the game for a few seconds, checks on the allocation meanwhile, and ends the match.
func (p *player) play(ticket string, reply *allocation.AllocationResponse) {
	base := Op{Ticket: ticket, Keyed: p.keyed(), Seat: seatOf(reply)}
	length := between(p.random, 2*time.Second, 6*time.Second)
	if p.id < stayers {
		length *= 5
	}
	end, repeat := time.Now().Add(length), p.transport(p.random.IntN(2))
	var own, id string
	for n := 0; n == 0 || time.Now().Before(end) && !p.calmed(); n++ {
		op := base
		op.Verb, op.Call = Play, p.now()
		ctx, cancel := context.WithTimeout(p.Ctx, p.silence)
		answer, _ := p.Player("udp", base.Seat.Address).Send(ctx, ticket) // no answer is recorded as such
		cancel()
		op.Name, op.Instance = answer.Name, answer.Instance
		p.record(op)
		if n == 0 {
			own = answer.Instance
		}
		if answer.Instance == "" || answer.Instance != own {
			return
		}
		if n%packetsPerLook == 0 {
			id = cmp.Or(p.look(base, reply.GetNodeName()), id)
		}
		time.Sleep(packetEvery)
	}
	if p.keyed() {
		p.request(ticket, repeat)
	}
	id = cmp.Or(p.look(base, reply.GetNodeName()), id)
	p.finish(base, own, when(p.random.IntN(exitOneIn) > 0, id))
}

// look returns the id of the server's allocation. It records nothing while the agent is down.
func (p *player) look(op Op, node string) (id string) {
	op.Verb, op.Call, op.State = Look, p.now(), "absent"
	ctx, cancel := context.WithTimeout(p.Ctx, requestTimeout)
	defer cancel()
	var page struct{ Servers []json.RawMessage }
	if p.AgentDebug(ctx, node, "/debug/servers", &page) != nil {
		return ""
	}
	for _, text := range page.Servers {
		s := &agentpb.Server{}
		if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(text, s); err != nil {
			p.trouble("the agent of %s lists a server that cannot be read: %v", node, err)
			return ""
		}
		if ports := s.GetSpec().PublicPorts(); s.Key() == p.Namespace+"/"+op.Seat.Name && strings.HasSuffix(op.Seat.Address, fmt.Sprint(":", ports[0].Port)) {
			op.State = strings.TrimSpace(s.GetState() + " " + when(s.Phase().Ended(), s.GetReason()))
			id = s.GetAllocation().GetId()
		}
	}
	p.record(op)
	return id
}

// finish releases the allocation id, if there is one. Otherwise it sends EXIT once, on a connection that the player's
// own game has just answered, so it can end no other.
func (p *player) finish(base Op, own, id string) {
	op := base
	op.Verb, op.Call = Play, p.now()
	err := rig.Poll(p.Ctx, p.silence, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		conn, err := p.Cluster.Hub().Dial(ctx, "tcp", base.Seat.Address)
		if err != nil {
			return err
		}
		defer conn.Close()
		answer, err := gameclient.Exchange(conn, base.Ticket, requestTimeout)
		if err != nil {
			return err
		}
		op.Name, op.Instance = answer.Name, answer.Instance
		p.record(op)
		if answer.Instance == own && id == "" {
			base.Verb, base.Call = Finish, p.now()
			_, _ = gameclient.Exchange(conn, "EXIT 0", requestTimeout) // the game's last words may be lost with its pod
			p.record(base)
		}
		return nil
	})
	if err != nil {
		p.record(op)
	} else if op.Instance == own && id != "" {
		p.release(base, own, id)
	}
}

// release returns the server to Ready, as "berth release" does. Naming the allocation makes a late write harmless.
func (p *player) release(op Op, own, id string) {
	op.Verb, op.Call, op.Instance = Finish, p.now(), own
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationRelease, id)
	err := rig.Poll(p.Ctx, rig.Patience, func(ctx context.Context) error {
		_, err := p.Berth.Servers(p.Namespace).Patch(ctx, op.Seat.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	if err != nil {
		p.trouble("ticket %s could not release %s: %v", op.Ticket, op.Seat, err)
	}
	p.record(op)
}
