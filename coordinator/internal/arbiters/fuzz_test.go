package arbiters

import (
	"slices"
	"testing"
	"time"
)

func FuzzDecode(f *testing.F) {
	f.Add(`{"version":1,"arbiters":[{"node":"a","since":"2030-01-02T15:04:05Z"},{"node":"b","since":"2030-01-02T15:04:06Z"}]}`)
	f.Add(`{"version":2}`)
	f.Fuzz(func(t *testing.T, text string) {
		table, err := decode(text)
		if err != nil {
			return
		}
		now := time.Date(2030, 1, 2, 15, 5, 0, 0, time.UTC)
		chain := table.Chain("key", now)
		if (len(chain) == 0) != (len(table) == 0) {
			t.Fatalf("table %v gives the chain %v", table, chain)
		}
		if text, err = table.encode(); err != nil {
			return // Go reads time zones that it will not write
		}
		if again, err := decode(text); err != nil || !slices.Equal(again.Chain("key", now), chain) {
			t.Fatalf("table %v was read back as %v, %v", table, again, err)
		}
	})
}
