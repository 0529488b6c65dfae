package main

import (
	"testing"
	"time"
)

func TestParseAge(t *testing.T) {
	const stat = "7 (a) b) S 1 7 7 0 -1 4194304 100 0 0 0 1 2 0 0 20 0 5 0 123400 1000 200"
	if age, err := parseAge(stat, "1235.25 900.00\n"); err != nil || age != 1250*time.Millisecond {
		t.Errorf("got %s, %v", age, err)
	}
	for _, bad := range [][2]string{{"7 (a) S", "1.00"}, {stat, ""}} {
		if _, err := parseAge(bad[0], bad[1]); err == nil {
			t.Errorf("%q gave no error", bad)
		}
	}
}
