package v1alpha1

// Class says what a server is to its set. Only Allocatable and Starting servers, and Reserved ones, count as buffer.
type Class string

// The classes of a server.
const (
	// ClassAllocatable can be handed out now.
	ClassAllocatable Class = "Allocatable"
	// ClassStarting is on its way to Ready, and nothing is known to be wrong.
	ClassStarting Class = "Starting"
	// ClassInUse is protected from removal, also while its agent is silent.
	ClassInUse Class = "InUse"
	// ClassWithheld is Ready, and is not handed out.
	ClassWithheld Class = "Withheld"
	// ClassFailing is not Ready, and something is in its way.
	ClassFailing Class = "Failing"
	// ClassSilent was not in use when its agent was last heard, and may be by now.
	ClassSilent Class = "Silent"
	// ClassEnding has ended, or is being taken away.
	ClassEnding Class = "Ending"
)
