package simulation

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
)

// measureWaiting fills a replica with callers that wait, each with its own key, and returns the MiB by which its anonymous memory grew.
func measureWaiting(t testing.TB, protocol string, callers int) float64 {
	s := size{nodes: 3, servers: 3, sets: 1}
	p := newParked(t, s, "-max-waiting", strconv.Itoa(callers))
	p.allocate(p.dial(p.leader), newLedger(), load{count: s.servers, callers: 1})
	p.settle(s.servers)
	calm, _ := p.leader.resident()
	waiting := func(want int) {
		eventually(t, 20*time.Millisecond, func() error {
			if got := p.leader.metrics().sum("berth_allocations_waiting"); got != want {
				return fmt.Errorf("%d callers wait, not %d", got, want)
			}
			return nil
		})
	}

	ask := p.patientCaller(protocol)
	ctx, hangUp := context.WithCancel(t.Context())
	var group sync.WaitGroup
	defer group.Wait()
	defer hangUp()
	for i := range callers {
		group.Go(func() {
			if err := ask(ctx, strconv.Itoa(i)); ctx.Err() == nil {
				t.Errorf("caller %d stopped waiting: %v", i, err)
			}
		})
		if i%callersEach == 0 { // within the limit on open requests
			waiting(i + 1)
		}
	}
	waiting(callers)
	full, _ := p.leader.resident()
	start := time.Now()
	if err := ask(ctx, "one more"); err == nil || !strings.Contains(err.Error(), "TooManyWaiting") {
		t.Errorf("past the limit: %v", err)
	}
	report(t, "%d callers wait over %s: %.0f MiB more than the %.0f before; one more is refused in %s", callers, protocol, full-calm, calm, time.Since(start))
	stacks := p.leader.number("/debug/pprof/heap?debug=1", "# Stack = ") / mebibyte
	report(t, "of all its memory, %.0f MiB are stacks and %.0f MiB live heap", stacks, p.leader.liveHeap())
	hangUp()
	waiting(0)
	return full - calm
}

// patientCaller has one connection for all its calls, or over HTTP/1.1 one for each.
func (p *parked) patientCaller(protocol string) func(ctx context.Context, key string) error {
	if protocol == "gRPC" {
		client := p.dial(p.leader)
		return func(ctx context.Context, key string) error {
			_, err := client.Allocate(metadata.AppendToOutgoingContext(ctx, "prefer", "wait=600", "idempotency-key", key), p.request(0))
			return err
		}
	}
	transport := &http.Transport{TLSClientConfig: p.keys.Client.Clone(), ForceAttemptHTTP2: protocol == "HTTP/2"}
	transport.TLSClientConfig.ServerName = "localhost"
	p.t.Cleanup(transport.CloseIdleConnections)
	body, err := protojson.Marshal(p.request(0))
	check(p.t, err)
	url := "https://" + netip.AddrPortFrom(p.leader.ip, allocatorPort).String() + "/gameserverallocation"
	return func(ctx context.Context, key string) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return err
		}
		req.Header = http.Header{"Prefer": {"wait=600"}, "Idempotency-Key": {key}}
		reply, err := transport.RoundTrip(req)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		text, _ := io.ReadAll(reply.Body)
		return fmt.Errorf("%s: %s", reply.Status, text)
	}
}
