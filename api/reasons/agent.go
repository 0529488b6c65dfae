package reasons

// Why an agent refuses an allocation.
const (
	// NoMatch says that the node has no server for the request.
	NoMatch Reason = "NoMatch"
	// MetadataFull says that a server matches, but has no room for what the request adds to it.
	MetadataFull Reason = "MetadataFull"
	// Barred says that the attempt was refused or called off before. The node may well have a server.
	Barred Reason = "Barred"
)

// Why an agent refuses a lease or a command. The reasons for which no node can take a server are used for this too.
const (
	Invalid     Reason = "Invalid"
	OutOfRange  Reason = "OutOfRange"
	UnknownRun  Reason = "Unknown"
	Stale       Reason = "Stale"
	InvalidEdit Reason = "InvalidEdit"
	HasPod      Reason = "HasPod"
	InUse       Reason = "InUse"
	Evicting    Reason = "Evicting"
	Ended       Reason = "Ended"
)

// Why a lease ends without a pod.
const (
	LeaseCancelled Reason = "Cancelled"
	LeaseExpired   Reason = "Expired"
)

// The codes of an agent's warnings. JournalUnwritable also refuses a lease.
const (
	JournalUnwritable Reason = "JournalUnwritable"
	JournalRemoved    Reason = "JournalRemoved"
	KubeletSilent     Reason = "KubeletSilent"
	SocketsUnknown    Reason = "SocketsUnknown"
	AddressesUnknown  Reason = "AddressesUnknown"
	NATRulesUnknown   Reason = "NATRulesUnknown"
	BadAddress        Reason = "BadAddress"
	BadPortRanges     Reason = "BadPortRanges"
	BadDrainDeadline  Reason = "BadDrainDeadline"
	EphemeralOverlap  Reason = "EphemeralOverlap"
	ExitsUnwatched    Reason = "ExitsUnwatched"
	ExitUnreported    Reason = "ExitUnreported"
	MatchUnheard      Reason = "MatchUnheard"
	PortsShadowed     Reason = "PortsShadowed"
	GossipUDPBlocked  Reason = "GossipUDPBlocked"
)
