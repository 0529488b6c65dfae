package sets

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/scale"
	"berth.dev/berth/coordinator/internal/mirror"
)

// annotationKilled on a set lists the UIDs of the killed GameServers for which replicas has been lowered. It is
// written together with replicas, so that no failover can lower it twice.
const annotationKilled = "berth.dev/killed"

// perPass bounds the servers that one pass creates, or removes, so that the status keeps moving.
const perPass = 128

func (p *pass) writeSpec(ctx context.Context, set *v1alpha1.GameServerSet) error {
	written, err := p.Cluster.Berth.Sets(set.Namespace).Update(ctx, set, metav1.UpdateOptions{})
	if err != nil {
		return fmt.Errorf("writing the set: %w", err)
	}
	p.Cluster.Sets.Wrote(written)
	p.set = written
	p.readSpec()
	return nil
}

func (p *pass) countKills(ctx context.Context) error {
	counted := strings.Fields(p.set.Annotations[annotationKilled])
	var uids []string
	var ids []int
	for _, m := range p.leaving {
		if m.GS.Spec.OpsState != v1alpha1.OpsKill {
			continue
		}
		uids = append(uids, string(m.GS.UID))
		if !slices.Contains(counted, string(m.GS.UID)) {
			ids = append(ids, m.ID())
		}
	}
	if len(ids) == 0 {
		return nil
	}
	set := p.set.DeepCopy()
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, annotationKilled, strings.Join(uids, " "))
	if set.Spec.Autoscaling == nil && set.Spec.Replicas != nil {
		*set.Spec.Replicas = max(0, *set.Spec.Replicas-int32(len(ids)))
	}
	if reserved := p.memo.reserved.With(ids...).List(); set.Spec.ScaleStrategy.ScaleDownStrategyType == v1alpha1.ReserveIDs && len(reserved) <= v1alpha1.MaxReservedEntries {
		set.Spec.ReserveGameServerIDs = reserved
	}
	return p.writeSpec(ctx, set)
}

func (p *pass) shrink(ctx context.Context) error {
	var errs []error
	if len(p.plan.Reserve) > 0 {
		set := p.set.DeepCopy()
		set.Spec.ReserveGameServerIDs = p.memo.reserved.With(p.plan.Reserve...).List()
		errs = append(errs, p.writeSpec(ctx, set))
	}
	type victim struct {
		mirror.Member
		reason string
	}
	var victims []victim
	for _, m := range p.leaving {
		victims = append(victims, victim{m, v1alpha1.ReasonScaleDown})
	}
	for _, action := range p.plan.Remove {
		victims = append(victims, victim{p.members[action.ID], action.Reason})
	}
	var removed atomic.Int32
	errs = append(errs, each(victims[:min(len(victims), perPass)], func(v victim) error {
		done, err := p.remove(ctx, v.Member, v.reason)
		if done {
			removed.Add(1)
		}
		return err
	}))
	if removed.Load() > 0 {
		p.events.Eventf(p.set, corev1.EventTypeNormal, "ScaledDown", "Removed servers, toward a target of %d", p.target)
	}
	return errors.Join(errs...)
}

// retire gets the promise that a server will not become in use. It reports false if the agent refuses.
func (p *pass) retire(ctx context.Context, m *mirror.Member, reason string) (bool, error) {
	switch {
	case m.Pod == nil || m.State().Ended() && m.GS.Status.Run != m.Run():
		// The pod in our copy, if any, may have a successor. Deleting the GameServer would take that along.
		gone, err := p.podless(ctx, m.GS)
		if !gone {
			p.again(lookAgain)
		}
		return gone, err
	case m.State().Ended():
		return true, nil
	case m.Unborn():
		err := p.dropUnborn(ctx, *m)
		m.Pod, m.Server = nil, nil
		return err == nil, err
	case m.Server == nil: // the token is only the pod's word until an agent has shown whose it is
		p.again(lookAgain)
		return false, nil
	}
	reply, err := p.ask(ctx, m.Node, func(ctx context.Context, agent agentpb.AgentClient) (*agentpb.ServerResponse, error) {
		return agent.Retire(ctx, &agentpb.RetireRequest{Run: m.Run(), Reason: reason})
	})
	if err != nil || reply.GetRefusal() != nil {
		p.again(0)
		return false, err
	}
	m.Server = reply.GetServer()
	return true, nil
}

