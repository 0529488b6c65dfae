package waiting

import "testing"

func TestCallersInOneLineCountByTheirOwnSeats(t *testing.T) {
	r := newWorld(t).replica("a")
	spectator, pair := forSeat(), forSeat()
	spectator.Counters, pair.Counters["rooms"].Add = nil, 2
	first := r.join(spectator)
	for range 4 {
		r.join(forSeat())
		r.join(pair)
	}
	first.hangUp()
	first.gets("Canceled")
	r.counts(waitingFor(8, 3))
}
