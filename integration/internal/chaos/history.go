package chaos

import (
	"fmt"
	"time"

	"google.golang.org/grpc/codes"

	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
)

// A Verb is what a player did.
type Verb string

// The verbs.
const (
	// Allocate is one request to the allocator for a server of one's own, or a game's own Allocate or Reserve.
	Allocate Verb = "allocate"
	// Join is one request for a place in a lobby, which adds the ticket to a list and 1 to a counter.
	Join Verb = "join"
	// Play is a packet that a game answered, or the player giving up on an answer.
	Play Verb = "play"
	// Arrive is a player reaching a process at its address, after the one that it was given has crashed.
	Arrive Verb = "arrive"
	// Look asks the node's agent for the server's state.
	Look Verb = "look"
	// Visit asks a process when it started, and which callers have reached it.
	Visit Verb = "visit"
	// Count asks a lobby's process for its list and its counter.
	Count Verb = "count"
	// Finish is the player's EXIT, or its release of the server.
	Finish Verb = "finish"
	// Exit is an EXIT whose process was then seen to close its connection.
	Exit Verb = "exit"
	// Meddle is a stranger's act against an idle server. Its ticket is the server's run.
	Meddle Verb = "meddle"
)

// matchOver is how the allocator refuses a repeated key whose match has ended.
const matchOver = codes.FailedPrecondition

// A Seat is a server as a player is told of it. A later run may come to have the same seat.
type Seat struct{ Name, Address string }

func (s Seat) String() string { return s.Name + "@" + s.Address }

// An Op is one thing that a player did, and its result.
type Op struct {
	Verb Verb
	// Ticket names one wish for a match. It is the Idempotency-Key if Keyed, and otherwise is sent only once.
	Ticket string
	Keyed  bool
	// Fault is the kind of fault that the op is a part of. It is empty for ordinary players.
	Fault Kind
	// Call and Return count from the start of the run.
	Call, Return time.Duration
	// Seat is empty for a request that failed with Code and Message.
	Seat    Seat
	Code    codes.Code
	Message string
	// ID is the allocation's id in a reply, and Repeat its mark of a repeated key.
	ID     string
	Repeat bool
	// Lobby is the ticket that opened the lobby which a Join was given.
	Lobby string
	// Name and Instance identify the process that answered. They are empty if none did.
	// A Finish has the Instance if it leaves the process to the next match.
	Name, Instance string
	// State is what a Look found.
	State string
	// Started is when a visited process started.
	Started time.Duration
	// Tickets are the callers that a Visit found or the list that a Count found, in order and with spaces between.
	Tickets string
	// Ending is what the match's record must say, after an Exit or a release.
	Ending reasons.Reason
	// Counter is what a Count found.
	Counter int
}

func (o Op) request() bool { return o.Verb == Allocate || o.Verb == Join }
func (o Op) granted() bool { return o.Verb == Allocate && o.Code == codes.OK }
func (o Op) joined() bool  { return o.Verb == Join && o.Code == codes.OK }

// unknown is true of a request whose caller cannot tell whether it took effect.
func (o Op) unknown() bool {
	return o.Code == codes.Unavailable || o.Code == codes.DeadlineExceeded || o.Code == codes.Canceled
}

func (o Op) String() string {
	result := o.Seat.String()
	switch {
	case o.request() && o.Code != codes.OK:
		result = o.Code.String() + when(o.Message != "", ": "+o.Message)
	case o.request():
		result += when(o.Keyed, ", keyed") + when(o.ID != "", ", id "+o.ID) + when(o.Repeat, ", a repeat") + when(o.Lobby != "", ", lobby "+o.Lobby)
	case o.Verb == Play && o.Instance == "":
		result += ": no answer"
	case o.Verb == Look:
		result += ": " + o.State
	case o.Verb == Visit:
		result += fmt.Sprintf(": process %s, started at %.2fs, callers [%s]", o.Instance, o.Started.Seconds(), tail(o.Tickets))
	case o.Verb == Count:
		result += fmt.Sprintf(": counter %d, list [%s]", o.Counter, tail(o.Tickets))
	case o.Instance != "":
		result += ": process " + o.Instance + when(o.Name != "" && o.Name != o.Seat.Name, " of "+o.Name)
	}
	return fmt.Sprintf("%.2fs-%.2fs %s %s %s", o.Call.Seconds(), o.Return.Seconds(), o.Ticket, o.Verb, result)
}

func tail(text string) string {
	const most = 80
	return when(len(text) > most, "...") + text[max(0, len(text)-most):]
}

// A Strike is a fault that took effect.
type Strike struct {
	Fault
	Began, Ended time.Duration
}

// A Status is what a GameServer showed from some time on.
type Status struct {
	At         time.Duration
	Name, Text string
}

// An Ending is the end of a run, as its GameServer showed it.
type Ending struct {
	At        time.Duration
	Name, Run string
	Reason    reasons.Reason
	Message   string
}

// A Write is one that the API server admitted from a former leader while another held the Lease.
type Write struct {
	At   time.Duration
	Text string
}

// A Leftover is a server that was Allocated with no player.
type Leftover struct {
	Seat   Seat
	Ticket string
}

// A History is all that a run observed.
type History struct {
	Ops        []Op
	Strikes    []Strike
	Statuses   []Status
	Endings    []Ending
	LateWrites []Write
	Leftovers  []Leftover
	Waits      []Wait
	Starts     []Start
	Samples    []Sample
	// Records are those of the servers that were handed out. It is nil if they were not read.
	Records []matches.Record
	// Evicted lists the runs whose eviction was really asked of the API server.
	Evicted []string
	// Leaks describes each port that was not free once every server had gone.
	Leaks []string
	// Scalings and Rollouts count accepted edits of the set, and Evictions the answers to evictions.
	Scalings, Rollouts, Evictions int
	// Recovered counts the idle servers that the run released after a lost journal.
	Recovered int
	// Overtaken counts the releases of lobbies that were written again, since a join had come after them.
	Overtaken int
}
