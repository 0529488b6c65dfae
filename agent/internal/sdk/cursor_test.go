package sdk

import (
	"bufio"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"berth.dev/berth/api/v1alpha1"
)

func TestParseCursor(t *testing.T) {
	for text, want := range map[string]cursor{
		"1.2.3.ff": {1, 2, 3, 255}, "1.2.3.ff.later": {1, 2, 3, 255}, "": {}, "none": {}, "1.2": {}, "1.-2.3.ff": {},
	} {
		if got := parseCursor(text); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
}

// resume opens a watch as a relay does that has lost its connection. A function returns its next line.
func (n *node) resume(run, cursor string) func() string {
	req, err := http.NewRequestWithContext(n.t.Context(), http.MethodGet, "http://sdk/watch/gameserver", nil)
	must(n.t, err)
	req.Header.Set(headerCursor, cursor)
	resp, err := n.client(run).Do(req) //nolint:bodyclose // Cleanup closes it.
	must(n.t, err)
	n.t.Cleanup(func() { resp.Body.Close() })
	lines := bufio.NewReader(resp.Body)
	return func() string {
		line, err := lines.ReadString('\n')
		must(n.t, err)
		return strings.TrimSpace(line)
	}
}

func shows(message string, allocation, missed int) bool {
	_, mark, _ := strings.Cut(message, v1alpha1.AnnotationMissed+`":"`)
	mark, _, _ = strings.Cut(mark, `"`)
	got, _ := strconv.Atoi(mark)
	return got == missed && strings.Contains(message, v1alpha1.AnnotationLastAllocated+`":"`+strconv.Itoa(allocation)+`"`)
}

func TestAWatchGoesOnFromItsCursorWithTheSameAgent(t *testing.T) {
	for name, test := range map[string]struct {
		kept               bool
		allocation, missed int
	}{
		"the backlog has the messages": {kept: true, allocation: 3},
		"it has none":                  {allocation: 5, missed: 2},
	} {
		n := newNode(t, "a")
		next, at := n.resume("a", "none"), ""
		for i := range 3 {
			if i > 0 {
				n.edit("a", allocated(i, ""))
			}
			at, _ = next(), next()
		}
		for i := 3; i <= 5; i++ {
			n.edit("a", allocated(i, ""))
		}
		if !test.kept {
			n.backlog("a").discard()
		}
		next = n.resume("a", at)
		if _, got := next(), next(); !shows(got, test.allocation, test.missed) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestAWatchWithoutACursorIsToldWhatANewAgentDropped(t *testing.T) {
	n := newNode(t, "a")
	n.edit("a", allocated(7, "")) // as restored from the journal
	for i := 8; i <= 10; i++ {
		n.edit("a", allocated(i, strings.Repeat("x", maxBacklogBytes/2)))
	}
	next := n.resume("a", "none")
	if _, got := next(), next(); !shows(got, 10, 2) {
		t.Errorf("got %.400s", got)
	}
}
