package idempotency

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/coordinator/internal/agents"
)

const (
	// freshFor is how long another request helps a claim on. An older one is settled, so that no claim is copied
	// until it outlives its outcome. A wrong clock costs rounds, and nothing else.
	freshFor = 10 * time.Second
	// A request waits for a table that is changing, but not long: its caller can retry as well.
	tableWait, tablePoll = 2 * time.Second, 20 * time.Millisecond
	// maxRounds ends a request whose rivals keep barring its attempts.
	maxRounds = 32
)

var (
	errReused = status.Error(codes.InvalidArgument,
		"Idempotency-Key: this key was used for a different request within the last ten minutes: repeat that request unchanged, or use a new key")
	errChanging = status.Error(codes.Unavailable, "the agents that keep idempotency keys are being chosen: retry with the same key")
	errNoEnd    = status.Errorf(codes.Unavailable, "no attempt for this idempotency key succeeded in %d rounds: retry with the same key", maxRounds)
	errSilent   = errors.New("it is silent")
)

// View is the part of agents.View that this package reads.
type View interface {
	Nodes() []agents.Node
	Node(name string) (agents.Node, bool)
	Deletions() map[string]time.Time
	Gone(node string) bool
	GoneUnseen(node string, existed time.Time) bool
	Client(node string) (agentpb.AgentClient, error)
	Server(node, run string) (*agentpb.Server, agents.Node, bool)
	ServersOn(node string) []*agentpb.Server
	Claimed(key string) (*agentpb.Server, agents.Node, bool)
}

// Attempts is the allocator's side of one request.
type Attempts interface {
	// Propose returns a claim with a new attempt, and its node, selector and run, or nil if no candidate is left.
	Propose(ctx context.Context) (*agentpb.Claim, error)
	// Commit sends the request to the node of a claim, which may be another request's.
	Commit(client agentpb.AgentClient, claim *agentpb.Claim, epoch uint64) (*agentpb.ServerResponse, error)
}

// Request is one allocation request that has a key.
type Request struct {
	// Key and Fingerprint are hashes: of the namespace and the caller's key, and of what the caller asks for.
	Namespace, Key, Fingerprint string

	Attempts Attempts
	View     View
	Tables   Tables
	// Timeout is the longest wait for an agent.
	Timeout time.Duration
}

// Grant is the server that a key has.
type Grant struct {
	Node   string
	Server *agentpb.Server
	// Repeat says that an earlier request got it.
	Repeat bool
}

// resolution is one request's progress.
type resolution struct {
	Request
	clusters Clusters // nil if the claims name nodes
	closing  bool
	proposal *agentpb.Claim // what is offered to keepers that hold nothing
	own      string         // the latest attempt that this request proposed
	barred   []string
	rounds   int
	polled   bool
	last     *Keeper        // a keeper whose vote for the proposal has been counted, and not yet given
	asking   sync.WaitGroup // the calls to keepers, which outlast their poll
	late     <-chan vote    // the answers that the latest poll has not read
}

// Resolve returns the key's server, committing one if it has none. It returns neither grant nor error if the key has
// none and no candidate is left. Its errors are gRPC statuses: InvalidArgument if the key belongs to another request,
// FailedPrecondition if its match has ended, Unavailable if a retry may succeed, and those of ctx.
func Resolve(ctx context.Context, req Request) (*Grant, error) {
	return (&resolution{Request: req}).resolve(ctx)
}

func (r *resolution) resolve(ctx context.Context) (*Grant, error) {
	for waited := time.Duration(0); ; waited += tablePoll {
		var grant *Grant
		err := errChanging
		if table := r.Tables.Table(); len(table.Arbiters) > 0 && r.clusters == nil && !r.closing {
			grant, err = r.askArbiters(ctx, table.Arbiters)
		} else if len(table.Keepers) > 0 {
			grant, err = r.askKeepers(ctx, table)
		}
		if err != nil && ctx.Err() != nil {
			return nil, status.FromContextError(ctx.Err()).Err()
		}
		if !errors.Is(err, errChanging) || waited >= tableWait {
			return grant, err
		}
		time.Sleep(tablePoll)
	}
}

