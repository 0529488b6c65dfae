package plan

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
	"berth.dev/berth/coordinator/internal/decide/status"
)

const (
	// mostNew bounds the GameServers that one decision adds, so that the status keeps moving.
	mostNew = 128
	// lookAgain is how often a set that is short of room looks for some.
	lookAgain = time.Second
)

// Start gives a server a pod.
type Start struct {
	// GS has no UID if it is to be created first.
	GS       *v1alpha1.GameServer
	Revision string
	// Spec is nil if the GameServer is to get no pod yet.
	Spec *v1alpha1.ServerSpec
}

// start lists the servers that need a pod, and gives each its revision.
func (d *decider) start() {
	oldPods, wanted := d.plan.OldPods, map[string]bool{}
	old, keep := d.ownOld()
	ownOldPods := keep - count(old, func(m *member) bool { return m.Pod != nil && !m.State().Ended() })
	trialOpen := d.trial.on && d.trial.server == nil && !d.trial.barred && len(d.plan.Update) == 0 && d.rolls()
	extraTrial := trialOpen && d.trial.extra && d.outdated()
	trialOpen = trialOpen && !extraTrial
	choose := func(m *member) string {
		own := m != nil && !d.Memory.standIns[m.GS.Name]
		switch update := m != nil && m.updated; {
		case update && (!d.trial.on || m == d.trial.server || m.Revision() != d.Revision):
		case !update && (oldPods > 0 || own && ownOldPods > 0) && d.Status.CurrentRevision != d.Revision && d.Specs[d.Status.CurrentRevision] != nil:
			if oldPods--; own {
				ownOldPods--
			}
			return d.Status.CurrentRevision
		case d.trial.on && (!trialOpen && !d.trial.starved || m != nil && (m.aside || m.stranded)):
			return d.Status.WorkingRevision
		default:
			trialOpen = false
		}
		return d.Revision
	}

	// Under a full quota, a stand-in must not take the room that a fixed id has left.
	idWaits := d.fixedIDs() && slices.ContainsFunc(d.members, func(m *member) bool { return m.Pod == nil && !d.Memory.standIns[m.GS.Name] })
	for _, m := range d.members {
		if w := d.Memory.waits[m.GS.Name]; w.Reason != "" {
			d.intend(m.GS.Name, func(i *lifecycle.Intent) { i.Wait = w.Cause })
		}
		if m.PodWaits() {
			d.recheckAt(d.now.Add(lookAgain))
		}
		if idWaits && d.Memory.standIns[m.GS.Name] && d.overQuota(m) {
			continue
		}
		// The server controller clears status.run once it has recorded how the last run ended.
		if m.Pod == nil && m.GS.Status.Run == "" && !m.pinned && !d.reserved.Contains(m.id) && !slices.Contains(d.plan.Reserve, m.id) {
			d.addStart(m.GS, choose(m), wanted)
		}
	}
	ids := d.plan.Create
	if len(ids) > mostNew {
		ids = ids[:mostNew]
		d.recheckAt(d.now.Add(time.Millisecond))
	}
	names := rand.New(rand.NewPCG(d.Seed, 0))
	// Those beyond the target are stand-ins. A server on trial is not one, and the old one that is started beside it is.
	own := count(d.members, func(m *member) bool { return !d.Memory.standIns[m.GS.Name] && (m != d.trial.server || !d.trial.extra) })
	standIns := count(d.members, func(m *member) bool { return m.aside && (m != d.trial.server || !d.trial.extra) }) > 0
	for i, id := range ids {
		revision := choose(nil)
		if gs := d.newServer(id, revision, names); d.addStart(gs, revision, wanted) && standIns && own+i >= d.Target {
			d.Memory.standIns[gs.Name] = true
		}
	}
	if extraTrial {
		taken := slices.Concat(d.taken, d.plan.Create)
		for _, m := range d.members {
			taken = append(taken, m.id)
		}
		d.addStart(d.newServer(d.reserved.With(taken...).Free(1)[0], d.Revision, names), d.Revision, wanted)
	}
	d.pace(wanted)
}

