package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/integration/internal/gameclient"
	"berth.dev/berth/integration/internal/rig"
)

const (
	joiners = 3
	// A list takes a value only once, so only the counter can show a join that one lobby applied twice.
	playersList  = "players"
	joinsCounter = "joins"
	// unnamedLobby stands for a lobby that has lost the annotation with its ticket.
	unnamedLobby = "?"
)

func askToJoin(req *allocation.AllocationRequest, ticket string) {
	req.Scheduling = allocation.AllocationRequest_Distributed
	selector := req.GetGameServerSelectors()[0]
	selector.GameServerState = allocation.GameServerSelector_ALLOCATED
	selector.Lists = map[string]*allocation.ListSelector{playersList: {MinAvailable: 1}}
	req.Lists = map[string]*allocation.ListAction{playersList: {AddValues: []string{ticket}}}
	req.Counters = map[string]*allocation.CounterAction{joinsCounter: {Action: wrapperspb.String("Increment"), Amount: wrapperspb.Int64(1)}}
}

// joinLobbies asks for places in the lobbies that others have opened. It repeats a key while the outcome is unknown,
// and once more after it has a place.
func (p *player) joinLobbies() {
	for ; !p.calmed(); time.Sleep(askEvery) {
		ticket := p.ticket(Join, p.keyed, "")
		send := func() answer { return p.request(ticket, lobbySet, p.transport(p.random.IntN(2))) }
		a := send()
		for overdue := time.Now().Add(rig.Patience); p.keyed && a.unknown() && !p.calmed() && time.Now().Before(overdue); a = send() {
			time.Sleep(askEvery)
		}
		if p.keyed && a.joined() {
			send()
		}
	}
}

// count has the lobby's game read its list and its counter through the SDK, in one call.
func (m *match) count() (Op, error) {
	op := m.step(Count)
	ctx, cancel := context.WithTimeout(m.Ctx, time.Second)
	defer cancel()
	conn, err := m.Cluster.Hub().Dial(ctx, "tcp", op.Seat.Address)
	if err != nil {
		return op, err
	}
	defer conn.Close()
	reply, err := gameclient.Exchange(conn, "SDK GET /gameserver", time.Second)
	if err != nil {
		return op, err
	}
	body, ok := strings.CutPrefix(reply.Text, "200 ")
	if !ok {
		return op, fmt.Errorf("the SDK answered %s", reply.Text)
	}
	var server struct {
		Status struct {
			Counters map[string]struct {
				Count int `json:",string"`
			}
			Lists map[string]struct{ Values []string }
		}
	}
	if err := json.Unmarshal([]byte(body), &server); err != nil {
		m.trouble("the SDK shows %s in a form that cannot be read: %v", op.Seat, err)
		return op, err
	}
	op.Counter, op.Tickets = server.Status.Counters[joinsCounter].Count, strings.Join(server.Status.Lists[playersList].Values, " ")
	return op, nil
}