func (r *resolution) askKeepers(ctx context.Context, table *Table) (grant *Grant, err error) {
	lost := r.mayBeLost(table.Losses)
	if r.closing {
		return r.close(ctx, table, lost)
	}
	for ; r.rounds < maxRounds; r.rounds++ {
		if lost != nil {
			r.proposal = nil
		} else if r.proposal == nil || slices.Contains(r.barred, r.proposal.GetAttempt()) {
			if r.proposal, err = r.propose(ctx); err != nil {
				return nil, err
			}
		}
		r.last = r.lastToVote(table)
		chosen, held, err := r.poll(ctx, table)
		switch {
		case err != nil:
			return nil, err
		case len(held) == 0:
			return nil, lost
		case slices.ContainsFunc(held, isClosure):
			return r.close(ctx, table, lost)
		case lost != nil: // a claim from after the loss says nothing of the time before, so none is committed
			grant, err = r.settle(ctx, held...)
		case chosen == nil:
			grant, err = r.breakTie(ctx, held)
		case r.clusters != nil: // a try may wait for minutes, so its age says nothing
			grant, err = r.inClusters(ctx, r.clusters.Commit, chosen)
		case !r.fresh(chosen):
			grant, err = r.settle(ctx, chosen)
		case chosen.GetFingerprint() != r.Fingerprint:
			return nil, errReused
		default:
			grant, err = r.commit(ctx, chosen, table.Epoch)
		}
		if grant != nil || err != nil {
			return grant, err
		}
	}
	return nil, errNoEnd
}

func (r *resolution) propose(ctx context.Context) (*agentpb.Claim, error) {
	var claim *agentpb.Claim
	var err error
	if r.clusters != nil {
		claim, err = r.clusters.Propose(ctx)
	} else {
		claim, err = r.Attempts.Propose(ctx)
	}
	if claim == nil {
		return nil, err
	}
	node, _ := r.View.Node(claim.GetNode())
	claim.Namespace, claim.Key, claim.Fingerprint = r.Namespace, r.Key, r.Fingerprint
	claim.Journal, claim.At = node.State.GetKeys().GetJournal(), time.Now().UnixNano()
	r.own = claim.GetAttempt()
	return claim, nil
}

func (r *resolution) fresh(claim *agentpb.Claim) bool {
	return claim.GetAttempt() == r.own || time.Since(time.Unix(0, claim.GetAt())).Abs() < freshFor
}

// mayHelp reports whether to offer a claim to more keepers. One that only its proposer can carry out may have been withdrawn.
func (r *resolution) mayHelp(claim *agentpb.Claim) bool {
	return r.fresh(claim) && (r.clusters == nil || claim.GetRun() != "" || claim.GetAttempt() == r.own)
}

// breakTie settles all the claims but one, which it offers to the keepers next. Rival requests spare the
// same one, so they do not bar each other for ever.
func (r *resolution) breakTie(ctx context.Context, held []*agentpb.Claim) (*Grant, error) {
	slices.SortFunc(held, func(a, b *agentpb.Claim) int { return cmp.Compare(a.GetAttempt(), b.GetAttempt()) })
	i := slices.IndexFunc(held, r.mayHelp)
	if i < 0 {
		return r.settle(ctx, held...)
	}
	r.proposal = held[i]
	grant, err := r.settle(ctx, slices.Delete(held, i, i+1)...)
	if err != nil && (r.proposal.GetAttempt() != r.own || status.Code(err) != codes.Unavailable) {
		// What stands in the way may be a stray claim, and the spared one may have its server already.
		found, spared := r.settle(ctx, r.proposal)
		if found != nil {
			return found, nil
		}
		err = leastFinal(err, spared)
	}
	if grant == nil && err == nil && r.rounds > 2 {
		time.Sleep(rand.N(time.Duration(r.rounds) * time.Millisecond))
	}
	return grant, err
}

