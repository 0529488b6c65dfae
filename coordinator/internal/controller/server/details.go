package server

import (
	"time"

	"berth.dev/berth/coordinator/internal/decide/status"
)

// DetailsEvery spaces the writes that change only a match's counters, lists or metadata. Each write asks for another
// pass, so a busy match would otherwise be written ten times a second.
const DetailsEvery = time.Second

// detailsWait reports whether a write of details alone is left to a later pass. One pass may write both objects.
// A pass that repeats a failed one does not wait: it would count as a success, and clear the back-off and ActionFailed.
func (p *pass) detailsWait() bool {
	if p.writesDetails || !status.Shown(p.s) || p.Queue.NumRequeues(p.key) > 0 {
		return false
	}
	last, _ := p.detailed.Load(p.key)
	at, _ := last.(time.Time)
	if wait := DetailsEvery - time.Since(at); wait > 0 {
		p.Queue.AddAfter(p.key, wait)
		return true
	}
	p.writesDetails = true
	p.detailed.Store(p.key, time.Now())
	return false
}
