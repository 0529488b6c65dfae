{{- /*
The API server refuses a former leader's writes. The leader writes as its own service account with its term as an extra
field of the user, and the role berth-term lists the one term that may be named.
*/ -}}
{{- $namespace := .Release.Namespace -}}
# Each leader fills in the rules.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-term-{{ $namespace }}
  labels: {{- include "berth.labels" (list . "coordinator") | nindent 4 }}
---
# No pod runs as this account. A new leader impersonates it to write the role above.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-elector
  namespace: {{ quote $namespace }}
  labels: {{- include "berth.labels" (list . "coordinator") | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-elector-{{ $namespace }}
  labels: {{- include "berth.labels" (list . "coordinator") | nindent 4 }}
rules:
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [berth-term-{{ $namespace }}], verbs: [get, update]}
  # RBAC lets it put in that role only what it holds itself, which is nothing but these two rules.
  - {apiGroups: [authentication.k8s.io], resources: [userextras/berth.dev/term], verbs: [impersonate]}
{{- range $role, $account := dict "term" "coordinator" "elector" "elector" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-{{ $role }}-{{ $namespace }}
  labels: {{- include "berth.labels" (list $ "coordinator") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-{{ $role }}-{{ $namespace }}}
subjects:
  - {kind: ServiceAccount, name: berth-{{ $account }}, namespace: {{ quote $namespace }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-term
  namespace: {{ quote $namespace }}
  labels: {{- include "berth.labels" (list . "coordinator") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [berth-coordinator, berth-elector], verbs: [impersonate]}
---
# An agent reads the Lease when a command comes from a leader that it does not know.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth-agent
  namespace: {{ quote $namespace }}
  labels: {{- include "berth.labels" (list . "agent") | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [berth-coordinator], verbs: [get]}
{{- range $role, $account := dict "term" "coordinator" "agent" "agent" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth-{{ $role }}
  namespace: {{ quote $namespace }}
  labels: {{- include "berth.labels" (list $ $account) | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth-{{ $role }}}
subjects:
  - {kind: ServiceAccount, name: berth-{{ $account }}, namespace: {{ quote $namespace }}}
{{- end }}