// remove deletes a GameServer only in the version that the decision was made on, so that a user's edit is never overrun.
func (p *pass) remove(ctx context.Context, m mirror.Member, reason string) (bool, error) {
	killed := m.GS.Spec.OpsState == v1alpha1.OpsKill
	if !killed {
		if retired, err := p.retire(ctx, &m, reason); !retired {
			return false, err
		}
	}
	conditions := &metav1.Preconditions{UID: &m.GS.UID, ResourceVersion: &m.GS.ResourceVersion}
	if err := p.Cluster.Berth.Servers(m.GS.Namespace).Delete(ctx, m.GS.Name, metav1.DeleteOptions{Preconditions: conditions}); err != nil {
		return false, fmt.Errorf("deleting GameServer %s: %w", m.GS.Name, err)
	}
	if killed {
		p.events.Eventf(p.set, corev1.EventTypeNormal, v1alpha1.ReasonKilled, "Removed %s, whose opsState was Kill", m.GS.Name)
	}
	p.Cluster.Servers.Deleted(m.GS)
	var err error
	if m.Pod != nil {
		err = p.deletePod(ctx, m.Pod, metav1.DeleteOptions{})
	}
	return true, errors.Join(err, p.dropClaims(ctx, m.ID()))
}

// removeAll deletes the servers of a set that is gone, sooner than the garbage collector would.
func (t *term) removeAll(ctx context.Context, key types.NamespacedName) error {
	servers := slices.DeleteFunc(t.Cluster.Servers.OfSet(key), func(gs *v1alpha1.GameServer) bool {
		ref := metav1.GetControllerOfNoCopy(gs)
		return ref == nil || ref.Kind != "GameServerSet" || ref.Name != key.Name || gs.DeletionTimestamp != nil
	})
	if len(servers) == 0 {
		return nil
	}
	// A set that still exists may be orphaning its servers, or be newer than our copy.
	if _, err := t.Cluster.Berth.Sets(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return each(servers[:min(len(servers), perPass)], func(gs *v1alpha1.GameServer) error {
		conditions := &metav1.Preconditions{UID: &gs.UID, ResourceVersion: &gs.ResourceVersion}
		return t.Cluster.Berth.Servers(gs.Namespace).Delete(ctx, gs.Name, metav1.DeleteOptions{Preconditions: conditions})
	})
}

// adoptOrphans takes over the servers that an earlier set of this name left behind.
func (p *pass) adoptOrphans(ctx context.Context) error {
	var orphans []*v1alpha1.GameServer
	for id, m := range p.members {
		if metav1.GetControllerOfNoCopy(m.GS) == nil && !slices.ContainsFunc(p.plan.Remove, func(a scale.Action) bool { return a.ID == id }) {
			orphans = append(orphans, m.GS.DeepCopy())
		}
	}
	if len(orphans) == 0 {
		return nil
	}
	// Our copy of the set may be of the very one that has just orphaned them.
	live, err := p.Cluster.Berth.Sets(p.set.Namespace).Get(ctx, p.set.Name, metav1.GetOptions{})
	if err != nil || live.UID != p.set.UID || live.DeletionTimestamp != nil {
		return err
	}
	return each(orphans, func(gs *v1alpha1.GameServer) error {
		gs.OwnerReferences = append(gs.OwnerReferences, ownerRef(p.set, "GameServerSet"))
		_, err := p.writeServer(ctx, gs)
		return err
	})
}
