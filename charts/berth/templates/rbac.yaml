{{- $namespace := .Release.Namespace -}}
{{- range $component := list "agent" "coordinator" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-{{ $component }}
  namespace: {{ quote $namespace }}
  labels: {{- include "berth.labels" (list $ $component) | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-{{ $component }}-{{ $namespace }}
  labels: {{- include "berth.labels" (list $ $component) | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-{{ $component }}-{{ $namespace }}}
subjects:
  - {kind: ServiceAccount, name: berth-{{ $component }}, namespace: {{ quote $namespace }}}
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-agent-{{ $namespace }}
  labels: {{- include "berth.labels" (list . "agent") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-coordinator-{{ $namespace }}
  labels: {{- include "berth.labels" (list . "coordinator") | nindent 4 }}
rules:
  - {apiGroups: [berth.dev], resources: [gameserversets], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [berth.dev], resources: [gameservers], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
  - {apiGroups: [berth.dev], resources: [gameserversets/status, gameservers/status], verbs: [get, update, patch]}
  - {apiGroups: [berth.dev], resources: [gameserversets/finalizers, gameservers/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [limitranges], verbs: [list]}
  {{- $pullSecret := (.Values.relay | default dict).pullSecret }}
  {{- if or $pullSecret .Values.imagePullSecrets }}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
  {{- end }}
  {{- if $pullSecret }}
  - {apiGroups: [""], resources: [secrets], resourceNames: [berth-relay-pull], verbs: [create, patch]}
  {{- end }}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, create, update, patch, delete]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
  # Only an Event shows that the kubelet is stopping a game for a failed probe.
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [get, list, create, update, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], resourceNames: [berth-in-use], verbs: [get, list, update, delete]}
  # A team sees no record that is older than its namespace, and one that is being deleted serves no caller.
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  # This role owns the games' disruption budgets, so that uninstalling removes them.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [berth-coordinator-{{ $namespace }}]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [berth-{{ $namespace }}]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-coordinator
  namespace: {{ quote $namespace }}
  labels: {{- include "berth.labels" (list . "coordinator") | nindent 4 }}
rules:
  # RBAC cannot limit create by name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [berth-coordinator], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [berth-arbiters], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [berth-take-backs], verbs: [get, update]}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [berth-keys, berth-agent-keys, berth-allocator-client]
    verbs: [get, list, watch, update]
  # A Peer may name any Secret of this namespace.
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  - {apiGroups: [berth.dev], resources: [peers], verbs: [list, watch]}
  - {apiGroups: [berth.dev], resources: [peers/status], verbs: [update]}
  {{- with list .Values.keys.meshSecrets.coordinator .Values.allocator.tlsSecret .Values.allocator.clientCASecret $pullSecret | compact | uniq }}
  - {apiGroups: [""], resources: [secrets], resourceNames: {{ toJson . }}, verbs: [get, list, watch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-coordinator
  namespace: {{ quote $namespace }}
  labels: {{- include "berth.labels" (list . "coordinator") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-coordinator}
subjects:
  - {kind: ServiceAccount, name: berth-coordinator, namespace: {{ quote $namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-view-{{ $namespace }}
  labels:
    {{- include "berth.labels" (list . "rbac") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [berth.dev]
    resources: [gameserversets, gameserversets/scale, gameserversets/status, gameservers, peers]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-edit-{{ $namespace }}
  labels:
    {{- include "berth.labels" (list . "rbac") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - {apiGroups: [berth.dev], resources: [gameserversets], verbs: [create, update, patch, delete, deletecollection]}
  - {apiGroups: [berth.dev], resources: [gameserversets/scale], verbs: [update, patch]}
  - {apiGroups: [berth.dev], resources: [gameservers], verbs: [create, update, patch, delete, deletecollection]}
