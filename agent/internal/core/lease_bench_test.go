package core_test

import (
	"log/slog"
	"net"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/hostnet"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/impl/portrange"
)

// dumpCounter is the real network stack. It counts its socket dumps.
type dumpCounter struct {
	*hostnet.Host
	dumps int
}

func (h *dumpCounter) Sockets() ([]ports.Socket, error) {
	h.dumps++
	return h.Host.Sockets()
}

// BenchmarkLeaseBatch leases through the journal, on a host with 900 more sockets than usual.
func BenchmarkLeaseBatch(b *testing.B) {
	must := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	for range 900 {
		socket, err := net.ListenPacket("udp", "127.0.0.1:0")
		must(err)
		b.Cleanup(func() { _ = socket.Close() })
	}
	log := slog.New(slog.DiscardHandler)
	host := &dumpCounter{Host: hostnet.New(log)}
	book, contents, err := journal.Open(filepath.Join(b.TempDir(), "journal"), time.Now())
	must(err)
	b.Cleanup(func() { must(book.Close()) })
	c := core.New(core.Config{
		Node: "node", Ranges: []portrange.Range{{Name: portrange.Default, First: 7000, Last: 8000}}, Host: host,
		Changed: func(string, *agentpb.Server, *corev1.Pod) {}, Registerer: prometheus.NewRegistry(), Log: log,
	})
	_, err = c.Restore(book, contents)
	must(err)
	c.SetNode(&corev1.Node{})
	c.PodsSynced(func() []*corev1.Pod { return nil })

	for _, size := range []int{1, 8, 64} {
		var items []*agentpb.LeaseRequest_Item
		for i := range size {
			items = append(items, &agentpb.LeaseRequest_Item{Spec: &agentpb.RunSpec{
				Run: strconv.Itoa(i), Namespace: "games", Name: "arena-" + strconv.Itoa(i),
				Ports: []*agentpb.Port{{Name: "game", Udp: true, Count: 1, Range: portrange.Default}},
			}})
		}
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			host.dumps = 0
			for b.Loop() {
				results := c.Lease(items).GetResults()
				b.StopTimer()
				for _, result := range results {
					if result.GetServer() == nil {
						b.Fatal(result.GetRefusal())
					}
					c.Cancel(result.GetServer().GetSpec().GetRun())
				}
				b.StartTimer()
			}
			if host.dumps != b.N {
				b.Errorf("%d batches took %d dumps", b.N, host.dumps)
			}
			b.ReportMetric(float64(host.dumps)/float64(b.N), "dumps/op")
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*size), "µs/lease")
		})
	}
}
