package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AutoBuffer gives the figures behind bufferSize: Auto, from which a new leader goes on.
// Amounts are in the buffer's unit: servers, or places in the counter or list.
type AutoBuffer struct {
	// Size is the buffer at which 99% of callers should not wait, before minBufferSize and maxReplicas apply.
	Size int64 `json:"size"`
	// ArrivalsPerMinute is the demand that the set expects, as a decimal such as "0.25" or "120".
	// +kubebuilder:validation:MaxLength=24
	ArrivalsPerMinute string `json:"arrivalsPerMinute"`
	// StartupSeconds is how long a new server takes to become Ready, rounded up.
	StartupSeconds int32 `json:"startupSeconds"`
	// ExtraForBursts is the part of the size that is there because callers have come in bursts.
	// +optional
	ExtraForBursts int64 `json:"extraForBursts,omitempty"`
	// MeasuredAt is when the figures last held, to within ten minutes. It is absent if no caller has come for a day.
	// +optional
	MeasuredAt *metav1.Time `json:"measuredAt,omitempty"`
}
