package server

import (
	"time"

	"berth.dev/berth/coordinator/internal/decide/status"
)

// DetailsEvery spaces the writes that change only a match's counters, lists or metadata. Each write asks for another
// pass, so a busy match would otherwise be written ten times a second.
const DetailsEvery = time.Second

// object is one of the two that show a match's details.
type object int

const (
	theGameServer object = iota
	thePod
)

// detailWrites is what is remembered of a server's writes of details.
type detailWrites struct {
	turn   time.Time
	failed [thePod + 1]bool
}

// writeDetails makes a write of details alone, or leaves it to a later pass. One turn serves both objects.
// A write that has failed needs no turn: a pass that left it would count as a success, and clear the back-off and ActionFailed.
func (p *pass) writeDetails(o object, write func() error) error {
	stored, _ := p.detailed.Load(p.key)
	last, _ := stored.(detailWrites)
	if !p.hasTurn && !last.failed[o] && status.Shown(p.s) {
		if wait := DetailsEvery - time.Since(last.turn); wait > 0 {
			p.Queue.AddAfter(p.key, wait)
			return nil
		}
		p.hasTurn, last.turn = true, time.Now()
	}
	err := write()
	last.failed[o] = err != nil
	p.detailed.Store(p.key, last)
	return err
}
