package chaos

import (
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
)

// A Verb is what a player did.
type Verb string

// The verbs.
const (
	// Allocate is one request to the allocator.
	Allocate Verb = "allocate"
	// Play is a packet that a game answered, or the player giving up on an answer.
	Play Verb = "play"
	// Look asks the node's agent for the server's state.
	Look Verb = "look"
	// Finish is the player's EXIT, or its release of the server.
	Finish Verb = "finish"
)

// A Seat is a server as a player is told of it. A later run may come to have the same seat.
type Seat struct{ Name, Address string }

func (s Seat) String() string { return s.Name + "@" + s.Address }

// An Op is one thing that a player did, and its result.
type Op struct {
	Verb Verb
	// Ticket names one wish for a match. It is the Idempotency-Key if Keyed, and otherwise is sent only once.
	Ticket string
	Keyed  bool
	// Call and Return count from the start of the run.
	Call, Return time.Duration
	// Seat is empty for an Allocate that failed with Code.
	Seat Seat
	Code codes.Code
	// Name and Instance identify the process that answered a Play. They are empty if none did.
	// A Finish has the Instance if it leaves the process to the next match.
	Name, Instance string
	// State is what a Look found.
	State string
}

func (o Op) granted() bool { return o.Verb == Allocate && o.Code == codes.OK }

func (o Op) String() string {
	result := o.Seat.String()
	switch {
	case o.Verb == Allocate && !o.granted():
		result = o.Code.String()
	case o.Verb == Play && o.Instance == "":
		result += ": no answer"
	case o.Verb == Play:
		result += ": " + o.Name + " " + o.Instance
	case o.Verb == Look:
		result += ": " + o.State
	}
	return fmt.Sprintf("%.2fs-%.2fs %s %s %s", o.Call.Seconds(), o.Return.Seconds(), o.Ticket, o.Verb, result)
}

// A Strike is a fault that took effect.
type Strike struct {
	Fault
	Began, Ended time.Duration
}

// A Leftover is a server that was still Allocated after every player had gone home.
type Leftover struct {
	Seat   Seat
	Ticket string
}

// A History is all that a run observed.
type History struct {
	Ops       []Op
	Strikes   []Strike
	Leftovers []Leftover
	// Leaks describes each port that was not free once every server had gone.
	Leaks []string
	// Scalings and Rollouts count accepted edits of the set, and Evictions the answers to evictions.
	Scalings, Rollouts, Evictions int
}
