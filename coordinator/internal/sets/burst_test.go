package sets

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestControllersYieldToTheStartOfABurst(t *testing.T) {
	const step = 10 * time.Millisecond
	for name, c := range map[string]struct{ lasts, askAt, want time.Duration }{
		"after one allocation":    {lasts: 0, askAt: setDelay, want: 0},
		"during a short burst":    {lasts: 200 * time.Millisecond, askAt: 105 * time.Millisecond, want: 95*time.Millisecond + burstGap},
		"early in lasting demand": {lasts: 5 * time.Second, askAt: 105 * time.Millisecond, want: burstLead - 105*time.Millisecond},
		"late in lasting demand":  {lasts: 5 * time.Second, askAt: 2005 * time.Millisecond, want: 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var b burst
			go func() {
				for at := time.Duration(0); at <= c.lasts; at += step {
					b.note()
					time.Sleep(step)
				}
			}()
			time.Sleep(c.askAt)
			asked := time.Now()
			if b.yield(t.Context()); time.Since(asked) != c.want {
				t.Errorf("%s: waited %s, want %s", name, time.Since(asked), c.want)
			}
			time.Sleep(c.lasts + step)
		})
	}
}

func TestDemandThatComesAndGoesDoesNotStarveTheControllers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const span, pass = 10 * time.Second, time.Millisecond
		var b burst
		go func() {
			for at := time.Duration(0); at < span; at += 10 * time.Millisecond {
				if at%burstLead < burstLead-2*burstGap {
					b.note()
				}
				time.Sleep(10 * time.Millisecond)
			}
		}()
		var worked time.Duration
		for end := time.Now().Add(span + time.Second); time.Now().Before(end); worked += pass {
			b.yield(t.Context())
			time.Sleep(pass)
		}
		if worked < span*3/4 {
			t.Errorf("the controllers worked for only %s of %s", worked, span)
		}
	})
}
