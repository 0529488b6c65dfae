package share

import (
	"strings"
	"testing"
)

func TestOnlyEqualValuesOfOneTypeAreShared(t *testing.T) {
	type other int
	first, equal, differs, alike := new(1), new(1), new(2), new(other(1))
	Value(&first)
	Value(&equal)
	Value(&differs)
	Value(&alike)
	if first != equal || *equal != 1 || *differs != 2 || *alike != 1 {
		t.Errorf("got %p=%d, %p=%d, %d and %d", first, *first, equal, *equal, *differs, *alike)
	}
}

func TestTheTableIsBounded(t *testing.T) {
	for i := range 3 * maxValues {
		Value(new(new(i)))
	}
	before := len(values)
	Value(new(new(strings.Repeat("x", maxBytes))))
	if before > maxValues || len(values) != before {
		t.Errorf("the table had %d values, and %d after a large one", before, len(values))
	}
}
