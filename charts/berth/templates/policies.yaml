{{- /*
A policy that cannot be evaluated is skipped, and each leaves the coordinator out by its first condition.
The leader impersonates its own service account, so its name is the same in every term.
*/ -}}
{{- $namespace := .Release.Namespace -}}
{{- $notBerth := printf "request.userInfo.username != 'system:serviceaccount:%s:berth-coordinator'" $namespace -}}
# A foreground deletion has the garbage collector delete a set's servers at once, whatever finalizers the set has.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-keep-matches-{{ $namespace }}
  labels: {{- include "berth.labels" (list . "policy") | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [berth.dev], apiVersions: ["*"], operations: [DELETE], resources: [gameservers]}
  matchConditions:
    - name: garbage-collector
      expression: "request.userInfo.username in ['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager']"
  validations:
    # Where the controllers have no accounts of their own, the one that empties a namespace has the collector's name.
    - expression: >-
        has(namespaceObject.metadata.deletionTimestamp) || !has(oldObject.metadata.ownerReferences) ||
        !oldObject.metadata.ownerReferences.exists(o,
        o.kind == 'GameServerSet' && o.apiVersion.startsWith('berth.dev/') && has(o.controller) && o.controller)
      reason: Forbidden
      message: Berth deletes a set's servers itself, as their matches end. The set's annotation berth.dev/force-delete=true ends them now.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-counters-{{ $namespace }}
  labels: {{- include "berth.labels" (list . "policy") | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [berth.dev], apiVersions: ["*"], operations: [UPDATE], resources: [gameservers]}
  matchConditions:
    - {name: not-berth, expression: {{ quote $notBerth }}}
  validations:
    {{- range list "counters" "lists" }}
    - expression: "object.?status.?{{ . }}.orValue({}) == oldObject.?status.?{{ . }}.orValue({})"
      message: >-
        status.{{ . }} is a copy of what the server's agent holds, and cannot be edited.
        Change it through the game's SDK, or with the {{ . }} of an allocation request.
    {{- end }}
---
# Berth would take the status of another pod to mean that its match has ended, and clear opsState Allocated.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-run-{{ $namespace }}
  labels: {{- include "berth.labels" (list . "policy") | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [berth.dev], apiVersions: ["*"], operations: [UPDATE], resources: [gameservers]}
  matchConditions:
    - {name: not-berth, expression: {{ quote $notBerth }}}
  validations:
    - expression: "object.?status.?run.orValue('') == '' || object.status.run == oldObject.?status.?run.orValue('')"
      message: This status is of another pod than the server has now. Read the GameServer again, or leave its status out.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-status-{{ $namespace }}
  labels: {{- include "berth.labels" (list . "policy") | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [berth.dev], apiVersions: ["*"], operations: [UPDATE], resources: [gameservers]}
  matchConditions:
    - {name: not-berth, expression: {{ quote $notBerth }}}
  validations:
    - expression: "object.?status == oldObject.?status"
      message: >-
        Berth writes a GameServer's status, and will undo this edit.
        To hold or end a server set spec.opsState, and to return one to Ready run "berth release".
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-replicas-{{ $namespace }}
  labels: {{- include "berth.labels" (list . "policy") | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [berth.dev], apiVersions: ["*"], operations: [UPDATE], resources: [gameserversets]}
  matchConditions:
    - {name: not-berth, expression: {{ quote $notBerth }}}
  validations:
    # An edit that swaps replicas for autoscaling leaves the default of 1, which nobody asked for.
    - expression: >-
        !has(object.spec.autoscaling) || object.spec.replicas == oldObject.spec.replicas ||
        !has(oldObject.spec.autoscaling) && object.spec.replicas == 1
      message: {{ include "berth.replicasIgnored" . | quote }}
---
# A Scale does not say whether its set is autoscaled, so the namespace's sets are the parameters.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-scale-{{ $namespace }}
  labels: {{- include "berth.labels" (list . "policy") | nindent 4 }}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: berth.dev/v1alpha1, kind: GameServerSet}
  matchConstraints:
    resourceRules:
      - {apiGroups: [berth.dev], apiVersions: ["*"], operations: [UPDATE], resources: [gameserversets/scale]}
  matchConditions:
    - {name: this-set, expression: "params.metadata.name == request.name"}
  validations:
    # Even a scale to the present spec.replicas is meant to change the set's size, and does not.
    - expression: "!has(params.spec.autoscaling)"
      message: {{ include "berth.replicasIgnored" . | quote }}
---
# This is no rule of the CRD because Kubernetes 1.30 takes any int-or-string to be 3 MiB long, and refuses what it would cost.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-id-ranges-{{ $namespace }}
  labels: {{- include "berth.labels" (list . "policy") | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [berth.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [gameserversets]}
  matchConditions:
    - {name: not-berth, expression: {{ quote $notBerth }}}
  validations:
    - expression: >-
        object.spec.?reserveGameServerIds.orValue([]).all(ids, type(ids) == int || !ids.contains('-') ||
        int(ids.split('-')[0].trim()) <= int(ids.split('-')[1].trim()))
      message: 'spec.reserveGameServerIds: a range is "low-high", such as "10-19"'
{{- range $policy, $action := dict "id-ranges" "Deny" "keep-matches" "Deny" "counters" "Deny" "run" "Deny" "status" "Warn" "replicas" "Warn" "scale" "Warn" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-{{ $policy }}-{{ $namespace }}
  labels: {{- include "berth.labels" (list $ "policy") | nindent 4 }}
spec:
  policyName: berth-{{ $policy }}-{{ $namespace }}
  validationActions: [{{ $action }}]
  {{- if eq $policy "scale" }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  {{- end }}
{{- end }}
