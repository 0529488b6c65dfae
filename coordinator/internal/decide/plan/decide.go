// Package plan is the one decision for a set: which servers it makes, starts, updates and removes, and what its status
// says. It is pure. What must outlive a leader is in the status; Memory only spares a leader some waiting.
package plan

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
	"berth.dev/berth/coordinator/internal/decide/scale"
)

// Snapshot is what has been observed of a set. Decide changes none of it.
type Snapshot struct {
	Set *v1alpha1.GameServerSet
	// Revision names the set's present ServerSpec. Invalid is what is wrong with the set's spec, or nil.
	Revision string
	Invalid  error
	// Specs holds, by revision, those of the set and its servers that are still stored.
	Specs map[string]*v1alpha1.ServerSpec
	// Target is the autoscaler's, and Spare the part of it that only the scale-down delay keeps.
	Target, Spare int
	// Servers and Pods are those with the set's label, whoever owns them.
	Servers []classify.Server
	Pods    []*corev1.Pod
	// NodeServers counts the servers of all sets on the nodes of these.
	NodeServers map[string]int
	// Emptying holds those of these nodes that Berth is emptying.
	Emptying map[string]bool
	// Outcomes are those of the last decision's starts.
	Outcomes []Outcome
	// Finalize says that the set should have Berth's finalizer.
	Finalize bool
	// Seed is random, for the names of Unique servers.
	Seed uint64
}

// Memory is what one decision leaves for the next. The zero value is that of a new leader.
type Memory struct {
	generation int64
	// These are by a server's name.
	orders   map[string]lifecycle.Order
	lost     map[string]loss
	standIns map[string]bool
	// moves names the stand-in that a moving server waits for, once there is one.
	moves map[string]string
	// migrating says since when a server has been moving to a new address.
	migrating map[string]time.Time
	// troubled says since when a server has been silent, ending or withheld by a fault.
	troubled map[string]time.Time
	waits    map[string]setback
	// holds slow down, by revision, the pods that the API server refuses.
	holds map[string]setback
	// noSurge is the revision whose extra servers have found no room.
	noSurge string
}

// Decision is what to do for a set now.
type Decision struct {
	// Edit is the set with a changed spec or metadata, or nil.
	Edit *v1alpha1.GameServerSet
	// Adopt lists the orphans that the set takes over.
	Adopt []*v1alpha1.GameServer
	// Intents are for the server controller, by a server's name.
	Intents map[string]lifecycle.Intent
	// Starts are in the order in which to try them. Avoid names nodes on which the set has sick servers.
	Starts []Start
	Avoid  []string
	Status v1alpha1.GameServerSetStatus
	Memory Memory
	// Recheck is when time alone calls for another decision, or zero.
	Recheck time.Time
}

// decider holds a decision in the making.
type decider struct {
	Snapshot
	Decision
	before Memory
	now    time.Time
	// spec is the set's, as it applies now.
	spec     v1alpha1.GameServerSetSpec
	reserved scale.IDs
	// members are the set's servers that are not leaving, by id. finished are the Unique ones that begin to leave now.
	members, finished []*member
	// leaving counts the set's other servers, and taken holds the ids that a new server cannot have.
	leaving int
	taken   []int
	trial   trial
	plan    scale.Plan
}

// Decide takes one step toward a set's target and its revision.
func Decide(s Snapshot, memory Memory, now time.Time) Decision {
	d := &decider{Snapshot: s, before: memory, now: now, spec: s.Set.Spec}
	d.Intents, d.Status = map[string]lifecycle.Intent{}, *s.Set.Status.DeepCopy()
	d.Memory = Memory{
		generation: s.Set.Generation, noSurge: memory.noSurge,
		orders: map[string]lifecycle.Order{}, lost: map[string]loss{}, standIns: map[string]bool{}, moves: map[string]string{},
		migrating: map[string]time.Time{}, troubled: map[string]time.Time{},
	}
	d.reserved, _ = scale.ParseReserved(d.spec.ReserveGameServerIDs) // the error is in Invalid
	if d.deleted() {
		d.Target, d.reserved, d.spec.ScaleStrategy = 0, scale.IDs{}, v1alpha1.ScaleStrategy{}
	}
	if Orphaning(s.Set) {
		d.setFinalizer(false)
		return d.Decision
	}
	d.gather()
	d.learn()
	d.judgeRevision()
	d.recallStandIns()
	d.chooseMoves()
	d.setAside()
	d.scale()
	d.move()
	d.replace()
	d.start()
	d.markOutdated()
	d.describe()
	d.setFinalizer(d.deleted() && len(d.members)+d.leaving > 0 || !d.deleted() && s.Finalize)
	return d.Decision
}

// recheckAt asks for another decision.
func (d *decider) recheckAt(at time.Time) {
	if at.After(d.now) && (d.Recheck.IsZero() || at.Before(d.Recheck)) {
		d.Recheck = at
	}
}

// reached reports whether a time has come, and otherwise asks for a decision when it does.
func (d *decider) reached(at time.Time) bool {
	d.recheckAt(at)
	return !at.After(d.now)
}

func (d *decider) intend(name string, change func(*lifecycle.Intent)) {
	intent := d.Intents[name]
	change(&intent)
	d.Intents[name] = intent
}

// order stands, in later decisions too, until it is carried out or lapses. So a server that the server controller is
// about to take away never counts as capacity.
func (d *decider) order(m *member, o lifecycle.Order) {
	m.order = o.For(m.Server)
	d.Memory.orders[m.GS.Name] = m.order
	d.intend(m.GS.Name, func(i *lifecycle.Intent) { i.Order = m.order })
}

func (d *decider) remove(m *member, reason reasons.Reason) {
	if d.deleted() && reason != reasons.Killed {
		reason = reasons.SetDeleted
	}
	d.order(m, lifecycle.Order{
		Action: lifecycle.Remove, Cause: reasons.Cause{Reason: reason}, EvenInUse: reason == reasons.Killed || Forced(d.Set),
		DeleteVolumes: !d.deleted() && d.spec.PersistentVolumeClaimRetentionPolicy.WhenScaled == v1alpha1.Delete,
	})
}

func (d *decider) rolling() v1alpha1.RollingUpdate {
	return *cmp.Or(d.spec.UpdateStrategy.RollingUpdate, &v1alpha1.RollingUpdate{})
}

// rolls reports whether Berth may take servers away to update them.
func (d *decider) rolls() bool {
	return d.spec.UpdateStrategy.Type != v1alpha1.OnDeleteStrategy && !d.rolling().Paused
}

func count(members []*member, match func(*member) bool) (n int) {
	for _, m := range members {
		if match(m) {
			n++
		}
	}
	return n
}
