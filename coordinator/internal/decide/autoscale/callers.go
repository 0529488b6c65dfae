package autoscale

import (
	"slices"
	"time"

	"berth.dev/berth/coordinator/internal/decide/demand"
)

const (
	// reportLag is how long a replica may go on reporting a caller who has been served.
	reportLag = 300 * time.Millisecond
	// guessMargin is how long past a start-up the servers for refused callers are kept for them.
	guessMargin = 10 * time.Second
)

// backlog turns the callers who have no server into the new servers that they need.
//
// Those who wait are counted exactly. Those who are refused ask again, so their number is only an upper bound, which
// one caller in a tight loop can make as large as it likes. But nobody can take a server twice. So the guess for them
// grows only as fast as its servers are really taken.
type backlog struct {
	// takes has, for each pass that found more servers taken, its time and their number.
	takes []take
	// waiting and guess are the servers that the last pass asked for.
	waiting, guess float64
	lastRefused    time.Time
}

type take struct {
	at      time.Time
	servers float64
}

// need takes the servers that came into use since the last call. It also says how soon its result could change by itself.
func (b *backlog) need(callers demand.Callers, taken int64, startup time.Duration, now time.Time) (servers float64, again time.Duration) {
	hold := startup + guessMargin
	if taken > 0 {
		b.takes = append(b.takes, take{now, float64(taken)})
	}
	b.takes = slices.DeleteFunc(b.takes, func(t take) bool { return now.Sub(t.at) > hold })

	// A server that was just taken may be that of a caller who is still reported. That holds a rise back, and causes no fall.
	reported := callers.Waiting.Servers
	b.waiting = max(0, min(reported, max(reported-b.takenWithin(reportLag, now), b.waiting-float64(taken))))

	b.guess = max(0, b.guess-float64(taken))
	if refused := callers.Refused.Servers; refused > 0 {
		b.lastRefused = now
		refused -= b.takenWithin(time.Second+reportLag, now) // refusals are reported for a second
		b.guess = max(b.guess, min(refused, allowance(b.takenWithin(hold, now))))
	} else if !now.Before(b.lastRefused.Add(hold)) {
		b.guess = 0
	}

	switch {
	case b.waiting < reported || callers.Refused.Servers > 0:
		again = reportLag
	case callers != demand.Callers{}: // a replica that dies takes nothing back
		again = time.Second
	case b.guess > 0:
		again = b.lastRefused.Add(hold).Sub(now)
	}
	// A caller whose wait runs out is refused, and may well wait again. The sum would count it twice.
	return max(b.waiting, b.guess), again
}

// allowance is the most servers that refused callers get, when so many were lately taken. A small buffer that runs out says
// little of the size of a rush, so the first few count for more. After those, a rush can double with each start-up.
func allowance(taken float64) float64 { return 2 + taken + 3*min(taken, 4) }

func (b *backlog) takenWithin(d time.Duration, now time.Time) (servers float64) {
	for _, t := range slices.Backward(b.takes) {
		if now.Sub(t.at) >= d {
			break
		}
		servers += t.servers
	}
	return servers
}
