package reasons

// The reasons of a set's conditions, beside those of its servers.
const (
	None            Reason = "None"
	Ready           Reason = "Ready"
	Starting        Reason = "Starting"
	ServersInUse    Reason = "ServersInUse"
	NoRuntimeSocket Reason = "NoRuntimeSocket"
)

// Where a rollout stands.
const (
	Complete            Reason = "Complete"
	Trial               Reason = "Trial"
	Rolling             Reason = "Rolling"
	WaitingForAvailable Reason = "WaitingForAvailable"
	WaitingForMatches   Reason = "WaitingForMatches"
	Paused              Reason = "Paused"
	OnDelete            Reason = "OnDelete"
	InPlaceImpossible   Reason = "InPlaceImpossible"
	Stalled             Reason = "Stalled"
)

// A set's Normal events. Killed is one too.
const (
	ScaledUp   Reason = "ScaledUp"
	ScaledDown Reason = "ScaledDown"
)

// Why no node can take a server.
const (
	PortsQuarantined      Reason = "PortsQuarantined"
	PortsFragmented       Reason = "PortsFragmented"
	PortsExhausted        Reason = "PortsExhausted"
	PortsUnknown          Reason = "PortsUnknown"
	PortHeld              Reason = "PortHeld"
	UnknownRange          Reason = "UnknownRange"
	InsufficientResources Reason = "InsufficientResources"
	AgentsPaused          Reason = "AgentsPaused"
	NoAgent               Reason = "NoAgent"
	NodesNotReady         Reason = "NodesNotReady"
	NodesClosed           Reason = "NodesClosed"
	NoMatchingNode        Reason = "NoMatchingNode"
	NoNodes               Reason = "NoNodes"
)
