package waiting

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/coordinator/internal/decide/demand"
)

// reportLife is how long the callers of a replica that has gone silent still count.
const reportLife = 3 * time.Second

// BoardConfig joins a Board to the other replicas' boards. Without Send it stands alone.
type BoardConfig struct {
	Replica string
	// Peers names the other live replicas, and Send delivers a message to one's Board.Receive. It may block.
	Peers func() []string
	Send  func(replica string, message []byte) error
	// Secrets are what only coordinators know: the first signs, and all verify. Agents have the gossip key too, and
	// must not be able to start servers.
	Secrets func() []string
}

// Board holds each replica's latest report. Every replica has one, so a new leader knows all callers at once.
type Board struct {
	cfg      BoardConfig
	onChange []func(types.NamespacedName)
	onPeer   func()
	outbox   chan struct{}

	mu      sync.RWMutex
	reports map[string]posted // by replica
	sending map[string]bool   // the peers that a message is on its way to
}

type posted struct {
	*report
	at time.Time
}

// NewBoard returns an empty Board.
func NewBoard(cfg BoardConfig) *Board {
	return &Board{cfg: cfg, onPeer: func() {}, outbox: make(chan struct{}, 1), reports: map[string]posted{}, sending: map[string]bool{}}
}

// OnChange registers fn, before any use, to hear of each set whose callers have changed. It does not hear of a report's expiry.
func (b *Board) OnChange(fn func(set types.NamespacedName)) { b.onChange = append(b.onChange, fn) }

// Callers sums a set's callers over all replicas.
func (b *Board) Callers(set types.NamespacedName) (sum demand.Callers) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, p := range b.reports {
		if time.Since(p.at) < reportLife {
			sum = sum.Plus(p.Sets[set.String()])
		}
	}
	return sum
}

func (b *Board) publish(p *report) {
	p.Replica = b.cfg.Replica
	if b.post(p) {
		signal(b.outbox)
	}
}

// post reports whether p is news: an empty report after another is not, nor one that was overtaken on its way.
func (b *Board) post(p *report) bool {
	b.mu.Lock()
	maps.DeleteFunc(b.reports, func(_ string, p posted) bool { return time.Since(p.at) > reportLife })
	old, known := b.reports[p.Replica]
	if known && p.Made.Before(old.Made) || !known && p.empty() {
		b.mu.Unlock()
		return false
	}
	b.reports[p.Replica] = posted{p, time.Now()}
	b.mu.Unlock()

	var before map[string]demand.Callers
	if known {
		before = old.Sets
	}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(p.Sets))) {
		if namespace, name, _ := strings.Cut(key, "/"); before[key] != p.Sets[key] {
			for _, fn := range b.onChange {
				fn(types.NamespacedName{Namespace: namespace, Name: name})
			}
		}
	}
	return !known || !old.empty() || !p.empty()
}

// Receive takes another replica's message, and drops one that no coordinator has signed.
func (b *Board) Receive(message []byte) {
	if len(message) < sha256.Size {
		return
	}
	p, signature, body := &report{}, message[:sha256.Size], message[sha256.Size:]
	if !slices.ContainsFunc(b.cfg.Secrets(), func(secret string) bool { return hmac.Equal(signature, sign(secret, body)) }) ||
		json.Unmarshal(body, p) != nil || p.Replica == b.cfg.Replica {
		return
	}
	known := b.peers()
	if b.post(p) && !slices.ContainsFunc(known.reports, p.sameQueue) {
		b.onPeer()
	}
}

// sameQueue keeps two replicas from prompting each other's reports without end.
func (p *report) sameQueue(other *report) bool {
	return p.Replica == other.Replica && slices.Equal(p.Keys, other.Keys) && slices.Equal(p.Uncounted, other.Uncounted) &&
		maps.EqualFunc(p.Lines, other.Lines, time.Time.Equal)
}

func sign(secret string, body []byte) []byte {
	mac := hmac.New(sha256.New, []byte("callers/"+secret))
	mac.Write(body)
	return mac.Sum(nil)
}

// Run sends this replica's reports to the others until ctx ends. A slow one misses those that come meanwhile. It returns nil.
func (b *Board) Run(ctx context.Context) error {
	var senders sync.WaitGroup
	defer senders.Wait()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-b.outbox:
		}
		peers, secrets := b.cfg.Peers(), b.cfg.Secrets()
		b.mu.Lock()
		if own, ok := b.reports[b.cfg.Replica]; ok && len(secrets) > 0 {
			for _, peer := range peers {
				if !b.sending[peer] {
					b.sending[peer] = true
					senders.Go(func() { b.send(peer, own.report, secrets[0]) })
				}
			}
		}
		b.mu.Unlock()
	}
}

func (b *Board) send(peer string, p *report, secret string) {
	body, _ := json.Marshal(p)                                // it holds only finite numbers, strings and times
	_ = b.cfg.Send(peer, append(sign(secret, body), body...)) // the next report makes good one that is lost
	b.mu.Lock()
	defer b.mu.Unlock()
	if delete(b.sending, peer); b.reports[b.cfg.Replica].report != p {
		signal(b.outbox)
	}
}

// others are the other replicas' reports at one moment.
type others struct {
	self    string
	reports []*report
}

func (b *Board) peers() others {
	b.mu.RLock()
	defer b.mu.RUnlock()
	o := others{self: b.cfg.Replica}
	for name, p := range b.reports {
		if name != o.self && time.Since(p.at) < reportLife {
			o.reports = append(o.reports, p.report)
		}
	}
	return o
}

// hold says whether a caller with this key waits on another replica, and whether this one is to count it.
// A replica that counts it already goes on doing so, and names settle a tie.
func (o others) hold(key callerKey, counted bool) (held, ours bool) {
	ours = true
	for _, p := range o.reports {
		if !has(p.Keys, key) {
			continue
		}
		held = true
		if theirs := !has(p.Uncounted, key); theirs == counted {
			ours = ours && o.self < p.Replica
		} else {
			ours = ours && counted
		}
	}
	return held, ours
}

// refuse says whether another replica counts a key as refused.
func (o others) refuse(key callerKey) bool {
	return slices.ContainsFunc(o.reports, func(p *report) bool { return has(p.Refused, key) })
}

func has(sorted []callerKey, key callerKey) bool {
	_, found := slices.BinarySearch(sorted, key)
	return found
}

// earlier reports whether another replica has a caller in the same line who came before a time.
func (b *Board) earlier(id lineID, since time.Time) bool {
	return slices.ContainsFunc(b.peers().reports, func(p *report) bool {
		first, found := p.Lines[id]
		return found && first.Before(since)
	})
}
