package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Health configures the pings of a game that uses an SDK. A field left at 0 takes its default.
type Health struct {
	// +optional
	Disabled bool `json:"disabled,omitempty"`
	// PeriodSeconds is the longest gap between pings. The default is 5.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=86400
	PeriodSeconds int32 `json:"periodSeconds,omitempty"`
	// FailureThreshold is how many periods without a ping make a server Unhealthy. The default is 3.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	FailureThreshold int32 `json:"failureThreshold,omitempty"`
	// InitialDelaySeconds is the time from the game's start until pings are expected. The default is 5.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=86400
	InitialDelaySeconds int32 `json:"initialDelaySeconds,omitempty"`
}

// Counter is a number between 0 and a capacity.
//
// +kubebuilder:validation:XValidation:rule="self.count <= self.capacity",message="must not exceed capacity",fieldPath=".count"
type Counter struct {
	// +optional
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	Count int64 `json:"count"`
	// +optional
	// +kubebuilder:default=1000
	// +kubebuilder:validation:Minimum=0
	Capacity int64 `json:"capacity"`
}

// List is an ordered set of strings with a capacity.
//
// +kubebuilder:validation:XValidation:rule="!has(self.values) || self.values.size() <= self.capacity",message="must not hold more than capacity",fieldPath=".values"
type List struct {
	// +optional
	// +kubebuilder:default=1000
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	Capacity int64 `json:"capacity"`
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=128
	Values []string `json:"values,omitempty"`
}

// ServiceQuality is a probe that the node's agent runs against each server, and what to do with its results.
//
// +kubebuilder:validation:XValidation:rule="[has(self.exec), has(self.httpGet), has(self.tcpSocket), has(self.grpc)].filter(x, x).size() == 1",message="set exactly one of exec, httpGet, tcpSocket and grpc"
// +kubebuilder:validation:XValidation:rule="!has(self.exec) || (has(self.exec.command) && self.exec.command.size() > 0)",message="needs a command",fieldPath=".exec"
// +kubebuilder:validation:XValidation:rule="!has(self.httpGet) || !has(self.httpGet.scheme) || self.httpGet.scheme in ['HTTP', 'HTTPS']",message="scheme must be HTTP or HTTPS",fieldPath=".httpGet"
// +kubebuilder:validation:XValidation:rule="!has(self.httpGet) || (type(self.httpGet.port) == int ? (self.httpGet.port >= 1 && self.httpGet.port <= 65535) : size(self.httpGet.port) > 0)",message="port must be a number from 1 to 65535, or a port's name",fieldPath=".httpGet"
// +kubebuilder:validation:XValidation:rule="!has(self.tcpSocket) || (type(self.tcpSocket.port) == int ? (self.tcpSocket.port >= 1 && self.tcpSocket.port <= 65535) : size(self.tcpSocket.port) > 0)",message="port must be a number from 1 to 65535, or a port's name",fieldPath=".tcpSocket"
// +kubebuilder:validation:XValidation:rule="!has(self.grpc) || (self.grpc.port >= 1 && self.grpc.port <= 65535)",message="port must be a number from 1 to 65535",fieldPath=".grpc"
type ServiceQuality struct {
	corev1.Probe `json:",inline"`

	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`

	// ContainerName is the container to probe. The default is the game's.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	ContainerName string `json:"containerName,omitempty"`

	// Permanent keeps the first action that fires, whatever the probe says later.
	// +optional
	Permanent bool `json:"permanent,omitempty"`

	// Actions are tried in order whenever the probe's status or result changes. All that match apply.
	// +optional
	// +kubebuilder:validation:MaxItems=16
	Actions []QualityAction `json:"serviceQualityAction,omitempty"`
}

// QualityAction changes a server when a probe gives a certain outcome.
type QualityAction struct {
	// State is the outcome to match: true for success.
	State bool `json:"state"`
	// Result, if set, must equal the probe's output.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Result string `json:"result,omitempty"`
	// +optional
	OpsState OpsState `json:"opsState,omitempty"`
	// +optional
	DeletionPriority *int32 `json:"deletionPriority,omitempty"`
	// +optional
	UpdatePriority *int32 `json:"updatePriority,omitempty"`

	Metadata `json:",inline"`
}

// StatusFile is the JSON in the file that EnvStatusFile names.
//
// +kubebuilder:object:generate=false
type StatusFile struct {
	Name      string `json:"name"`
	PodStatus `json:",inline"`
	Counters  map[string]Counter `json:"counters,omitempty"`
	Lists     map[string]List    `json:"lists,omitempty"`
}
