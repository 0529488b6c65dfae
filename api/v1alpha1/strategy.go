package v1alpha1

import "k8s.io/apimachinery/pkg/util/intstr"

// ScaleStrategy shapes scaling.
type ScaleStrategy struct {
	// MaxUnavailable stops scaling up while this many servers are not yet available: a number or a percentage. By default there is no such limit.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=8
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 : self.matches('^([1-9][0-9]?|100)%$')",message="must be a number of at least 1, or a percentage such as \"25%\""
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// ScaleDownStrategyType General (the default) reuses removed ids. ReserveIds adds them to reserveGameServerIds.
	// +optional
	ScaleDownStrategyType ScaleDownStrategyType `json:"scaleDownStrategyType,omitempty"`
}

// ScaleDownStrategyType says what becomes of a removed id.
//
// +kubebuilder:validation:Enum=General;ReserveIds
type ScaleDownStrategyType string

// The scale-down strategies.
const (
	General    ScaleDownStrategyType = "General"
	ReserveIDs ScaleDownStrategyType = "ReserveIds"
)

// UpdateStrategy shapes rollouts.
//
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'OnDelete' || !has(self.rollingUpdate)",message="must not be set with type OnDelete",fieldPath=".rollingUpdate"
type UpdateStrategy struct {
	// Type RollingUpdate (the default) replaces idle servers. OnDelete waits for each pod to end.
	// +optional
	Type UpdateStrategyType `json:"type,omitempty"`
	// +optional
	RollingUpdate *RollingUpdate `json:"rollingUpdate,omitempty"`
}

// UpdateStrategyType says what starts a server's update.
//
// +kubebuilder:validation:Enum=RollingUpdate;OnDelete
type UpdateStrategyType string

// The update strategies.
const (
	RollingUpdateStrategy UpdateStrategyType = "RollingUpdate"
	OnDeleteStrategy      UpdateStrategyType = "OnDelete"
)

// RollingUpdate paces a rollout.
type RollingUpdate struct {
	// MaxUnavailable is how many servers may be unavailable: a number, or a percentage rounded down. The default is 1. With no surge it is at least 1.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=8
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^([0-9]{1,2}|100)%$')",message="must be a number of at least 0, or a percentage such as \"25%\""
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`

	// MaxSurge is how many servers may be added above the target: a number, or a percentage rounded up. The default is 0.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=8
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? (self >= 0 && self <= 10000) : self.matches('^([0-9]{1,2}|100)%$')",message="must be a number from 0 to 10000, or a percentage such as \"25%\""
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`

	// Partition is the number of servers to leave on the old revision.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Partition int32 `json:"partition,omitempty"`

	// Paused halts the rollout. Scaling goes on.
	// +optional
	Paused bool `json:"paused,omitempty"`

	// MinReadySeconds is how long a server must be Ready to count as available.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=300
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`

	// PodUpdatePolicy says whether a change of images keeps the pod, its node and its ports. The default is ReCreate.
	// +optional
	PodUpdatePolicy PodUpdatePolicy `json:"podUpdatePolicy,omitempty"`
}

// PodUpdatePolicy says how a pod is updated.
//
// +kubebuilder:validation:Enum=ReCreate;InPlaceIfPossible;InPlaceOnly
type PodUpdatePolicy string

// The pod update policies.
const (
	ReCreate          PodUpdatePolicy = "ReCreate"
	InPlaceIfPossible PodUpdatePolicy = "InPlaceIfPossible"
	InPlaceOnly       PodUpdatePolicy = "InPlaceOnly"
)
