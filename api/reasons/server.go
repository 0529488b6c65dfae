package reasons

// Why a run ended.
const (
	Exited              Reason = "Exited"
	Crashed             Reason = "Crashed"
	ContainerRestarted  Reason = "ContainerRestarted"
	SDKShutdown         Reason = "SDKShutdown"
	HealthFailed        Reason = "HealthFailed"
	StartTimeout        Reason = "StartTimeout"
	PodFailed           Reason = "PodFailed"
	PodDeleted          Reason = "PodDeleted"
	NodeDeleted         Reason = "NodeDeleted"
	Migrated            Reason = "Migrated"
	PortConflict        Reason = "PortConflict"
	PortRefused         Reason = "PortRefused"
	ClaimTimeout        Reason = "ClaimTimeout"
	AllocationAbandoned Reason = "AllocationAbandoned"
	Evicted             Reason = "Evicted"
	DrainDeadline       Reason = "DrainDeadline"
	Killed              Reason = "Killed"
)

// Why a match ended, beside the reasons for which its run does.
const (
	ReadyAgain Reason = "ReadyAgain"
	Emptied    Reason = "Emptied"
	Released   Reason = "Released"
	Unreported Reason = "Unreported"
)

// Why Berth takes an idle server away, or asks one in use to wind down.
const (
	ScaleDown     Reason = "ScaleDown"
	Update        Reason = "Update"
	InPlaceUpdate Reason = "InPlaceUpdate"
	NodeDrain     Reason = "NodeDrain"
	Packing       Reason = "Packing"
	SetDeleted    Reason = "SetDeleted"
)

// Why a server does not become Ready.
const (
	BackOff        Reason = "BackOff"
	SlowStart      Reason = "SlowStart"
	InvalidSpec    Reason = "InvalidSpec"
	FailedCreate   Reason = "FailedCreate"
	NameTaken      Reason = "NameTaken"
	PreviousPod    Reason = "PreviousPod"
	TooManyPending Reason = "TooManyPending"
	Unschedulable  Reason = "Unschedulable"
	PodRejected    Reason = "PodRejected"
	NoSet          Reason = "NoSet"
)

// Why a server is not handed out. Exited, PodFailed, Migrated, NodeDrain and AgentSilent are used for this too.
const (
	AgentSilent        Reason = "AgentSilent"
	JournalLost        Reason = "JournalLost"
	Retired            Reason = "Retired"
	Unconfirmed        Reason = "Unconfirmed"
	OpsState           Reason = "OpsState"
	AddressMissing     Reason = "AddressMissing"
	NotReady           Reason = "NotReady"
	MayHaveExited      Reason = "MayHaveExited"
	Unprobed           Reason = "Unprobed"
	RelayLost          Reason = "RelayLost"
	RelayRestarted     Reason = "RelayRestarted"
	NotListedByKubelet Reason = "NotListedByKubelet"
	NodePaused         Reason = "NodePaused"
)

// Why a server with sdk: File is not handed out. An idle one whose file is lost ends for that reason.
const (
	StatusFileUnwritten Reason = "StatusFileUnwritten"
	StatusFileLost      Reason = "StatusFileLost"
)

// Which of Berth's actions on a server has failed.
const (
	FailedPodUpdate Reason = "FailedPodUpdate"
	FailedDelete    Reason = "FailedDelete"
	FailedAgentCall Reason = "FailedAgentCall"
)

// LabelRestored is the Event of a pod whose label berth.dev/run was removed or changed, and has been put back.
const LabelRestored Reason = "LabelRestored"

// ReleaseOvertaken is the Event of a server with a caller that it did not show when its release was written.
const ReleaseOvertaken Reason = "ReleaseOvertaken"
