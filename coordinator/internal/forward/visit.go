package forward

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/api/agones/allocation"
	"berth.dev/berth/api/impl/peerpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/allocator"
	"berth.dev/berth/coordinator/internal/waiting"
)

const (
	// callTimeout, beside any wait, outlasts the slowest allocation. A link ends its calls much sooner if the peer is silent.
	callTimeout = 20 * time.Second
	settlePoll  = 50 * time.Millisecond
	// agonesHasNone is in Agones's refusal, whose code an operator can change.
	agonesHasNone = "there is no available GameServer to allocate"
)

// errNotSent says that a call did not leave this replica.
var errNotSent = status.Error(codes.Unavailable, "it does not answer")

// installOf is empty for a peer without Berth's service.
func (j *journey) installOf(s *step) string {
	if s.Local() {
		return j.cfg.Host.Install()
	}
	return s.heard.Summary.GetInstall()
}

// message is the request as another cluster gets it, without what would let it go further.
func (j *journey) message(s *step) *allocation.AllocationRequest {
	in := proto.CloneOf(j.req.Reach.Message)
	in.Namespace, in.MultiClusterSetting, in.Latency = s.Namespace, nil, nil
	return in
}

// ask sends a try, and finds out what became of it if no answer says. It reports false if the try is closed.
// first says that no earlier request had the try.
func (j *journey) ask(ctx context.Context, s *step, try *peerpb.Try, first bool) (served bool, err error) {
	try.WaitMs, try.Passing = s.wait.Milliseconds(), s.passing
	var result *allocator.Result
	var closed *peerpb.Outcome
	left := j.watch(s, func(leave <-chan struct{}) { result, closed, err = j.send(ctx, s, try, leave) })
	switch {
	case errors.Is(err, errNotSent) && j.req.Key == "": // with a key, another request may have sent it
		j.note(s, refusalMessage(err), false)
		return false, nil
	case err != nil && !isFinal(err):
		if served, err = j.settle(ctx, s, try, err); served && first {
			noRepeat(j.result)
		} else if !served && err == nil {
			j.note(s, nil, left)
		} else if first && status.Code(err) == codes.Unavailable && s.Heard(time.Now()).Answers {
			// An earlier request's try says nothing of new ones: it may be on a node that is gone, or in another install.
			j.shun(route{j.req.Namespace, s.ID})
		}
		return served, err
	case err == nil && result == nil:
		j.note(s, closed.GetRefusal(), left)
	case err == nil && try.GetOnce():
		noRepeat(result)
	}
	return j.conclude(s, try, result, closed, err)
}

// noRepeat is for a server that this very request got, though it had to be asked for twice.
func noRepeat(result *allocator.Result) {
	delete(result.Remote.GetMetadata().GetAnnotations(), v1alpha1.AnnotationRepeat)
	result.Repeat = false
}

// settle asks for a try's server, which closes it if it has none. cause is why that is in doubt, or nil.
func (j *journey) settle(ctx context.Context, s *step, try *peerpb.Try, cause error) (served bool, _ error) {
	try.Settle = true
	asking, cancel := context.WithTimeout(ctx, j.timing.settle)
	defer cancel()
	for ctx.Err() == nil {
		result, closed, err := j.send(asking, s, try, nil)
		if err == nil || isFinal(err) && j.req.Key != "" {
			return j.conclude(s, try, result, closed, err)
		}
		if cause == nil || !errors.Is(err, errNotSent) && asking.Err() == nil {
			cause = err
		}
		// A cluster that has been silent for longer than this will not answer now.
		if heard := s.Heard(time.Now()); asking.Err() != nil || isFinal(err) || !heard.Answers && !heard.Pending && time.Since(heard.Since) > j.timing.settle {
			advice := "retry with the same key"
			if j.req.Key == "" {
				advice = "Berth takes it back once that cluster answers, and a request with an Idempotency-Key is safe to retry"
			}
			return false, unknown(s.Name, status.Convert(cause).Message(), advice)
		}
		time.Sleep(settlePoll)
	}
	return false, status.FromContextError(ctx.Err()).Err()
}

// conclude takes in a cluster's answer about a try.
func (j *journey) conclude(s *step, try *peerpb.Try, result *allocator.Result, closed *peerpb.Outcome, err error) (served bool, _ error) {
	switch v := j.at(s.ID); {
	case err != nil:
		return false, status.Error(status.Code(err), inCluster(s.Name, status.Convert(err).Message()))
	case result == nil:
		v.closed = max(v.closed, try.GetNumber(), closed.GetNext()-1)
		return false, nil
	}
	j.serve(s, result)
	return true, nil
}

