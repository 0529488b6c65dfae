package sets

import (
	"context"
	"encoding/json"
	"maps"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/mirror"
)

const (
	// annotationReplacing on a pod maps each container that an update in place restarts to its id before, as JSON.
	annotationReplacing = "berth.dev/replacing"
	// annotationReinstated on a GameServer is written only to change its version.
	annotationReinstated = "berth.dev/reinstated"
)

// replace updates servers, moves idle ones off closed nodes, and settles each retirement that the plan no longer wants.
func (p *pass) replace(ctx context.Context) error {
	var steps []func() error
	busy := map[int]bool{}
	for _, action := range p.plan.Remove {
		busy[action.ID] = true
	}
	for _, action := range p.plan.Update {
		m := p.members[action.ID]
		busy[action.ID] = true
		switch {
		case m.Pod == nil || m.State().Ended(): // grow gives it a pod
		case action.InPlace && !m.Unborn() && m.NodeState.GetClosed() == "":
			steps = append(steps, func() error { return p.beginInPlace(ctx, m) })
		default:
			steps = append(steps, func() error {
				return p.endRun(ctx, m, v1alpha1.ReasonUpdate, "the idle server is being replaced by revision "+p.revision, p.revision)
			})
		}
	}
	for id, m := range p.members {
		switch {
		case busy[id] || m.Server == nil || !m.Live || m.State().Ended():
		case m.NodeState.GetClosed() != "" && !m.InUse():
			steps = append(steps, func() error {
				return p.endRun(ctx, m, v1alpha1.ReasonNodeDrain, "the idle server is leaving node "+m.Node+": "+m.NodeState.GetClosed(), m.GS.Status.NextRevision)
			})
		case m.Server.GetRetired() != "":
			steps = append(steps, func() error { return p.settleRetired(ctx, m) })
		}
	}
	if len(steps) > perPass {
		p.again(0)
	}
	return each(steps[:min(len(steps), perPass)], func(step func() error) error { return step() })
}

// endRun retires a server and records that in its GameServer, upon which the server controller deletes the pod.
func (p *pass) endRun(ctx context.Context, m mirror.Member, reason, message, nextRevision string) error {
	if retired, err := p.retire(ctx, &m, reason); !retired {
		return err
	}
	w, _, err := p.wishes(ctx, m)
	if err != nil {
		return err
	}
	gs := m.GS.DeepCopy()
	if m.Pod != nil {
		if w.Set == nil { // the first pass of a term
			w = wishesOf(p.set, nil)
		}
		gs = mirror.Retired(m, w, reason, message, p.now)
	}
	if gs.Spec.OpsState == v1alpha1.OpsAllocated && m.Pod != nil { // a probe has just seen players
		return nil
	}
	gs.Status.NextRevision = nextRevision
	_, err = p.writeServer(ctx, gs)
	return err
}

func (p *pass) beginInPlace(ctx context.Context, m mirror.Member) error {
	// A second change that undid the first before the kubelet saw it would restart nothing, and never be complete.
	if _, untouched := replacing(m); untouched {
		return nil
	}
	if retired, err := p.retire(ctx, &m, v1alpha1.ReasonInPlaceUpdate); !retired {
		return err
	}
	gs := m.GS.DeepCopy()
	gs.Status.NextRevision = p.revision
	var err error
	if m.GS, err = p.writeServer(ctx, gs); err != nil {
		return err
	}
	return p.patchInPlace(ctx, m)
}

func (p *pass) settleRetired(ctx context.Context, m mirror.Member) error {
	if left := m.Server.EvictionLeft(p.now); left > 0 && m.Server.GetRetired() != v1alpha1.ReasonInPlaceUpdate {
		p.again(left)
		return nil
	}
	gs := m.GS.DeepCopy()
	if next := gs.Status.NextRevision; m.Server.GetRetired() == v1alpha1.ReasonInPlaceUpdate {
		if next != "" && next != m.Revision() && !m.InUse() {
			return p.patchInPlace(ctx, m)
		}
		if pending, _ := replacing(m); pending {
			return nil
		}
		gs.Status.NextRevision = "" // if it was marked in use before its pod was patched, the update waits
	}
	// A former leader may still be about to commit this retirement. Our write makes its conditional one fail.
	metav1.SetMetaDataAnnotation(&gs.ObjectMeta, annotationReinstated, strconv.FormatUint(m.Server.GetVersion(), 10))
	if _, err := p.writeServer(ctx, gs); err != nil {
		return err
	}
	reply, err := p.ask(ctx, m.Node, func(ctx context.Context, agent agentpb.AgentClient) (*agentpb.ServerResponse, error) {
		return agent.Reinstate(ctx, &agentpb.ReinstateRequest{Run: m.Run(), Version: m.Server.GetVersion()})
	})
	if reply.GetRefusal() != nil {
		p.again(lookAgain)
	}
	return err
}

// replacing reports whether an update in place is unfinished, and whether the kubelet has yet to begin it.
// It is finished only once the agent, too, has seen the game's new container.
func replacing(m mirror.Member) (pending, untouched bool) {
	var before map[string]string
	_ = json.Unmarshal([]byte(m.Pod.Annotations[annotationReplacing]), &before) // absent means none
	for _, c := range m.Pod.Status.ContainerStatuses {
		id, replaced := before[c.Name]
		if !replaced {
			continue
		}
		running := c.State.Running != nil
		unseen := c.Name == m.Server.GetSpec().GetContainer() && c.ContainerID != m.Server.GetPod().GetContainerId()
		pending = pending || !running || c.ContainerID == id || unseen
		untouched = untouched || running && c.ContainerID == id
	}
	return pending, untouched
}

func (p *pass) patchInPlace(ctx context.Context, m mirror.Member) error {
	revision := m.GS.Status.NextRevision
	from, err := p.specOf(ctx, p.set, p.memo, m.Revision())
	if err != nil {
		return err
	}
	to, err := p.specOf(ctx, p.set, p.memo, revision)
	if err != nil {
		return err
	}
	if from == nil || to == nil || len(from.GameServerTemplate.Spec.Containers) != len(to.GameServerTemplate.Spec.Containers) {
		return p.endRun(ctx, m, v1alpha1.ReasonUpdate, "the revision to update from is no longer stored", revision)
	}
	var images []map[string]string
	before := map[string]string{}
	for i, c := range to.GameServerTemplate.Spec.Containers {
		if c.Image != from.GameServerTemplate.Spec.Containers[i].Image {
			images = append(images, map[string]string{"name": c.Name, "image": c.Image})
			before[c.Name] = ""
		}
	}
	for _, c := range m.Pod.Status.ContainerStatuses {
		if _, replaced := before[c.Name]; replaced {
			before[c.Name] = c.ContainerID
		}
	}
	text, _ := json.Marshal(before) // a map of strings always encodes
	labels := diff(from.GameServerTemplate.Metadata.Labels, to.GameServerTemplate.Metadata.Labels)
	annotations := diff(from.GameServerTemplate.Metadata.Annotations, to.GameServerTemplate.Metadata.Annotations)
	labels[v1alpha1.LabelRevision], annotations[annotationReplacing] = revision, string(text)
	var spec map[string]any
	if len(images) > 0 {
		spec = map[string]any{"containers": images}
	}
	_, err = p.patchPod(ctx, m.Pod, labels, annotations, spec)
	return err
}

// diff is the merge patch from one template's entries to another's.
func diff(from, to map[string]string) map[string]any {
	patch := map[string]any{}
	for key := range maps.Keys(from) {
		patch[key] = nil
	}
	for key, value := range to {
		patch[key] = value
	}
	return patch
}
