package core

import (
	"iter"
	"time"

	"berth.dev/berth/agent/internal/idempotency"
	"berth.dev/berth/api/impl/agentpb"
)

// Keep is this node's vote on an idempotency key.
func (c *Core) Keep(req *agentpb.KeepRequest) (*agentpb.KeptClaim, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.memory.Keep(req, time.Now())
}

// Arbitrate keeps a claim if its try is the latest, and returns the claim that stands.
func (c *Core) Arbitrate(claim *agentpb.Claim) (*agentpb.Claim, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.memory.Arbitrate(claim, time.Now())
}

// HandOver refuses every earlier table of keepers from now on, and returns this node's claims.
func (c *Core) HandOver(req *agentpb.HandOverRequest) (iter.Seq[*agentpb.KeptClaims], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.nodeChanged() // the node's description has the epoch
	return c.memory.HandOver(req)
}

// TakeOver adds other keepers' claims to this node's.
func (c *Core) TakeOver(req *agentpb.TakeOverRequest) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.memory.TakeOver(req, time.Now())
}

// newMemory gives the Core a memory that writes to its journal, and exports its use.
func (c *Core) newMemory() *idempotency.Memory {
	c.cfg.Registerer.MustRegister(idempotency.Collector(func() []idempotency.Use {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.memory.Uses()
	}))
	return idempotency.New(c.cfg.Node, c.write)
}
