package v1alpha1

import (
	"k8s.io/apimachinery/pkg/util/intstr"

	"berth.dev/berth/api/reasons"
)

// BufferAuto is the bufferSize with which a set sizes its own buffer.
const BufferAuto = "Auto"

// Autoscaling keeps a buffer of Ready servers, or of free capacity in a counter or list. Callers who wait for a server,
// or keep asking for one, raise the target further.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minReplicas) || self.minReplicas <= self.maxReplicas",message="must not exceed maxReplicas",fieldPath=".minReplicas"
// +kubebuilder:validation:XValidation:rule="!(has(self.counter) && has(self.list))",message="set counter or list, not both"
// +kubebuilder:validation:XValidation:rule="has(self.bufferSize) || has(self.webhook)",message="is required unless there is a webhook",fieldPath=".bufferSize"
type Autoscaling struct {
	// BufferSize is how much to keep free: a number, a percentage of the whole from 1% to 99%, or Auto. With a webhook, it applies only while that fails.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=8
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^([1-9][0-9]?%|Auto)$')",message="must be a number of at least 0, a percentage from \"1%\" to \"99%\", or Auto"
	BufferSize intstr.IntOrString `json:"bufferSize"`

	// MinBufferSize is the least that a percentage or Auto keeps free. The default is 1.
	// +optional
	// +kubebuilder:validation:Minimum=0
	MinBufferSize *int32 `json:"minBufferSize,omitempty"`

	// Counter makes the buffer one of this counter's free capacity, not of servers.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Counter string `json:"counter,omitempty"`

	// List makes the buffer one of this list's free capacity, not of servers.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	List string `json:"list,omitempty"`

	// +optional
	// +kubebuilder:validation:Minimum=0
	MinReplicas int32 `json:"minReplicas,omitempty"`

	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	MaxReplicas int32 `json:"maxReplicas"`

	// ScaleDownDelaySeconds is how long demand must stay lower before the target follows it down.
	// +optional
	// +kubebuilder:default=30
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=86400
	ScaleDownDelaySeconds *int32 `json:"scaleDownDelaySeconds,omitempty"`

	// Schedules change the buffer and the limits at set times. The first that is active applies, and its bufferSize replaces the webhook.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Schedules []Schedule `json:"schedules,omitempty"`

	// Webhook asks a service of yours for the number of servers, with Agones's FleetAutoscaleReview.
	// +optional
	Webhook *Webhook `json:"webhook,omitempty"`
}

// AutoscalingStatus gives the reasons for a set's target.
type AutoscalingStatus struct {
	// Policy is what sizes the set now.
	Policy Policy `json:"policy"`
	// Schedule names the one that applies.
	// +optional
	Schedule string `json:"schedule,omitempty"`
	// BufferSize is how many servers, or places in the counter or list, the set keeps free.
	BufferSize int64 `json:"bufferSize"`
	// MaxReplicas is the limit that applies.
	MaxReplicas int32 `json:"maxReplicas"`
	// ReplicasForCallers is how many new servers those who wait, or were lately refused, need.
	// +optional
	ReplicasForCallers int32 `json:"replicasForCallers,omitempty"`
	// Auto is there if the set or one of its schedules has bufferSize: Auto.
	// +optional
	Auto *AutoBuffer `json:"auto,omitempty"`
	// Reason and Message say what is wrong with a schedule or the webhook, or that maxReplicas holds callers up.
	// +optional
	Reason reasons.Reason `json:"reason,omitempty"`
	// +optional
	Message string `json:"message,omitempty"`
}

// Policy names a way to size a set.
type Policy string

// The policies.
const (
	PolicyBuffer  Policy = "Buffer"
	PolicyAuto    Policy = "Auto"
	PolicyWebhook Policy = "Webhook"
)
