package chaos

import (
	"testing"

	"google.golang.org/grpc/codes"
)

func TestLeftoversAreCountedByTheirCause(t *testing.T) {
	h := ops(grant(0, "a", one), grant(0, "b", two), fail(1, "c", codes.Unavailable), grant(2, "d", one))
	h.Strikes = []Strike{{Fault: Fault{Kind: KillLeader}}}
	h.Leftovers = []Leftover{{one, "a"}, {two, "b"}, {two, "c"}, {two, "d"}}
	want := "2 as the player's last packet was lost, 1 as the caller got no reply, 1 as a coordinator stopped before it took back a try"
	if got := h.describeLeftovers(); got != want {
		t.Errorf("got %q", got)
	}
}