// addStart reports whether the server can be started now.
func (d *decider) addStart(gs *v1alpha1.GameServer, revision string, wanted map[string]bool) bool {
	wanted[revision] = true
	hold, held := d.Memory.holds[revision]
	wait := func(why reasons.Cause) {
		if gs.UID != "" {
			d.intend(gs.Name, func(i *lifecycle.Intent) { i.Wait = cmp.Or(i.Wait, why) })
		}
	}
	if held {
		wait(reasons.Cause{Reason: hold.Reason, Message: hold.Message})
	}
	backingOff := gs.Status.LastEnding != nil && gs.Status.LastEnding.Revision == revision && !d.reached(classify.RetryAt(&gs.Status))
	switch {
	case revision == d.Revision && d.Invalid != nil:
		wait(reasons.Cause{Reason: reasons.InvalidSpec, Message: d.Invalid.Error()})
	case !d.reached(hold.retryAt) || !d.reached(d.Memory.waits[gs.Name].retryAt):
	case gs.UID == "" && slices.ContainsFunc(d.Servers, func(s classify.Server) bool { return s.GS.Name == gs.Name }): // it is still leaving
	case backingOff && gs.UID != "":
	default:
		start := Start{GS: gs, Revision: revision, Spec: d.Specs[revision]}
		if backingOff { // the GameServer is made at once, to carry the failures
			start.Spec = nil
		}
		d.Starts = append(d.Starts, start)
		d.recheckAt(d.now.Add(lookAgain))
		return true
	}
	return false
}

// pace puts first what is likeliest to succeed, and leaves a revision whose pods are refused a single try.
func (d *decider) pace(wanted map[string]bool) {
	onUpdate := func(s Start) int {
		if s.Revision == d.Revision {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(d.Starts, func(a, b Start) int {
		return cmp.Or(cmp.Compare(onUpdate(a), onUpdate(b)), cmp.Compare(a.Revision, b.Revision), cmp.Compare(d.Memory.waits[a.GS.Name].failures, d.Memory.waits[b.GS.Name].failures))
	})
	d.Starts = slices.CompactFunc(d.Starts, func(a, b Start) bool {
		_, held := d.Memory.holds[a.Revision]
		return held && a.Revision == b.Revision
	})
	for revision := range d.Memory.holds {
		if !wanted[revision] {
			delete(d.Memory.holds, revision)
		}
	}
}

// newServer makes a Pending GameServer.
func (d *decider) newServer(id int, revision string, names *rand.Rand) *v1alpha1.GameServer {
	gs := &v1alpha1.GameServer{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Set.Namespace, Name: d.nameOf(id), Labels: map[string]string{v1alpha1.LabelSet: d.Set.Name},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d.Set, v1alpha1.GroupVersion.WithKind("GameServerSet"))},
		},
		Spec:   v1alpha1.GameServerSpec{OpsState: v1alpha1.OpsNone},
		Status: v1alpha1.GameServerStatus{Revision: revision},
	}
	if d.spec.Identity == v1alpha1.Unique {
		gs.Name = d.Set.Name + "-" + uniqueSuffix(names)
	}
	if i := slices.IndexFunc(d.Pods, func(pod *corev1.Pod) bool { return pod.Name == gs.Name }); i >= 0 {
		status.InheritMark(gs, d.Pods[i])
	}
	if last := d.lastFailure(revision); last != nil {
		gs.Status.Failures, gs.Status.LastEnding = last.Failures, last.LastEnding.DeepCopy()
	}
	return status.GameServer(classify.Server{GS: gs, Set: d.Set}, status.Desired{Spec: d.Specs[revision]}, d.now)
}

// lastFailure returns the status whose count of failures a new Unique server takes over, or nil. Without that, each would
// be the first to fail, and a revision that keeps crashing would never back off.
func (d *decider) lastFailure(revision string) (worst *v1alpha1.GameServerStatus) {
	if d.spec.Identity != v1alpha1.Unique {
		return nil
	}
	var started time.Time // the latest start that has worked
	for _, m := range slices.Concat(d.members, d.finished) {
		switch status, at := &m.GS.Status, time.Unix(0, m.Record.GetCreatedAt()); {
		case m.Revision() != revision:
		case m.works() && at.After(started):
			started = at
		case !m.works() && status.Failures > 0 && status.LastEnding != nil && (worst == nil || status.Failures > worst.Failures):
			worst = status
		}
	}
	if worst != nil && started.After(worst.LastEnding.Time.Time) {
		return nil
	}
	return worst
}

// uniqueSuffix has 47 random bits. It has no vowel, so it spells nothing, and begins with a letter, so it is no id.
func uniqueSuffix(random *rand.Rand) string {
	const letters, all = "bcdfghjklmnpqrstvwxz", "bcdfghjklmnpqrstvwxz2456789"
	suffix := []byte{letters[random.IntN(len(letters))]}
	for range 9 {
		suffix = append(suffix, all[random.IntN(len(all))])
	}
	return string(suffix)
}
