package reasons

// Why a request that may go to any cluster has no server, beside the reasons of the cluster that refused it.
const (
	NoRegionInLimit Reason = "NoRegionInLimit"
	NoRegionHasRoom Reason = "NoRegionHasRoom"
	NoRegionAnswers Reason = "NoRegionAnswers"
	OutcomeUnknown  Reason = "OutcomeUnknown"
	// KeysUnavailable is also a reason of a Peer's condition Answering.
	KeysUnavailable Reason = "KeysUnavailable"
)

// The reasons of a Peer's condition Answering.
const (
	ThisCluster    Reason = "ThisCluster"
	Answers        Reason = "Answers"
	AnswersPlainly Reason = "AnswersPlainly"
	Connecting     Reason = "Connecting"
	NoAnswer       Reason = "NoAnswer"
	BadCredentials Reason = "BadCredentials"
	NotShared      Reason = "NotShared"
)
