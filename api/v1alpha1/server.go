package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/reasons"
)

// GameServer is one game server, of a set or by itself. Each of its pods is a run.
// Its status is not a subresource, so that one conditional write changes state, opsState and metadata together.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=gs,categories=berth
// +kubebuilder:selectablefield:JSONPath=.status.state
// +kubebuilder:selectablefield:JSONPath=.status.nodeName
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=.status.state
// +kubebuilder:printcolumn:name=OpsState,type=string,JSONPath=.spec.opsState
// +kubebuilder:printcolumn:name=Address,type=string,JSONPath=.status.address
// +kubebuilder:printcolumn:name=Port,type=integer,JSONPath=.status.ports[0].port
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=.status.nodeName
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=.status.reason
// +kubebuilder:printcolumn:name=Class,type=string,JSONPath=.status.class,priority=1
// +kubebuilder:printcolumn:name=Revision,type=string,JSONPath=.status.revision,priority=1
// +kubebuilder:printcolumn:name=Allocated,type=date,JSONPath=.status.allocatedTime,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=.metadata.creationTimestamp
type GameServer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec GameServerSpec `json:"spec"`
	// +optional
	Status GameServerStatus `json:"status,omitzero"`
}

// GameServerList is a list of servers.
//
// +kubebuilder:object:root=true
type GameServerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []GameServer `json:"items"`
}

// GameServerSpec is what users may say about one server.
//
// +kubebuilder:validation:XValidation:rule="has(self.template) == has(oldSelf.template)",message="cannot be added or removed: create another GameServer",fieldPath=".template"
type GameServerSpec struct {
	// Template makes a server that stands alone. It belongs to no set, and lasts one run.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed: create another GameServer"
	// +kubebuilder:validation:XValidation:rule="!has(self.gameServerTemplate.volumeClaimTemplates)",message="volumeClaimTemplates need a GameServerSet: name a claim in the pod's volumes instead",fieldPath=".gameServerTemplate"
	Template *ServerSpec `json:"template,omitempty"`
	// OpsState is None for a server that may be handed out. An edit binds allocation once status.opsState shows it.
	// +optional
	// +kubebuilder:default=None
	OpsState OpsState `json:"opsState,omitempty"`
	// DeletionPriority ranks servers for scale-down: the higher leaves first.
	// +optional
	DeletionPriority int32 `json:"deletionPriority,omitempty"`
	// UpdatePriority ranks servers for a rollout: the higher is updated first.
	// +optional
	UpdatePriority int32 `json:"updatePriority,omitempty"`
}

// OpsState is an operator's or a probe's verdict on a server.
//
// +kubebuilder:validation:Enum=None;Allocated;Maintaining;WaitToBeDeleted;Kill
type OpsState string

// The operational states.
const (
	// OpsNone lets the server be handed out.
	OpsNone OpsState = "None"
	// OpsAllocated marks the server as in use until its game ends.
	OpsAllocated OpsState = "Allocated"
	// OpsMaintaining withholds the server and makes it the last to be scaled away.
	OpsMaintaining OpsState = "Maintaining"
	// OpsWaitToBeDeleted withholds the server and makes it the first to be scaled away.
	OpsWaitToBeDeleted OpsState = "WaitToBeDeleted"
	// OpsKill removes the server at once, even if it is in use.
	OpsKill OpsState = "Kill"
)

// State is where a run stands.
type State string

// The states of a run.
const (
	// Pending has no node or no ports yet.
	Pending State = "Pending"
	// Starting has a node and ports, and its game is not ready.
	Starting State = "Starting"
	// Ready is idle.
	Ready State = "Ready"
	// Reserved is in use, by the game's own request.
	Reserved State = "Reserved"
	// Allocated is in use.
	Allocated State = "Allocated"
	// Unhealthy has failed, and will be replaced.
	Unhealthy State = "Unhealthy"
	// Shutdown has ended in good order, and will be replaced.
	Shutdown State = "Shutdown"
)

// Ended reports whether the run is over.
func (s State) Ended() bool { return s == Unhealthy || s == Shutdown }

// InUse reports whether the state protects a server from removal.
func (s State) InUse() bool { return s == Allocated || s == Reserved }

