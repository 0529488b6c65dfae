package plan

import (
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/decide/lifecycle"
)

// markOutdated names the servers that new players should avoid, so that they empty.
func (d *decider) markOutdated() {
	for _, m := range d.members {
		if m.Pod != nil && isOutdated(m.Revision(), d.Revision, d.Status.WorkingRevision, d.rolling(), d.Intents[m.GS.Name].WindDown) {
			d.intend(m.GS.Name, func(i *lifecycle.Intent) { i.Outdated = true })
		}
	}
}

// isOutdated holds once a later revision has worked. A server on trial is neither sought nor avoided, and the old
// servers that a pause or a partition keeps go on taking their share.
func isOutdated(revision, update, working string, rolling v1alpha1.RollingUpdate, windDown reasons.Reason) bool {
	return working != "" && revision != working && revision != update && !rolling.Paused && (rolling.Partition == 0 || windDown != "")
}
