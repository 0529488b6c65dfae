package v1alpha1

// Labels that Berth puts on GameServers and their pods.
const (
	// LabelSet names the set of a GameServer, pod or volume claim.
	LabelSet = "berth.dev/gameserverset"
	// LabelRun carries the token of a pod's run. It marks a pod as a game pod.
	LabelRun = "berth.dev/run"
	// LabelRevision names the revision of the set that a pod runs. Allocation selectors see it too.
	LabelRevision = "berth.dev/revision"
	// LabelOutdated is "true", for allocation selectors and the SDK, on a server whose set has a newer revision that works.
	LabelOutdated = "berth.dev/outdated"
	// LabelInUse is "true" on a pod whose server is in use. The disruption budget selects it.
	LabelInUse = "berth.dev/in-use"
	// LabelAgonesFleet matches the name of a server's set in allocation selectors.
	LabelAgonesFleet = "agones.dev/fleet"
)

// Annotations that users set.
const (
	// AnnotationDrain on a Node closes it. The value is the reason, for people.
	AnnotationDrain = "berth.dev/drain"
	// AnnotationDrainDeadline on a closed Node is an RFC 3339 time at which its remaining matches are ended.
	AnnotationDrainDeadline = "berth.dev/drain-deadline"
	// AnnotationPortRanges on a Node overrides ranges by name, as in "default=7100-7199".
	AnnotationPortRanges = "berth.dev/port-ranges"
	// AnnotationAddress on a Node overrides the address that its servers advertise.
	AnnotationAddress = "berth.dev/address"
	// AnnotationRelease on a GameServer returns it to Ready, if the value equals status.allocationID.
	AnnotationRelease = "berth.dev/release"
	// AnnotationKilled on a pod says that its match is being ended on purpose, so that it does not count as lost.
	AnnotationKilled = "berth.dev/killed"
	// AnnotationForceDelete, if "true" on a set, lets its deletion end its matches.
	AnnotationForceDelete = "berth.dev/force-delete"
	// AnnotationRestartedAt in a set's template asks for new pods whenever it changes, as it does for a Deployment.
	AnnotationRestartedAt = "kubectl.kubernetes.io/restartedAt"
)

// OwnName stands for the server's name, as the value of a label in a template's podMetadata.
const OwnName = "$(" + EnvName + ")"

// PlayersList is the list that holds a server's players, for the SDK's player tracking.
const PlayersList = "agones.dev/players"

// SchedulerName is that of a pod which Berth binds to its node itself.
const SchedulerName = "berth"

// FinalizerDrain keeps a deleted set until its matches have ended.
const FinalizerDrain = "berth.dev/drain"

// Annotations that Berth sets.
const (
	// AnnotationStatus on a pod holds a PodStatus as JSON, for the downward API.
	AnnotationStatus = "berth.dev/status"
	// AnnotationRunSpec on a pod tells the node's agent what the pod is.
	AnnotationRunSpec = "berth.dev/run-spec"
	// AnnotationMachine on a pod names the node and the boot that its run lives in, as JSON.
	AnnotationMachine = "berth.dev/machine"
	// AnnotationProvisional is on a pod whose ports no agent has granted yet.
	AnnotationProvisional = "berth.dev/provisional"
	// AnnotationServiceQualities on a ControllerRevision holds its service qualities, as JSON. They are not part of its data,
	// since an edit of them starts no rollout.
	AnnotationServiceQualities = "berth.dev/service-qualities"
	// AnnotationWindDown gives a game, through the SDK, the reason why it should finish.
	AnnotationWindDown = "berth.dev/wind-down"
	// AnnotationWindDownDeadline gives a game, through the SDK, the RFC 3339 time at which it will be ended.
	AnnotationWindDownDeadline = "berth.dev/wind-down-deadline"
	// AnnotationAllocationID is the id of a server's present allocation, in allocation replies and through the SDK.
	AnnotationAllocationID = "berth.dev/allocation-id"
	// AnnotationMissed is on a message of a game's watch that follows allocations which got no message of their own. It counts them.
	AnnotationMissed = "berth.dev/missed-allocations"
	// AnnotationRepeat is "true" in the reply to an allocation whose idempotency key already had its server.
	AnnotationRepeat = "berth.dev/repeat"
	// AnnotationOrigin on a server names the other cluster through which its latest forwarded request entered.
	AnnotationOrigin = "berth.dev/origin"
	// AnnotationCluster, AnnotationRegion and AnnotationChosenBecause are in the reply to a request that may go to any cluster.
	AnnotationCluster       = "berth.dev/cluster"
	AnnotationRegion        = "berth.dev/region"
	AnnotationChosenBecause = "berth.dev/chosen-because"
	// AnnotationLastAllocated is the RFC 3339 time of a server's latest allocation, under the key that Agones SDKs know.
	AnnotationLastAllocated = "agones.dev/last-allocated"
)

const (
	// RelayContainer is the name of the sidecar that serves an Agones SDK.
	RelayContainer = "berth-relay"
	// EnvRelayPeriod is the variable that says how often the relay reports a game's silence.
	EnvRelayPeriod = "BERTH_HEALTH_PERIOD"
)

// Variables in the environment of a game pod's containers.
const (
	// EnvPortPrefix is followed by a port's name, in capitals and with "_" for "-". The value is the public port.
	EnvPortPrefix = "BERTH_PORT_"
	// EnvID holds the server's id, if it has one.
	EnvID = "BERTH_GAMESERVER_ID"
	// EnvName holds the server's name.
	EnvName = "BERTH_GAMESERVER_NAME"
	// EnvAddress holds the address that the server advertises, if its node was known when the pod was made.
	EnvAddress = "BERTH_ADDRESS"
	// EnvStatusFile holds the path of a StatusFile, under sdk: File.
	EnvStatusFile = "BERTH_STATUS_FILE"
)

// Condition types of a GameServerSet.
const (
	// ConditionReady is true when the set has its target of servers, each Ready or in use.
	ConditionReady = "Ready"
	// ConditionProgressing is true while a rollout is under way, and false when it is complete, paused or stalled.
	ConditionProgressing = "Progressing"
	// ConditionUpdated is true when every server that the partition allows runs the current template.
	ConditionUpdated = "Updated"
	// ConditionPlacementBlocked is true when some server has no node. The reason says what is short.
	ConditionPlacementBlocked = "PlacementBlocked"
	// ConditionScaleDownBlocked is true when the set stays above its target because servers are in use or silent.
	ConditionScaleDownBlocked = "ScaleDownBlocked"
	// ConditionReplicaFailure is true when pods cannot be created or cannot start.
	ConditionReplicaFailure = "ReplicaFailure"
	// ConditionProbesBlocked is true when a service quality cannot be probed.
	ConditionProbesBlocked = "ProbesBlocked"
	// ConditionDeleting is true while a deleted set waits for its servers. Other sets do not have it.
	ConditionDeleting = "Deleting"
)

// Condition types of a GameServer.
const (
	// ConditionAllocatable says whether the server can be handed out, and why not.
	ConditionAllocatable = "Allocatable"
	// ConditionActionFailed is there, and true, while something that Berth does for the server fails.
	ConditionActionFailed = "ActionFailed"
)
