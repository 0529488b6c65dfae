package heap

import "testing"

func TestGCPercent(t *testing.T) {
	for live, want := range map[uint64]int{0: 300, 10 << 20: 300, 16 << 20: 200, 32 << 20: 100, 64 << 20: 50, 128 << 20: 25, 4 << 30: 20} {
		if got := gcPercent(live); got != want {
			t.Errorf("with %d MiB live: got %d, want %d", live>>20, got, want)
		}
	}
}
