package reasons

// Why a caller has no server, beside Starting, MetadataFull and AgentSilent. AtMaximum is also a reason of status.autoscaling.
const (
	AtMaximum      Reason = "AtMaximum"
	NoSuchSet      Reason = "NoSuchSet"
	NoSetFits      Reason = "NoSetFits"
	TooManyWaiting Reason = "TooManyWaiting"
	ShuttingDown   Reason = "ShuttingDown"
)

// Domain is that of the google.rpc.ErrorInfo in which a refusal gives its reason.
const Domain = "berth.dev"
