package main

import (
	"strings"
	"testing"
)

func TestReport(t *testing.T) {
	const (
		pass   = `{"Action":"pass","Package":"p","Test":"A"}` + "\n"
		reason = `{"Action":"output","Package":"p","Test":"B","Output":"the reason\n"}` + "\n"
		skip   = pass + reason + `{"Action":"skip","Package":"p","Test":"B"}`
	)
	for _, c := range []struct {
		name, in, want string
		ci, ok         bool
	}{
		{"pass", pass, "1 passed", true, true},
		{"skip", skip, "the reason", false, true},
		{"skip in CI", skip, "SKIPPED", true, false},
		{"crash", pass + reason + `{"Action":"fail","Package":"p"}`, "the reason", false, false},
		{"nothing ran", "go: broken", "go: broken", false, false},
	} {
		var out strings.Builder
		if ok := report(strings.NewReader(c.in), &out, c.ci); ok != c.ok || !strings.Contains(out.String(), c.want) {
			t.Errorf("%s: ok is %v, and it printed:\n%s", c.name, ok, out.String())
		}
	}
}
