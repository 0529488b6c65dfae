apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: gameservers.berth.dev
spec:
  group: berth.dev
  names:
    categories:
    - berth
    kind: GameServer
    listKind: GameServerList
    plural: gameservers
    shortNames:
    - gs
    singular: gameserver
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .spec.opsState
      name: OpsState
      type: string
    - jsonPath: .status.address
      name: Address
      type: string
    - jsonPath: .status.ports[0].port
      name: Port
      type: integer
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.revision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .status.allocatedTime
      name: Allocated
      priority: 1
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          GameServer is one server of a set. It lasts as long as its id; each of its pods is a run.
          Its status is not a subresource, so that one conditional write changes state, opsState and metadata together.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: GameServerSpec is what users may say about one server.
            properties:
              deletionPriority:
                description: 'DeletionPriority ranks servers for scale-down: the higher
                  leaves first.'
                format: int32
                type: integer
              opsState:
                default: None
                description: OpsState is None for a server that may be handed out.
                  An edit binds allocation once status.opsState shows it.
                enum:
                - None
                - Allocated
                - Maintaining
                - WaitToBeDeleted
                - Kill
                type: string
              updatePriority:
                description: 'UpdatePriority ranks servers for a rollout: the higher
                  is updated first.'
                format: int32
                type: integer
            type: object
          status:
            description: GameServerStatus is what a server is. It follows the node's
              agent, a moment behind.
            properties:
              address:
                description: Address is the address to give to players.
                type: string
              addresses:
                description: Addresses lists all addresses of the node, and those
                  of the pod with type PodIP.
                items:
                  description: NodeAddress contains information for the node's address.
                  properties:
                    address:
                      description: The node address.
                      type: string
                    type:
                      description: Node address type, one of Hostname, ExternalIP
                        or InternalIP.
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
              allocatedTime:
                format: date-time
                type: string
              allocationID:
                description: AllocationID names the present allocation or reservation,
                  for the annotation berth.dev/release.
                type: string
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              counters:
                additionalProperties:
                  description: Counter is a number between 0 and a capacity.
                  properties:
                    capacity:
                      default: 1000
                      format: int64
                      minimum: 0
                      type: integer
                    count:
                      default: 0
                      format: int64
                      minimum: 0
                      type: integer
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .count
                    message: must not exceed capacity
                    rule: self.count <= self.capacity
                type: object
              failures:
                description: Failures counts the runs in a row that ended soon after
                  they began. Each doubles the wait for the next.
                format: int32
                type: integer
              lastEnding:
                description: LastEnding says how the previous run, or this one, ended.
                properties:
                  formerState:
                    description: FormerState is the state that the run was in.
                    type: string
                  message:
                    type: string
                  nodeName:
                    type: string
                  reason:
                    type: string
                  revision:
                    type: string
                  run:
                    type: string
                  time:
                    format: date-time
                    type: string
                required:
                - reason
                - run
                - time
                type: object
              lists:
                additionalProperties:
                  description: List is an ordered set of strings with a capacity.
                  properties:
                    capacity:
                      default: 1000
                      format: int64
                      maximum: 1000
                      minimum: 0
                      type: integer
                    values:
                      items:
                        maxLength: 128
                        type: string
                      maxItems: 1000
                      type: array
                      x-kubernetes-list-type: set
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .values
                    message: must not hold more than capacity
                    rule: '!has(self.values) || self.values.size() <= self.capacity'
                type: object
              message:
                description: Message explains the reason.
                type: string
              nextRevision:
                description: NextRevision is the revision that a rollout has committed
                  this server to.
                type: string
              nodeName:
                type: string
              opsState:
                description: OpsState is the opsState that the node's agent obeys.
                enum:
                - None
                - Allocated
                - Maintaining
                - WaitToBeDeleted
                - Kill
                type: string
              opsStateAuthor:
                description: OpsStateAuthor is <service quality>/<opsState> if a probe
                  set the present opsState.
                type: string
              ports:
                items:
                  description: StatusPort is a port as players see it.
                  properties:
                    name:
                      type: string
                    port:
                      format: int32
                      type: integer
                  required:
                  - name
                  - port
                  type: object
                type: array
              reason:
                description: Reason is one word for why the server is stuck or has
                  ended.
                type: string
              reservedUntil:
                format: date-time
                type: string
              restarts:
                description: Restarts counts the restarts of the game's container
                  in this run.
                format: int32
                type: integer
              revision:
                description: Revision is the revision of the set that the pod runs.
                type: string
              run:
                description: Run is the token of the present pod.
                type: string
              runAnnotations:
                description: RunAnnotations is to annotations what runLabels is to
                  labels.
                items:
                  type: string
                type: array
              runLabels:
                description: RunLabels lists the labels that come from the template,
                  an allocation, the game or a probe. Berth keeps their values.
                items:
                  type: string
                type: array
              serviceQualitiesConditions:
                items:
                  description: QualityCondition is the latest outcome of a service
                    quality's probe.
                  properties:
                    actions:
                      description: Actions holds the indexes of the actions that last
                        fired.
                      items:
                        format: int32
                        type: integer
                      type: array
                    lastActionTransitionTime:
                      description: LastActionTransitionTime is when an action last
                        fired.
                      format: date-time
                      type: string
                    lastTransitionTime:
                      format: date-time
                      type: string
                    name:
                      type: string
                    result:
                      type: string
                    status:
                      type: string
                  required:
                  - lastTransitionTime
                  - name
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              state:
                description: State is Pending, Starting, Ready, Reserved, Allocated,
                  Unhealthy or Shutdown.
                type: string
              windDown:
                description: WindDown is set when the game has been asked to finish.
                properties:
                  deadline:
                    description: Deadline is when the server will be ended, if the
                      operator set one.
                    format: date-time
                    type: string
                  reason:
                    description: Reason is NodeDrain, Update or ScaleDown.
                    type: string
                required:
                - reason
                type: object
            type: object
        type: object
    selectableFields:
    - jsonPath: .status.state
    - jsonPath: .status.nodeName
    served: true
    storage: true
    subresources: {}
