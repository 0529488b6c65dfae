// Package webhook asks sets' autoscaling webhooks in the background, so that no pass waits for one.
package webhook

import (
	"cmp"
	"context"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/agones/autoscaling"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/review"
)

const (
	defaultInterval    = 10 * time.Second
	defaultMinInterval = 2 * time.Second
	defaultTimeout     = 15 * time.Second
	defaultIdleTimeout = 30 * time.Second
)

// Answer is the outcome of the latest request to a set's webhook.
type Answer = review.Answer

// Poller has one goroutine, and at most one request under way, for each set that it is asked about. So a slow webhook
// delays only its own set. It runs once.
type Poller struct {
	// Changed is told of each set whose answer is new. It is also told when a request is due and Answer has not been
	// called since the last reply, so the caller needs no timer. It must not block.
	Changed func(types.NamespacedName)

	// Interval is the time from a reply to the next request, 10 s by default. It is MinInterval, 2 s by default, when
	// the set's use has changed.
	Interval, MinInterval time.Duration
	// Timeout limits a request with its reply, to 15 s by default.
	Timeout time.Duration
	// IdleTimeout is how long a request that is due waits for a call of Answer, 30 s by default. Then the set is forgotten.
	IdleTimeout time.Duration
	// AllowLoopback is for tests, whose servers are there.
	AllowLoopback bool

	mu    sync.Mutex
	polls map[types.NamespacedName]*poll
	// start is nil unless Run is running.
	start func(*poll)
}

// poll is for one set and one version of its webhook.
type poll struct {
	key     types.NamespacedName
	uid     types.UID
	webhook *v1alpha1.Webhook
	// asked holds a token if Answer has been called since the poll last looked.
	asked chan struct{}

	// The Poller's lock guards these.
	latest autoscaling.Request
	answer Answer
	stop   context.CancelFunc
}

// Answer returns the latest answer at once, and keeps the set's webhook polled. A set whose webhook is edited has none
// until the new one replies, and a set without a webhook is forgotten.
func (p *Poller) Answer(set *v1alpha1.GameServerSet) Answer {
	key := types.NamespacedName{Namespace: set.Namespace, Name: set.Name}
	if set.Spec.Autoscaling == nil || set.Spec.Autoscaling.Webhook == nil {
		p.Forget(key)
		return Answer{}
	}
	webhook, request := set.Spec.Autoscaling.Webhook, review.Request(set)
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.polls[key]
	if l == nil || l.uid != set.UID || !reflect.DeepEqual(l.webhook, webhook) {
		p.remove(l)
		l = &poll{key: key, uid: set.UID, webhook: webhook.DeepCopy(), asked: make(chan struct{}, 1)}
		if p.polls == nil {
			p.polls = map[types.NamespacedName]*poll{}
		}
		if p.polls[key] = l; p.start != nil {
			p.start(l)
		}
	}
	l.latest = request
	select {
	case l.asked <- struct{}{}:
	default:
	}
	return l.answer
}

// Forget ends a set's poll, and drops its answer.
func (p *Poller) Forget(key types.NamespacedName) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(p.polls[key])
}

// remove needs the lock.
func (p *Poller) remove(l *poll) {
	if l == nil || p.polls[l.key] != l {
		return
	}
	if delete(p.polls, l.key); l.stop != nil {
		l.stop()
	}
}

// Run makes the requests, and returns when ctx and all of them have ended.
func (p *Poller) Run(ctx context.Context) {
	var running sync.WaitGroup
	p.mu.Lock()
	p.start = func(l *poll) {
		ctx, stop := context.WithCancel(ctx)
		l.stop = stop
		running.Go(func() { p.run(ctx, l) })
	}
	for _, l := range p.polls {
		p.start(l)
	}
	p.mu.Unlock()

	<-ctx.Done()
	p.mu.Lock()
	p.start = nil
	p.mu.Unlock()
	running.Wait()
}

func (p *Poller) run(ctx context.Context, l *poll) {
	c := newClient(l.webhook, l.key.Namespace, cmp.Or(p.Timeout, defaultTimeout), p.AllowLoopback)
	for {
		sent := p.latest(l)
		answer := c.ask(ctx, sent)
		if ctx.Err() != nil {
			break
		}
		if p.record(l, answer) {
			p.Changed(l.key)
		}
		if !p.awaitTurn(ctx, l, &sent) {
			break
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove(l)
}

func (p *Poller) latest(l *poll) autoscaling.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return l.latest
}

func (p *Poller) record(l *poll, answer Answer) (changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if changed, l.answer = l.answer != answer, answer; changed {
		// An earlier call has not seen this answer. "Scale to 5" must be read before "keep the size" replaces it.
		select {
		case <-l.asked:
		default:
		}
	}
	return changed
}

// awaitTurn waits until the next request is due and wanted. It returns false if none will be.
func (p *Poller) awaitTurn(ctx context.Context, l *poll, sent *autoscaling.Request) bool {
	due := time.After(cmp.Or(p.Interval, defaultInterval))
	select {
	case <-ctx.Done():
		return false
	case <-time.After(cmp.Or(p.MinInterval, defaultMinInterval)):
	}
	var idle <-chan time.Time
	for wanted := false; ; {
		select {
		case <-ctx.Done():
			return false
		case <-idle:
			return false
		case <-l.asked:
			if now := p.latest(l); idle != nil || review.Urgent(sent, &now) {
				return true
			}
			wanted = true
		case <-due:
			if wanted {
				return true
			}
			idle = time.After(cmp.Or(p.IdleTimeout, defaultIdleTimeout))
			p.Changed(l.key)
		}
	}
}
