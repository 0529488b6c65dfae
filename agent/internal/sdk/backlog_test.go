package sdk

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdkpb "berth.dev/berth/api/agones/sdk"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

func allocated(number int, padding string) func(*agentpb.Server) {
	return func(s *agentpb.Server) {
		s.State, s.Allocations = string(v1alpha1.Allocated), uint64(number)
		s.Annotations = map[string]string{v1alpha1.AnnotationLastAllocated: strconv.Itoa(number), "padding": padding}
	}
}

func TestAGameThatStopsReadingIsToldWhatItMissed(t *testing.T) {
	n := newNode(t, "a")
	n.backlog("a").discard() // no watch will resume
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stream, err := sdkpb.NewSDKClient(n.grpc("a")).WatchGameServer(ctx, &sdkpb.Empty{})
	must(t, err)
	_, err = stream.Recv()
	must(t, err)

	const total = 400
	padding := strings.Repeat("x", 100<<10)
	for i := 1; i <= total; i++ {
		if n.edit("a", allocated(i, padding)); n.backlogBytes.Load() > maxBacklogBytes {
			t.Fatalf("the backlog holds %d bytes", n.backlogBytes.Load())
		}
	}
	missedInAll := 0
	for last := 0; last < total; {
		view, err := stream.Recv()
		must(t, err)
		annotations := view.GetObjectMeta().GetAnnotations()
		number, _ := strconv.Atoi(annotations[v1alpha1.AnnotationLastAllocated])
		missed, _ := strconv.Atoi(annotations[v1alpha1.AnnotationMissed])
		if number != last+missed+1 {
			t.Fatalf("allocation %d follows %d, and owns up to %d between", number, last, missed)
		}
		last, missedInAll = number, missedInAll+missed
	}
	if missedInAll == 0 || n.backlogBytes.Load() != 0 {
		t.Errorf("%d were missed, and %d bytes are still held", missedInAll, n.backlogBytes.Load())
	}
}

func TestAGapIsOwnedUpToByTheMessageThatFollowsIt(t *testing.T) {
	n := newNode(t, "a")
	n.backlog("a").discard() // no watch will resume
	e, _ := n.endpoints.Load("a")
	padding, made, last := strings.Repeat("x", 100<<10), 0, 0
	allocateUpTo := func(total int) {
		for ; made < total; made++ {
			n.edit("a", allocated(made+1, padding))
		}
	}
	w := &watch{endpoint: e.(*endpoint), at: n.backlog("a").open(false, 0, time.Now()), send: func(view *sdkpb.GameServer, _ cursor) error {
		annotations := view.GetObjectMeta().GetAnnotations()
		number, _ := strconv.Atoi(annotations[v1alpha1.AnnotationLastAllocated])
		if missed, _ := strconv.Atoi(annotations[v1alpha1.AnnotationMissed]); number != last+missed+1 {
			t.Errorf("allocation %d follows %d, and owns up to %d between", number, last, missed)
		}
		last = number
		allocateUpTo(100) // while the first message is held up, all that the watch was catching up to is dropped
		return nil
	}}
	allocateUpTo(5)
	must(t, w.catchUp())
	if must(t, w.catchUp()); last != 100 {
		t.Errorf("the last message has allocation %d", last)
	}
}

func TestWhatABacklogKeeps(t *testing.T) {
	now := time.Unix(1000, 0)
	fill := func(b *backlog) int {
		for i := range 100 {
			s := &agentpb.Server{Version: uint64(i + 1)}
			allocated(i, strings.Repeat("x", 10<<10))(s)
			b.add(s, now)
		}
		return len(b.entries)
	}
	for name, test := range map[string]struct {
		watched, resuming bool
		others            int64
		want              int
	}{
		"nobody watches":     {want: 0},
		"a watch may resume": {resuming: true, want: 100},
		"a watch is behind":  {watched: true, want: 100},
		"the node is full":   {watched: true, others: maxNodeBacklogBytes, want: 25},
	} {
		b := &backlog{nodeBytes: new(atomic.Int64)}
		if b.nodeBytes.Store(test.others); test.resuming {
			b.resumeUntil = now
		}
		at := &position{}
		if test.watched {
			at = b.open(false, 0, now)
		}
		got := fill(b)
		if b.close(at, now.Add(time.Second)); got != test.want || b.nodeBytes.Load() != test.others {
			t.Errorf("%s: kept %d entries, want %d, and leaves the node with %d bytes", name, got, test.want, b.nodeBytes.Load())
		}
	}
}

func TestOnlyAReplacedCountMayHaveLostASession(t *testing.T) {
	for request, want := range map[string]bool{
		`PATCH /v1beta1/counters/rooms {"countDiff":-1}`:          false,
		`PATCH /v1beta1/counters/rooms {"count":0}`:               true,
		`PATCH /v1beta1/counters/rooms {"capacity":0}`:            true,
		`POST /v1beta1/lists/players:removeValue {"value":"ann"}`: false,
		`PATCH /v1beta1/lists/players {"values":[]}`:              true,
	} {
		n := newNode(t, "a")
		n.edit("a", func(s *agentpb.Server) {
			s.State, s.Allocation, s.HandedOutAt = string(v1alpha1.Allocated), &agentpb.Allocation{}, 7
			s.Spec.Counters, s.Spec.Lists = map[string]*agentpb.Counter{"rooms": {}}, map[string]*agentpb.List{"players": {}}
			s.Directives = &agentpb.Directives{InUseWhile: &agentpb.InUseWhile{Counter: "rooms"}}
			if strings.Contains(request, "lists") {
				s.Directives.InUseWhile = &agentpb.InUseWhile{List: "players"}
			}
		})
		reply := n.rest("a", request)
		if s, _ := n.records.Get("a"); s.Sessions() != 0 || (s.GetAllocation().GetAwaitedSince() == 7) != want {
			t.Errorf("%s got %s, and left %v", request, reply, s.GetAllocation())
		}
	}
}

func TestAnAgentThatStopsFirstSendsEachAllocation(t *testing.T) {
	n := newNode(t, "a")
	conn, err := new(net.Dialer).DialContext(t.Context(), "unix", n.socket("a"))
	must(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET /watch/gameserver HTTP/1.1\r\nHost: relay\r\n\r\n")
	must(t, err)
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	defer reply.Body.Close()
	lines := bufio.NewReader(reply.Body)
	_, err = lines.ReadBytes('\n')
	must(t, err)

	const total = 20
	for i := 1; i <= total; i++ { // more than a socket holds
		n.edit("a", allocated(i, strings.Repeat("x", 50<<10)))
	}
	go n.closeWithin(time.Minute)
	rest, _ := io.ReadAll(lines) // it ends with the connection
	if got := bytes.Count(rest, []byte("\n")); got != total {
		t.Errorf("the relay got %d of %d allocations", got, total)
	}
}
