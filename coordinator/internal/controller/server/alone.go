package server

import (
	"context"
	"time"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/controller/launch"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/plan"
	"berth.dev/berth/coordinator/internal/decide/podspec"
)

// alone is what is remembered of a server that stands alone.
type alone struct {
	launches launch.Memory
	wait     reasons.Cause
	failures int
	retryAt  time.Time
}

// startAlone does for a server that stands alone what a set does for its own: it gets it a pod, and that a node.
func (p *pass) startAlone(ctx context.Context) {
	s, spec := p.s, p.s.GS.Spec.Template
	p.did(reasons.FailedCreate, p.EnsureBudget(ctx, s.GS.Namespace))
	if s.Over() || s.Pod != nil && !s.PodWaits() || p.desired.Order.Action != 0 {
		p.alone.Delete(p.key)
		return
	}
	if err := p.Launcher.Validate(spec); err != nil {
		p.desired.Wait = reasons.Cause{Reason: reasons.InvalidSpec, Message: err.Error()}
		return
	}
	found, _ := p.alone.LoadOrStore(p.key, &alone{})
	a, revision := found.(*alone), podspec.Revision(spec)
	var starts []plan.Start
	if s.Pod == nil && s.GS.Status.Run == "" && time.Now().After(a.retryAt) {
		starts = []plan.Start{{GS: s.GS, Revision: revision, Spec: spec}}
	}
	group := launch.Group{Servers: []classify.Server{s}, Specs: map[string]*v1alpha1.ServerSpec{revision: spec}, Memory: &a.launches}
	for _, outcome := range p.Launcher.Launch(ctx, group, starts) {
		if a.wait = outcome.Cause; outcome.Result == plan.Failed || outcome.Result == plan.Refused {
			a.failures++
			a.retryAt = time.Now().Add(outcome.RetryAfter(a.failures))
		}
	}
	p.desired.Wait = a.wait
	p.Queue.AddAfter(p.key, max(lookAgain, time.Until(a.retryAt)))
}
