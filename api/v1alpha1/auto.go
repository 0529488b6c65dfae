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
	// LastArrivalTime is when the last caller came, rounded down to ten minutes. It is absent if none has come for a day.
	// +optional
	LastArrivalTime *metav1.Time `json:"lastArrivalTime,omitempty"`
	// History is absent while bursts are too rare to keep servers for.
	// +optional
	History *BurstHistory `json:"history,omitempty"`
}

// BurstHistory sums up the last day for a new leader, without its worst surge. Older arrivals count for less, and so do those of busier times.
type BurstHistory struct {
	// Arrivals is how many the history rests on.
	Arrivals int64 `json:"arrivals"`
	// ArrivalsInBursts is how many of them would have waited with no extra for bursts.
	ArrivalsInBursts int64 `json:"arrivalsInBursts"`
	// ArrivalsPerMinute is the usual demand at those times, as a decimal.
	// +kubebuilder:validation:MaxLength=24
	ArrivalsPerMinute string `json:"arrivalsPerMinute"`
	// ExtraForBursts is what those bursts call for.
	ExtraForBursts int64 `json:"extraForBursts"`
}
