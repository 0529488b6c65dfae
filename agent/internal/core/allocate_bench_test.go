package core_test

import (
	"crypto/rand"
	"log/slog"
	"net/netip"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/agenttest"
	"berth.dev/berth/agent/internal/fakenode"
	"berth.dev/berth/api/impl/agentpb"
)

// BenchmarkAllocate joins the matches of a node with 50 servers and 10,000 keys, through the journal.
func BenchmarkAllocate(b *testing.B) {
	node := fakenode.New("n", netip.MustParseAddr(agenttest.Address), b.TempDir(), 100, slog.New(slog.DiscardHandler))
	c, book, err := node.OpenCore(b.Context(), nil, func(string, *agentpb.Server, *corev1.Pod) {})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = book.Close() })
	var runs []string
	request := func(i int) *agentpb.AllocateRequest {
		return &agentpb.AllocateRequest{Attempt: rand.Text(), Namespace: "default", Run: runs[i%len(runs)], Selector: &agentpb.Selector{Allocated: true}}
	}
	granted := func(reply *agentpb.ServerResponse, err error) {
		if reply.GetServer() == nil {
			b.Fatal(reply, err)
		}
	}
	for i := range 50 {
		spec := c.Lease([]*agentpb.LeaseRequest_Item{{Spec: agenttest.Spec(rand.Text()), Directives: &agentpb.Directives{}}}).GetResults()[0].GetServer().GetSpec()
		pod := node.RunPod(spec)
		c.AskKubelet(b.Context())
		c.SetPod(pod)
		runs = append(runs, spec.GetRun())
		first := request(i)
		first.Selector.Allocated = false
		granted(c.Allocate(b.Context(), first))
	}
	journal := c.Inspect().GetNode().GetKeys().GetJournal()
	claim := func(attempt string) *agentpb.Claim {
		return &agentpb.Claim{Key: rand.Text(), Fingerprint: rand.Text(), Attempt: attempt, Node: "n", Run: runs[0], Namespace: "default", Journal: journal}
	}
	works := []struct {
		name string
		do   func(i int)
	}{
		{"keyed", func(i int) {
			req := request(i)
			req.Claim = claim(req.GetAttempt())
			granted(c.KeepAndAllocate(b.Context(), req))
		}},
		{"vote", func(int) {
			proposal := claim(rand.Text())
			if _, err := c.Keep(&agentpb.KeepRequest{Key: proposal.GetKey(), Claim: proposal, Journal: journal}); err != nil {
				b.Fatal(err)
			}
		}},
		{"unkeyed", func(i int) { granted(c.Allocate(b.Context(), request(i))) }},
	}
	for i := range 5000 {
		works[0].do(i)
	}
	for _, work := range works {
		b.Run(work.name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				work.do(i)
			}
		})
	}
}
