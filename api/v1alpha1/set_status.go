package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GameServerSetStatus is what a set is.
type GameServerSetStatus struct {
	// ObservedGeneration is the generation of the spec that this status reflects.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration"`
	// TargetReplicas is spec.replicas, or what autoscaling has chosen.
	// +optional
	TargetReplicas int32 `json:"targetReplicas"`
	// Replicas counts the servers.
	// +optional
	Replicas int32 `json:"replicas"`
	// CurrentReplicas counts the pods, terminating ones included.
	// +optional
	CurrentReplicas int32 `json:"currentReplicas"`
	// ReadyReplicas counts the idle servers that can be handed out.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// AvailableReplicas counts the servers that are in use, or have been Ready for minReadySeconds.
	// +optional
	AvailableReplicas int32 `json:"availableReplicas"`
	// AllocatedReplicas counts the servers that are Allocated or have opsState Allocated.
	// +optional
	AllocatedReplicas int32 `json:"allocatedReplicas"`
	// ReservedReplicas counts the servers that reserved themselves through the SDK.
	// +optional
	ReservedReplicas int32 `json:"reservedReplicas"`
	// UpdatedReplicas counts the servers on the update revision.
	// +optional
	UpdatedReplicas int32 `json:"updatedReplicas"`
	// UpdatedReadyReplicas counts the servers on the update revision that are Ready or in use.
	// +optional
	UpdatedReadyReplicas int32 `json:"updatedReadyReplicas"`
	// MaintainingReplicas counts the servers with opsState Maintaining.
	// +optional
	MaintainingReplicas int32 `json:"maintainingReplicas"`
	// WaitToBeDeletedReplicas counts the servers with opsState WaitToBeDeleted.
	// +optional
	WaitToBeDeletedReplicas int32 `json:"waitToBeDeletedReplicas"`
	// PreDeleteReplicas counts the servers that will be removed or replaced once they are free.
	// +optional
	PreDeleteReplicas int32 `json:"preDeleteReplicas"`
	// UnknownReplicas counts the servers whose node's agent is silent.
	// +optional
	UnknownReplicas int32 `json:"unknownReplicas"`
	// ExtraReplicas counts the servers above the target that make up for silent, failing or ending ones, or that try a new revision.
	// +optional
	ExtraReplicas int32 `json:"extraReplicas"`
	// StartupSeconds is how long the set's servers usually take from having a node to being Ready.
	// +optional
	StartupSeconds int32 `json:"startupSeconds,omitempty"`
	// WaitingCallers counts the callers who wait for a server of the set.
	// +optional
	WaitingCallers int32 `json:"waitingCallers,omitempty"`
	// Autoscaling gives the reasons for targetReplicas.
	// +optional
	Autoscaling *AutoscalingStatus `json:"autoscaling,omitempty"`
	// Counters sums each counter over the servers.
	// +optional
	Counters map[string]Aggregate `json:"counters,omitempty"`
	// Lists sums each list's length and capacity over the servers.
	// +optional
	Lists map[string]Aggregate `json:"lists,omitempty"`
	// CurrentRevision is the last revision that every server ran.
	// +optional
	CurrentRevision string `json:"currentRevision,omitempty"`
	// UpdateRevision is the revision of the spec.
	// +optional
	UpdateRevision string `json:"updateRevision,omitempty"`
	// WorkingRevision is the latest revision that has worked. New pods run it while updateRevision is on trial.
	// +optional
	WorkingRevision string `json:"workingRevision,omitempty"`
	// PreviousRevision is the one that worked before it.
	// +optional
	PreviousRevision string `json:"previousRevision,omitempty"`
	// FailedTrial is set while updateRevision has failed in the place of an old server, which has been put back.
	// +optional
	FailedTrial *FailedTrial `json:"failedTrial,omitempty"`
	// LabelSelector selects the set's pods, for a HorizontalPodAutoscaler.
	// +optional
	LabelSelector string `json:"labelSelector,omitempty"`
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// FailedTrial records that a new revision did not start.
type FailedTrial struct {
	Revision string `json:"revision"`
	Message  string `json:"message"`
	// Count is how often it has been tried. Each time doubles the wait for the next.
	Count     int32       `json:"count"`
	RetryTime metav1.Time `json:"retryTime"`
}

// Aggregate sums a counter or list over all servers, and over the allocated ones.
type Aggregate struct {
	Count             int64 `json:"count"`
	Capacity          int64 `json:"capacity"`
	AllocatedCount    int64 `json:"allocatedCount"`
	AllocatedCapacity int64 `json:"allocatedCapacity"`
}
