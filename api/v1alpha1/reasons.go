package v1alpha1

// Reasons for which a run ends.
const (
	ReasonExited       = "Exited"
	ReasonCrashed      = "Crashed"
	ReasonSDKShutdown  = "SDKShutdown"
	ReasonHealthFailed = "HealthFailed"
	ReasonPodFailed    = "PodFailed"
	ReasonPodDeleted   = "PodDeleted"
	ReasonNodeDeleted  = "NodeDeleted"
	ReasonMigrated     = "Migrated"
	ReasonPortConflict = "PortConflict"
	ReasonPortRefused  = "PortRefused"
	ReasonClaimTimeout = "ClaimTimeout"
	ReasonAbandoned    = "AllocationAbandoned"
	ReasonEvicted      = "Evicted"
	ReasonDeadline     = "DrainDeadline"
	ReasonKilled       = "Killed"
)

// Reasons for which Berth takes an idle server away, or asks one in use to wind down.
const (
	ReasonScaleDown     = "ScaleDown"
	ReasonUpdate        = "Update"
	ReasonInPlaceUpdate = "InPlaceUpdate"
	ReasonNodeDrain     = "NodeDrain"
)

// Reasons for which a server that has not ended is stuck.
const (
	// ReasonJournalLost marks a server that counts as in use because its agent no longer knows whether it is.
	ReasonJournalLost = "JournalLost"
	// ReasonAgentSilent marks a server whose status is the last that was heard.
	ReasonAgentSilent = "AgentSilent"
	// ReasonBackOff marks a server that waits before its next run.
	ReasonBackOff = "BackOff"
	// ReasonUnschedulable marks a server whose pod kube-scheduler cannot place.
	ReasonUnschedulable = "Unschedulable"
)