// send makes one call. Closing leave ends its wait.
func (j *journey) send(ctx context.Context, s *step, try *peerpb.Try, leave <-chan struct{}) (*allocator.Result, *peerpb.Outcome, error) {
	if s.Local() {
		req := *j.req
		req.Namespace = s.Namespace
		return j.cfg.Host.Try(ctx, &req, try, waiting.Terms{Wait: &s.wait, Stop: leave})
	}
	if try.GetRequest() == nil {
		try.Request, try.Origin = j.message(s), j.cfg.Directory.OwnName(j.req.Namespace)
		if try.GetOrigin() == "" || len(validation.IsValidLabelValue(try.GetOrigin())) > 0 {
			try.Origin = "unnamed"
		}
	}
	if leave != nil {
		var cancel func()
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		go func() {
			select {
			case <-leave:
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	return j.sendAbroad(ctx, j.req.Namespace, s.ID, try)
}

// sendAbroad finds the cluster's connection anew, since that may have been replaced.
func (r *Router) sendAbroad(ctx context.Context, namespace, id string, try *peerpb.Try) (*allocator.Result, *peerpb.Outcome, error) {
	cluster, found := r.cfg.Directory.Find(namespace, id)
	heard := cluster.Heard(time.Now())
	if !found || !heard.Answers || heard.Summary == nil {
		return nil, nil, errNotSent
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout+time.Duration(try.GetWaitMs())*time.Millisecond)
	defer cancel()
	out, err := peerpb.NewPeerClient(heard.Conn).Forward(ctx, try)
	switch {
	case err != nil:
		return nil, nil, err
	case out.GetServer().GetGameServerName() != "":
		out.Server.Source = heard.Endpoint
		return &allocator.Result{Remote: out.GetServer()}, nil, nil
	case out.GetNext() <= try.GetNumber():
		return nil, nil, status.Error(codes.Unknown, "its answer has no server, and does not close the request")
	}
	return nil, out, nil
}

// askPlainly is ask for a peer with only Agones's service, which cannot be asked what became of a request.
func (j *journey) askPlainly(ctx context.Context, s *step) (served bool, _ error) {
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(ctx, "prefer", "wait=0"), callTimeout)
	defer cancel()
	var reached peer.Peer // gRPC fills it in unless the call failed before it had a connection
	out, err := allocation.NewAllocationServiceClient(s.heard.Conn).Allocate(ctx, j.message(s), grpc.Peer(&reached))
	if err == nil && out.GetGameServerName() == "" {
		err = status.Error(codes.Unknown, "its answer names no server")
	}
	switch code, message := status.Code(err), status.Convert(err).Message(); {
	case err == nil:
		out.Source = s.heard.Endpoint
		j.serve(s, &allocator.Result{Remote: out})
		return true, nil
	case code == codes.ResourceExhausted, code == codes.Aborted, message == agonesHasNone:
		j.note(s, &peerpb.Refusal{Code: uint32(codes.ResourceExhausted), Message: message}, false)
	case reached.Addr == nil, code == codes.InvalidArgument, code == codes.PermissionDenied, code == codes.Unauthenticated, code == codes.Unimplemented:
		j.note(s, refusalMessage(err), false)
	default:
		return false, unknown(s.Name, message, "it keeps no idempotency keys, so a new request may leave one server there empty")
	}
	return false, nil
}

// watch makes a call. If that waits, it has it leave when the replica stops or another cluster is better, and reports that.
func (j *journey) watch(s *step, call func(leave <-chan struct{})) (left bool) {
	if s.wait == 0 {
		call(nil)
		return false
	}
	leave, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		call(leave)
	}()
	for tick := time.Tick(j.timing.look); !left; {
		select {
		case <-done:
			return false
		case <-j.terms.Stop:
			left = true
		case <-tick:
			left = j.shouldLeave(s)
		}
	}
	close(leave)
	<-done
	return true
}

// note records a visit that gave no server. Without a refusal, the cluster did not look for one.
func (j *journey) note(s *step, refusal *peerpb.Refusal, left bool) {
	v := j.at(s.ID)
	if left {
		v.counted = false
		return
	}
	if refusal == nil {
		if v.skips++; v.skips <= maxSkips {
			return
		}
		refusal = &peerpb.Refusal{Code: uint32(codes.Unavailable), Message: "the request keeps being cut off"}
	}
	v.refusals, v.refused, v.counted = v.refusals+1, time.Now(), v.counted || !s.passing
	if !s.passing || codes.Code(refusal.GetCode()) != codes.ResourceExhausted || refusal.GetReason() == string(reasons.AgentSilent) {
		j.refusal = refusalOf(s.Name, refusal)
	}
}

func (j *journey) serve(s *step, result *allocator.Result) {
	result.Notes = map[string]string{v1alpha1.AnnotationCluster: s.Name, v1alpha1.AnnotationChosenBecause: s.why}
	if s.Region != "" {
		result.Notes[v1alpha1.AnnotationRegion] = s.Region
	}
	j.result, j.servedBy = result, s.Name
}
