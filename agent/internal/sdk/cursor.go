package sdk

import (
	"fmt"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

// headerCursor on a watch asks for a line with a cursor before each message, and on the reply promises it. The relay
// keeps those lines from the game. Its value in a request is the cursor of the last message that the game got, if any.
const headerCursor = "Berth-Cursor"

// cursorFormat is read by the agents of other versions, so fields are only appended.
const cursorFormat = "%d.%d.%d.%x"

// cursor describes the last message of a watch, which is all that any agent needs to go on with it.
// It is zero before the first.
type cursor struct {
	// createdAt tells a record from the one that replaces it after a lost journal, whose count starts again.
	createdAt            int64
	version, allocations uint64
	digest               uint64
}

func (c cursor) String() string {
	return fmt.Sprintf(cursorFormat, c.createdAt, c.version, c.allocations, c.digest)
}

// parseCursor returns the zero cursor for any text that is not one.
func parseCursor(text string) (c cursor) {
	if _, err := fmt.Sscanf(text, cursorFormat, &c.createdAt, &c.version, &c.allocations, &c.digest); err != nil {
		return cursor{}
	}
	return c
}

// since counts the allocations that a record has had after the cursor, and those of them that its message does not
// stand for. The message of an Allocated server stands for its latest.
func (c cursor) since(s *agentpb.Server) (made, missed uint64) {
	if made = s.GetAllocations(); s.GetCreatedAt() == c.createdAt {
		made -= min(made, c.allocations)
	}
	if made > 0 && s.Phase() == v1alpha1.Allocated {
		return made, made - 1
	}
	return made, made
}
