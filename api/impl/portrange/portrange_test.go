package portrange

import (
	"fmt"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for in, want := range map[string]string{
		" ":         "[]",
		"7000-8000": "[default=7000-8000]",
		"\ufefftools = 9000 \u2013 9100,\r\n default=7000 ,": "[default=7000-7000 tools=9000-9100]",
	} {
		if got, err := Parse(in); err != nil || fmt.Sprint(got) != want {
			t.Errorf("Parse(%q) = %v, %v; want %s", in, got, err, want)
		}
	}
	for in, want := range map[string]string{
		"8000-7000": "above the last", "0-5": "1 to 65535", "1-65536": `"65536" is not a port`, "7000:8000": "not a port",
		"7000-": "not a port", "=1-2": "the name", "a b=1-2": "the name", "1-2,default=3-4": "twice",
	} {
		if _, err := Parse(in); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), form) {
			t.Errorf("Parse(%q): %v; want %q and the right form", in, err, want)
		}
	}
}

func TestOverride(t *testing.T) {
	base := []Range{{"b", 1, 2}, {"c", 3, 4}}
	if got := fmt.Sprint(Override(base, []Range{{"b", 5, 6}, {"a", 7, 8}}), base); got != "[a=7-8 b=5-6 c=3-4] [b=1-2 c=3-4]" {
		t.Error(got)
	}
}

func TestValidate(t *testing.T) {
	for in, want := range map[string]string{
		"a=1-5,b=6-29999": "<nil>",
		"a=1-5,b=5-9":     "a=1-5 and b=5-9 overlap at 5:",
		"29000-30001":     "overlaps the NodePort range (30000-32767) at 30000-30001",
	} {
		ranges, err := Parse(in)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(Validate(ranges, Range{"the NodePort range", 30000, 32767})); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", in, got, want)
		}
	}
}
