package sdk

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	sdkpb "berth.dev/berth/api/agones/sdk"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// watchers are a run's open watches. Each channel holds at most one wake-up.
type watchers struct {
	mu  sync.Mutex
	all []chan struct{}
}

func (w *watchers) add() (chan struct{}, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.all) == maxWatches {
		return nil, status.Errorf(codes.ResourceExhausted, "this server has %d watches open, which is the limit", maxWatches)
	}
	changed := make(chan struct{}, 1)
	w.all = append(w.all, changed)
	return changed, nil
}

func (w *watchers) remove(changed chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.all = slices.DeleteFunc(w.all, func(c chan struct{}) bool { return c == changed })
}

func (w *watchers) wake() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, changed := range w.all {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

// stream is follow for a watch that send writes to the body of reply, where a relay can have cursors.
func (e *endpoint) stream(reply http.ResponseWriter, r *http.Request, changed <-chan struct{}, send func(*sdkpb.GameServer) error) {
	cursors := r.Header.Get(headerCursor) != ""
	if cursors {
		// A resumed watch may have nothing to send, and the relay should know that it has reached an agent.
		reply.Header().Set(headerCursor, "lines")
		_ = http.NewResponseController(reply).Flush() // a failure ends the request's context
	}
	e.follow(r.Context(), r.Header, changed, func(view *sdkpb.GameServer, at cursor) error {
		if cursors {
			if _, err := fmt.Fprintln(reply, at); err != nil {
				return err
			}
		}
		return send(view)
	})
}

// follow sends the game's view now and whenever it differs, until ctx ends or send fails. It merges changes, except
// those in the backlog.
func (e *endpoint) follow(ctx context.Context, request http.Header, changed <-chan struct{}, send func(*sdkpb.GameServer, cursor) error) {
	w := &watch{endpoint: e, send: send, sent: parseCursor(request.Get(headerCursor))}
	w.at = e.backlog.open(request.Get(headerWatch) != "new", w.sent.version, time.Now())
	w.replays = w.at.version == 0
	defer func() { e.backlog.close(w.at, time.Now()) }()
	for w.catchUp() == nil {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// watch is one open watch.
type watch struct {
	*endpoint
	send func(*sdkpb.GameServer, cursor) error
	at   *position
	sent cursor
	// replays is set if the watch began at the backlog's first entry.
	replays bool
	warned  bool
}

// catchUp sends the backlog up to the present record, and then that.
func (w *watch) catchUp() error {
	w.sending.Add(1)
	defer w.sending.Add(-1)
	present, node := w.backend.Get(w.run)
	if present == nil {
		return nil
	}
	for {
		record := w.backlog.next(w.at, present.GetVersion(), time.Now())
		if record == nil {
			return w.show(present, node)
		}
		past := &agentpb.Server{}
		if err := proto.Unmarshal(record, past); err != nil {
			return err
		}
		if past.GetRestarts() != present.GetRestarts() { // a new process sees nothing of the last one's matches
			continue
		}
		if err := w.show(past, node); err != nil {
			return err
		}
	}
}

// show sends a record unless the game has it already. The record's count of allocations gives the number missed,
// so it does not matter how or by which agent their messages were lost.
func (w *watch) show(s *agentpb.Server, node *agentpb.NodeState) error {
	view := w.viewOf(s, node)
	last, next := w.sent, cursor{createdAt: s.GetCreatedAt(), version: s.GetVersion(), allocations: s.GetAllocations(), digest: digest(view)}
	if last == (cursor{}) { // nothing from before a watch began counts as missed
		if last = (cursor{createdAt: next.createdAt, allocations: next.allocations}); w.replays {
			last.allocations = w.backlog.countAtStart(s)
		}
	}
	made, missed := last.since(s)
	if made == 0 && next.digest == last.digest {
		return nil
	}
	if missed > 0 {
		view.ObjectMeta.Annotations[v1alpha1.AnnotationMissed] = strconv.FormatUint(missed, 10)
		if !w.warned {
			w.log.Warn("A game has missed allocations, because it reads its watch too slowly or the watch was interrupted", "server", s.Key(), "missed", missed)
		}
		w.warned = true
	}
	w.sent = next
	return w.send(view, next)
}

// digest leaves out the versions, which also rise with changes that a game cannot see.
func digest(view *sdkpb.GameServer) uint64 {
	meta := view.GetObjectMeta()
	version, generation := meta.ResourceVersion, meta.Generation
	meta.ResourceVersion, meta.Generation = "", 0
	// A view that cannot be marshalled fails again when it is sent.
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(view)
	meta.ResourceVersion, meta.Generation = version, generation
	sum := sha256.Sum256(data)
	return binary.BigEndian.Uint64(sum[:])
}

// view is the run in Agones's terms, or nil if the backend does not know it.
func (e *endpoint) view() *sdkpb.GameServer {
	s, node := e.backend.Get(e.run)
	if s == nil {
		return nil
	}
	return e.viewOf(s, node)
}

func (e *endpoint) viewOf(s *agentpb.Server, node *agentpb.NodeState) *sdkpb.GameServer {
	if s.GetPod().GetTerminating() {
		e.deletedAt.CompareAndSwap(0, time.Now().Unix())
	}
	state := s.GetState()
	if s.Phase() == v1alpha1.Starting {
		// This is the state in which a game under Agones finds itself before it is Ready.
		state = "Scheduled"
	}
	st := &sdkpb.GameServer_Status{
		State:    state,
		Address:  s.GetAddress(),
		Counters: map[string]*sdkpb.GameServer_Status_CounterStatus{},
		Lists:    map[string]*sdkpb.GameServer_Status_ListStatus{},
	}
	for _, p := range s.GetSpec().PublicPorts() {
		st.Ports = append(st.Ports, &sdkpb.GameServer_Status_Port{Name: p.Name, Port: p.Port})
	}
	for _, a := range s.AllAddresses(node) {
		st.Addresses = append(st.Addresses, &sdkpb.GameServer_Status_Address{Type: a.GetType(), Address: a.GetAddress()})
	}
	for name, c := range s.GetCounters() {
		st.Counters[name] = &sdkpb.GameServer_Status_CounterStatus{Count: c.GetCount(), Capacity: c.GetCapacity()}
	}
	for name, l := range s.GetLists() {
		st.Lists[name] = &sdkpb.GameServer_Status_ListStatus{Capacity: l.GetCapacity(), Values: l.GetValues()}
	}
	players := s.GetLists()[v1alpha1.PlayersList]
	delete(st.Lists, v1alpha1.PlayersList)
	st.Players = &sdkpb.GameServer_Status_PlayerStatus{Count: int64(len(players.GetValues())), Capacity: players.GetCapacity(), Ids: players.GetValues()}
	health := s.GetSpec().GetHealth()
	return &sdkpb.GameServer{
		ObjectMeta: &sdkpb.GameServer_ObjectMeta{
			Name:              s.GetSpec().GetName(),
			Namespace:         s.GetSpec().GetNamespace(),
			Uid:               e.run,
			ResourceVersion:   strconv.FormatUint(s.GetVersion(), 10),
			Generation:        s.GetDirectives().GetGeneration(),
			CreationTimestamp: s.GetCreatedAt() / int64(time.Second),
			DeletionTimestamp: e.deletedAt.Load(),
			Annotations:       s.AllAnnotations(),
			Labels:            s.AllLabels(),
		},
		Spec: &sdkpb.GameServer_Spec{Health: &sdkpb.GameServer_Spec_Health{
			Disabled:            health.GetDisabled(),
			PeriodSeconds:       cmp.Or(health.GetPeriodSeconds(), 5),
			FailureThreshold:    cmp.Or(health.GetFailureThreshold(), 3),
			InitialDelaySeconds: cmp.Or(health.GetInitialDelaySeconds(), 5),
		}},
		Status: st,
	}
}
