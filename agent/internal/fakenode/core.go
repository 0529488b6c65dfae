package fakenode

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/core"
	"berth.dev/berth/agent/internal/health"
	"berth.dev/berth/agent/internal/journal"
	"berth.dev/berth/api/impl/agentpb"
)

// JournalPath is where the node's agent keeps its journal.
func (n *Node) JournalPath() string { return filepath.Join(n.Dir, "journal.db") }

// OpenCore starts an agent's tables from the node's journal, as if the API server had just listed these pods. It runs
// none of their timers, and is in contact with no relay. changed is core.Config's. The caller closes the journal.
func (n *Node) OpenCore(ctx context.Context, pods []*corev1.Pod, changed func(string, *agentpb.Server, *corev1.Pod)) (*core.Core, *journal.Journal, error) {
	if err := os.MkdirAll(n.Dir, 0o700); err != nil {
		return nil, nil, err
	}
	book, contents, err := journal.Open(n.JournalPath(), time.Now())
	if err != nil {
		return nil, nil, err
	}
	cfg := n.CoreConfig()
	cfg.Registerer, cfg.Changed = prometheus.NewRegistry(), changed
	cfg.Contact = func(string) health.Contact { return health.Contact{} }
	c := core.New(cfg)
	if _, err := c.Restore(book, contents); err != nil {
		return nil, nil, errors.Join(err, book.Close())
	}
	c.SetNode(n.Object())
	c.AskKubelet(ctx)
	for _, pod := range pods {
		c.SetPod(pod)
	}
	c.PodsSynced(func() []*corev1.Pod { return pods }) // read only by the one audit that this call makes
	return c, book, nil
}