// GameServerStatus is what a server is. It follows the node's agent, a moment behind.
type GameServerStatus struct {
	// State is Pending, Starting, Ready, Reserved, Allocated, Unhealthy or Shutdown.
	// +optional
	State State `json:"state,omitempty"`
	// Class is Allocatable, Starting, InUse, Withheld, Failing, Silent or Ending.
	// +optional
	Class Class `json:"class,omitempty"`
	// Reason is one word for why the server is stuck, withheld or has ended.
	// +optional
	Reason reasons.Reason `json:"reason,omitempty"`
	// Message explains the reason.
	// +optional
	Message string `json:"message,omitempty"`
	// OpsState is the opsState that the node's agent obeys.
	// +optional
	OpsState OpsState `json:"opsState,omitempty"`
	// OpsStateAuthor is <service quality>/<opsState> if a probe set the present opsState.
	// +optional
	OpsStateAuthor string `json:"opsStateAuthor,omitempty"`
	// OpsStateBeneath has the same form. It is what probes call for while a person's Maintaining or WaitToBeDeleted stands.
	// +optional
	OpsStateBeneath string `json:"opsStateBeneath,omitempty"`
	// Run is the token of the present pod.
	// +optional
	Run string `json:"run,omitempty"`
	// Restarts counts the restarts of the game's container in this run.
	// +optional
	Restarts int32 `json:"restarts,omitempty"`
	// Revision is the revision of the set that the pod runs.
	// +optional
	Revision string `json:"revision,omitempty"`
	// NextRevision is the revision that a rollout is moving this server to.
	// +optional
	NextRevision string `json:"nextRevision,omitempty"`
	// +optional
	NodeName string `json:"nodeName,omitempty"`
	// Address is the address to give to players.
	// +optional
	Address string `json:"address,omitempty"`
	// Addresses lists all addresses of the node, and those of the pod with type PodIP.
	// +optional
	Addresses []corev1.NodeAddress `json:"addresses,omitempty"`
	// +optional
	Ports []StatusPort `json:"ports,omitempty"`
	// +optional
	Counters map[string]Counter `json:"counters,omitempty"`
	// +optional
	Lists map[string]List `json:"lists,omitempty"`
	// AllocationID names the present allocation or reservation, for the annotation berth.dev/release.
	// +optional
	AllocationID string `json:"allocationID,omitempty"`
	// +optional
	AllocatedTime *metav1.Time `json:"allocatedTime,omitempty"`
	// +optional
	ReservedUntil *metav1.Time `json:"reservedUntil,omitempty"`
	// WindDown is set when the game has been asked to finish.
	// +optional
	WindDown *WindDown `json:"windDown,omitempty"`
	// RunLabels lists the labels that come from the template, an allocation, the game or a probe. Berth keeps their values.
	// +optional
	RunLabels []string `json:"runLabels,omitempty"`
	// RunAnnotations is to annotations what runLabels is to labels.
	// +optional
	RunAnnotations []string `json:"runAnnotations,omitempty"`
	// LastEnding says how the previous run, or this one, ended.
	// +optional
	LastEnding *Ending `json:"lastEnding,omitempty"`
	// Failures counts the runs in a row that ended soon after they began. Each doubles the wait for the next.
	// +optional
	Failures int32 `json:"failures,omitempty"`
	// +optional
	// +listType=map
	// +listMapKey=name
	ServiceQualitiesConditions []QualityCondition `json:"serviceQualitiesConditions,omitempty"`
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// StatusPort is a port as players see it.
type StatusPort struct {
	Name string `json:"name"`
	Port int32  `json:"port"`
}

// WindDown asks a game to finish.
type WindDown struct {
	// Reason is NodeDrain, Update, ScaleDown or SetDeleted.
	Reason reasons.Reason `json:"reason"`
	// Deadline is when the server will be ended, if the operator set one.
	// +optional
	Deadline *metav1.Time `json:"deadline,omitempty"`
}

// Ending records the end of a run.
type Ending struct {
	Run    string         `json:"run"`
	Reason reasons.Reason `json:"reason"`
	// +optional
	Message string `json:"message,omitempty"`
	// FormerState is the state that the run was in.
	// +optional
	FormerState State `json:"formerState,omitempty"`
	// +optional
	NodeName string `json:"nodeName,omitempty"`
	// +optional
	Revision string      `json:"revision,omitempty"`
	Time     metav1.Time `json:"time"`
}

// QualityCondition is the latest outcome of a service quality's probe.
type QualityCondition struct {
	Name string `json:"name"`
	// Handler is a hash of the probe's handler, if that has been edited in this run.
	// +optional
	Handler string `json:"handler,omitempty"`
	// Status is Unknown from such an edit until the new handler reports. The action fields then hold the old one's last outcome.
	Status metav1.ConditionStatus `json:"status"`
	// +optional
	Result             string      `json:"result,omitempty"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
	// LastActionTransitionTime is when an action last fired.
	// +optional
	LastActionTransitionTime *metav1.Time `json:"lastActionTransitionTime,omitempty"`
	// Actions holds the indexes of the actions that last fired.
	// +optional
	Actions []int32 `json:"actions,omitempty"`
	// ActionStatus and ActionResult are the outcome that fired them, by which they are found again after an edit.
	// +optional
	ActionStatus metav1.ConditionStatus `json:"actionStatus,omitempty"`
	// +optional
	ActionResult string `json:"actionResult,omitempty"`
	// ActionOpsState is the opsState that they then called for.
	// +optional
	ActionOpsState OpsState `json:"actionOpsState,omitempty"`
}

// PodStatus is the content of the pod annotation berth.dev/status.
type PodStatus struct {
	State    State        `json:"state"`
	Address  string       `json:"address,omitempty"`
	Ports    []StatusPort `json:"ports,omitempty"`
	Metadata Metadata     `json:"metadata,omitzero"`
	WindDown *WindDown    `json:"windDown,omitempty"`
	// MetadataOmitted says that Metadata holds only the allocation's id, since the rest does not fit in a pod's annotations.
	MetadataOmitted bool `json:"metadataOmitted,omitempty"`
}
