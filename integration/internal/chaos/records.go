package chaos

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"berth.dev/berth/api/impl/search"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/integration/internal/rig"
)

// collectRecords reads the records of every server that was handed out, once all have ended.
func (r *run) collectRecords() {
	servers := map[string]bool{}
	for _, op := range r.report.Ops {
		if op.granted() || op.joined() {
			servers[op.Seat.Name] = true
		}
	}
	all := []matches.Record{}
	deadline, cancel := context.WithTimeout(r.Ctx, rig.Patience)
	defer cancel()
	for server := range servers {
		var found search.Found
		if err := rig.Poll(r.Ctx, 2*rig.Patience, func(ctx context.Context) (err error) {
			found, err = r.FindRecords(ctx, search.Query{Namespaces: []string{r.Namespace}, Server: server, Limit: search.MaxLimit})
			unfinished := len(found.Records) == 0 || slices.ContainsFunc(found.Records, func(r matches.Record) bool { return r.Ending == nil })
			if err == nil && unfinished && deadline.Err() == nil { // after that, the check says what is wrong
				err = fmt.Errorf("the records of %s are behind", server)
			}
			return err
		}); err != nil || found.More {
			r.trouble("cannot read all the records of %s: %v", server, err)
			return
		}
		all = append(all, found.Records...)
	}
	r.note(func(report *Report) { report.Records = all })
}

func checkRecords(h History) (found []Violation) {
	if h.Records == nil {
		return nil
	}
	byID, byPod := map[string]matches.Record{}, map[string][]matches.Record{}
	for _, r := range h.Records {
		if byID[r.ID] = r; r.Kind != matches.KindMatch || r.Ending == nil {
			continue
		}
		for _, other := range byPod[r.Pod] {
			if r.Started.Before(other.Ending.Time) && other.Started.Before(r.Ending.Time) && !r.Ending.Presumed && !other.Ending.Presumed {
				found = append(found, Violation{Breach: WrongRecord, Detail: fmt.Sprintf("%s has the records %s and %s at once", r.Server, r.ID, other.ID)})
			}
		}
		byPod[r.Pod] = append(byPod[r.Pod], r)
	}
	// truth has, by ticket, how its player saw the match end.
	truth := map[string]Op{}
	for _, op := range h.Ops {
		if op.Ending != "" && truth[op.Ticket].Ending == "" { // a player may go on to end the process that replaced its own
			truth[op.Ticket] = op
		}
	}
	judged := map[string]bool{}
	for _, op := range h.Ops {
		if !op.granted() && !op.joined() || op.ID == "" || judged[op.Ticket] {
			continue
		}
		judged[op.Ticket] = true
		var fault string
		end := truth[op.Ticket]
		switch r, ok := byID[op.ID]; {
		case !ok:
			fault = "no record"
		case r.Server != op.Seat.Name || len(r.Ports) == 0 || net.JoinHostPort(r.Address, strconv.Itoa(int(r.Ports[0].Port))) != op.Seat.Address:
			fault = fmt.Sprintf("the record of %s at %s %v", r.Server, r.Address, r.Ports)
		case r.Ending == nil:
			fault = "a record that has not ended"
		case end.Ending != "" && end.Ending != r.Ending.Reason && !h.unknowable(r, end):
			fault = fmt.Sprintf("the ending %s (%s; presumed: %t), and not %s", r.Ending.Reason, r.Ending.Message, r.Ending.Presumed, end.Ending)
		default:
			continue
		}
		found = append(found, violation(WrongRecord, h.of(op.Ticket), "allocation %s has %s", op.ID, fault))
	}
	return found
}

// releaseArrives is how long a release may take to reach its node's records.
const releaseArrives = 3 * time.Second

// unknowable reports whether a record admits that it does not know of a release which came just before its node lost
// the journal, the spares and the agent's memory at once. An exit has no such excuse, since the pod shows it.
func (h History) unknowable(r matches.Record, end Op) bool {
	return end.Ending == reasons.Released && r.Ending.Reason == reasons.Unreported && slices.ContainsFunc(h.Strikes, func(s Strike) bool {
		return s.Spares && s.Node == r.Node && s.Ended >= end.Call && s.Began <= end.Return+releaseArrives
	})
}
