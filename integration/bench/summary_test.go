package bench

import (
	"fmt"
	"slices"
	"testing"
)

// A summary describes several measurements of one time.
type summary struct{ least, median, most float64 }

func summarize(times []float64) summary {
	s := slices.Sorted(slices.Values(times))
	return summary{s[0], (s[(len(s)-1)/2] + s[len(s)/2]) / 2, s[len(s)-1]}
}

func (s summary) String() string { return fmt.Sprintf("%.3f (%.3f-%.3f)", s.median, s.least, s.most) }

// slowerThan reports whether the medians lie further apart than either side's own measurements do.
func (s summary) slowerThan(other summary) bool {
	return s.median-other.median > max(s.most-s.least, other.most-other.least)
}

func TestSlowerMeansBeyondTheSpread(t *testing.T) {
	for _, c := range []struct {
		name        string
		before, now []float64
		slower      bool
	}{
		{"the same", []float64{2, 1, 3}, []float64{1, 3, 2}, false},
		{"faster", []float64{5, 5, 5}, []float64{1, 1, 1}, false},
		{"within the earlier spread", []float64{1, 2, 4}, []float64{4.5, 4.5, 4.5}, false},
		{"within the later spread", []float64{2, 2, 2}, []float64{2, 3, 4}, false},
		{"slightly but steadily slower", []float64{1, 1.02, 1.01}, []float64{1.1, 1.11, 1.09}, true},
		{"an even number of turns", []float64{1, 2}, []float64{2.5, 3}, true},
	} {
		if got := summarize(c.now).slowerThan(summarize(c.before)); got != c.slower {
			t.Errorf("%s: %v against %v is slower: %t, want %t", c.name, c.now, c.before, got, c.slower)
		}
	}
}
