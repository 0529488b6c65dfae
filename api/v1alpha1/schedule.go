package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Schedule replaces parts of autoscaling for a time.
type Schedule struct {
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// +optional
	Cron string `json:"cron,omitempty"`
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
	// +optional
	Duration string `json:"duration,omitempty"`
	// +optional
	Start *metav1.Time `json:"start,omitempty"`
	// +optional
	End *metav1.Time `json:"end,omitempty"`
	// +optional
	BufferSize *intstr.IntOrString `json:"bufferSize,omitempty"`
	// +optional
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// +optional
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
}

// Webhook says where a set's size is asked for.
type Webhook struct {
	// +optional
	URL string `json:"url,omitempty"`
	// +optional
	CABundle []byte `json:"caBundle,omitempty"`
}
