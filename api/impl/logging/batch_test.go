package logging

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// lineCounts records how many lines each write held.
type lineCounts []int

func (c *lineCounts) Write(p []byte) (int, error) {
	*c = append(*c, strings.Count(string(p), "\n"))
	return len(p), nil
}

func TestOnlyCloseRoutineLinesWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes lineCounts
		b := &batcher{out: &writes}
		log := slog.New(slog.NewJSONHandler(b, nil))
		want := func(step string, want ...int) {
			t.Helper()
			b.mu.Lock()
			defer b.mu.Unlock()
			if !slices.Equal(writes, want) {
				t.Errorf("%s: got writes of %v lines, want %v", step, writes, want)
			}
			writes = nil
		}
		for range 4 {
			log.Info("a")
		}
		want("the first of a burst", 1)
		time.Sleep(batchFor + time.Millisecond)
		want("the rest of it", 3)
		log.Info("a")
		log.Warn("b")
		want("a warning", 2)
		log.Info(strings.Repeat("a", batchBytes))
		want("a full batch", 1)
		log.Info("a")
		b.flush()
		want("the end of the program", 1)
		time.Sleep(2 * batchFor)
		log.Info("a")
		want("after a quiet spell", 1)
		time.Sleep(2 * batchFor)
	})
}
