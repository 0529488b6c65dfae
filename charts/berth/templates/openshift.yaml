{{- define "berth.constraints" -}}
allowPrivilegedContainer: false
allowPrivilegeEscalation: false
allowHostPID: false
allowHostIPC: false
allowHostPorts: true
requiredDropCapabilities: [ALL]
seccompProfiles: [runtime/default]
supplementalGroups: {type: RunAsAny}
{{- end }}
{{- $namespace := .Release.Namespace -}}
{{- $wanted := toString (dig "securityContextConstraints" "auto" (.Values.openshift | default dict)) -}}
{{- if or (eq $wanted "true") (and (eq $wanted "auto") (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: berth-nodes-{{ $namespace }}
  labels: {{- include "berth.labels" (list . "agent") | nindent 4 }}
  annotations: {{- include "berth.kept" . | nindent 4 }}
{{ include "berth.constraints" . }}
allowHostNetwork: true
allowHostDirVolumePlugin: true
allowedCapabilities: [NET_ADMIN]
readOnlyRootFilesystem: true
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
volumes: [emptyDir, hostPath, persistentVolumeClaim, projected, secret]
users:
  - system:serviceaccount:{{ $namespace }}:berth-agent
  - system:serviceaccount:{{ $namespace }}:berth-volumes
  {{- if not (include "berth.records" . | fromYaml).postgres.secret }}
  - system:serviceaccount:{{ $namespace }}:berth-records
  {{- end }}
---
# OpenShift's restricted rules, and host ports. The coordinator makes every game's pod, so whoever may make a set gets these.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: berth-games-{{ $namespace }}
  labels: {{- include "berth.labels" (list . "coordinator") | nindent 4 }}
{{ include "berth.constraints" . }}
allowHostNetwork: false
allowHostDirVolumePlugin: false
allowedCapabilities: [NET_BIND_SERVICE]
readOnlyRootFilesystem: false
runAsUser: {type: MustRunAsRange}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: MustRunAs}
volumes: [configMap, csi, downwardAPI, emptyDir, ephemeral, persistentVolumeClaim, projected, secret]
users:
  - system:serviceaccount:{{ $namespace }}:berth-coordinator
{{- end }}
