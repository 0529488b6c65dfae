package scale

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"
)

func parse(t *testing.T, text string) (IDs, error) {
	t.Helper()
	var entries []intstr.IntOrString
	if err := json.Unmarshal([]byte(text), &entries); err != nil {
		t.Fatal(err)
	}
	return ParseReserved(entries)
}

func TestReservedIsWrittenBackSorted(t *testing.T) {
	for in, want := range map[string]string{
		`[]`:                      `null`,
		`[5, "2", " 10 - 19 "]`:   `[2,5,"10-19"]`,
		`["3-4", 7, 9, 8, "7-7"]`: `[3,4,"7-9"]`,
		`["0-999999", "5-10"]`:    `["0-999999"]`,
		`["010"]`:                 `[10]`,
	} {
		ids, err := parse(t, in)
		if got, _ := json.Marshal(ids.List()); err != nil || string(got) != want {
			t.Errorf("%s gave %s, %v; want %s", in, got, err, want)
		}
	}
}

func TestBadReservedEntryIsNamed(t *testing.T) {
	for _, entry := range []string{`-1`, `1000000`, `""`, `"a"`, `"5-"`, `"9-3"`, `"1-2-3"`, `"+1"`, `"1,2"`, `"0-2000000000"`, `"0-99999999999999999999"`} {
		if _, err := parse(t, "[1,"+entry+"]"); err == nil || !strings.Contains(err.Error(), "[1]") || !strings.Contains(err.Error(), "10-19") {
			t.Errorf("%s: got %v, want its place and the right form", entry, err)
		}
	}
	if _, err := ParseReserved(make([]intstr.IntOrString, 1001)); err == nil || !strings.Contains(err.Error(), "limit is 1000") {
		t.Errorf("too many entries: got %v", err)
	}
}

func TestIDsSurviveTheSpec(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := rapid.SliceOf(rapid.IntRange(0, 30)).Draw(t, "a"), rapid.SliceOf(rapid.IntRange(0, 30)).Draw(t, "b")
		first := IDs{}.With(a...)
		both, err := ParseReserved(first.With(b...).List())
		if err != nil {
			t.Fatal(err)
		}
		for id := range 33 {
			if first.Contains(id) != slices.Contains(a, id) || both.Contains(id) != (slices.Contains(a, id) || slices.Contains(b, id)) {
				t.Fatalf("wrong about %d: %v, %v", id, first, both)
			}
		}
	})
}