// settle asks each claim's node for its server, which bars the attempts that have none.
func (r *resolution) settle(ctx context.Context, claims ...*agentpb.Claim) (*Grant, error) {
	if r.clusters != nil {
		return r.inClusters(ctx, r.clusters.Settle, claims...)
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	replies, errs := make([]*agentpb.ServerResponse, len(claims)), make([]error, len(claims))
	var calls sync.WaitGroup
	for i, claim := range claims {
		calls.Go(func() {
			var client agentpb.AgentClient
			if client, errs[i] = liveClient(r.View, claim.GetNode()); errs[i] == nil {
				replies[i], errs[i] = client.Settle(ctx, &agentpb.SettleRequest{Attempt: claim.GetAttempt(), Namespace: r.Namespace, Claim: claim})
			}
			if replies[i].GetServer() != nil {
				cancel() // no other can have one
			}
		})
	}
	calls.Wait()
	var failure error
	for i, claim := range claims {
		grant, err := r.outcome(claim, replies[i], errs[i])
		if grant != nil || err != nil && replies[i].GetServer() != nil {
			return grant, err
		}
		failure = leastFinal(failure, err)
	}
	return nil, failure
}

// leastFinal picks between the failures of two claims. A claim that is unanswered may have the key's match, so the
// other, which may be a stray, must not send the caller to a new key.
func leastFinal(a, b error) error {
	if a == nil || status.Code(b) == codes.Unavailable {
		return b
	}
	return a
}

// commit also gets the vote of the claim's node, if that is still needed. It returns neither grant nor error if it is outvoted.
func (r *resolution) commit(ctx context.Context, claim *agentpb.Claim, epoch uint64) (*Grant, error) {
	client, err := liveClient(r.View, claim.GetNode())
	if r.last != nil {
		client = voting{client}
	}
	var reply *agentpb.ServerResponse
	if err == nil {
		reply, err = r.Attempts.Commit(client, claim, epoch)
	}
	switch {
	case r.last == nil:
	case Outvoted(err):
		return nil, nil
	case Unanswered(err):
		// The vote is unknown, so the key may have a server by a claim that only a slower keeper has told of.
		if grant, _ := r.settle(ctx, r.lateRivals()...); grant != nil {
			return grant, nil
		}
	}
	return r.outcome(claim, reply, err)
}

// Unanswered reports whether a commit failed without a word from its node about the attempt.
func Unanswered(err error) bool {
	code := status.Code(err)
	return err != nil && code != codes.FailedPrecondition && code != codes.Aborted && code != codes.ResourceExhausted
}

// Outvoted reports whether a commit was turned down before its node looked for a server. The keepers are asked again.
// Unimplemented comes from an agent that has just been rolled back.
func Outvoted(err error) bool {
	code := status.Code(err)
	return code == codes.AlreadyExists || code == codes.Unimplemented
}

// outcome reads what a claim's node has said. It returns neither grant nor error if the attempt is barred.
func (r *resolution) outcome(claim *agentpb.Claim, reply *agentpb.ServerResponse, err error) (*Grant, error) {
	node, code := claim.GetNode(), status.Code(err)
	switch {
	case err == nil && (reply.GetRefusal() != nil || reply.GetServer() == nil):
		r.barred = append(r.barred, claim.GetAttempt())
		return nil, nil
	case claim.GetFingerprint() != r.Fingerprint:
		return nil, errReused
	case err == nil:
		return &Grant{Node: node, Server: reply.GetServer(), Repeat: reply.GetRepeat()}, nil
	case code == codes.FailedPrecondition:
		return nil, ended(status.Convert(err).Message())
	}
	// An earlier coordinator's claim may have no time, and its node may then be a new one.
	if r.View.Gone(node) || claim.GetAt() != 0 && r.View.GoneUnseen(node, time.Unix(0, claim.GetAt())) {
		return nil, ended("the allocation has ended: node " + node + " was deleted")
	}
	return nil, agentFailed("may have allocated a server for this idempotency key", node, err)
}

func liveClient(cluster View, node string) (agentpb.AgentClient, error) {
	if n, _ := cluster.Node(node); !n.Live {
		return nil, errSilent
	}
	return cluster.Client(node)
}

func ended(why string) error {
	return status.Errorf(codes.FailedPrecondition, "Idempotency-Key: %s: use a new key for a new match", why)
}

func keeperFailed(node string, err error) error {
	return agentFailed("keeps this idempotency key", node, err)
}

// agentFailed turns an agent's error into the caller's. A full room is not passed on as ResourceExhausted, which
// tells a caller that no server is free.
func agentFailed(role, node string, err error) error {
	switch s := status.Convert(err); s.Code() {
	case codes.Aborted:
		return errChanging
	case codes.ResourceExhausted:
		return status.Errorf(codes.Unavailable, "%s: retry later with the same key", s.Message())
	default:
		return status.Errorf(codes.Unavailable, "the agent of node %s %s, and gave no answer (%s): retry with the same key", node, role, s.Message())
	}
}
