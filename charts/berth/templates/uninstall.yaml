{{- /*
Once Berth is gone nothing would remove its finalizer, and deleting a set, its namespace or the CRD would hang.
The release's own account, roles and priority class are gone by the time this runs.
*/ -}}
{{- $namespace := .Release.Namespace -}}
{{- $coordinator := .Values.coordinator -}}
{{- define "berth.beforeUninstallJob" -}}
labels: {{- include "berth.labels" (list . "uninstall") | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: "-1"
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth-uninstall
  namespace: {{ quote $namespace }}
  {{- include "berth.beforeUninstallJob" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-uninstall-{{ $namespace }}
  {{- include "berth.beforeUninstallJob" . | nindent 2 }}
rules:
  - {apiGroups: [berth.dev], resources: [gameserversets], verbs: [list, patch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], resourceNames: [berth-coordinator-{{ $namespace }}], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth-uninstall-{{ $namespace }}
  {{- include "berth.beforeUninstallJob" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-uninstall-{{ $namespace }}}
subjects:
  - {kind: ServiceAccount, name: berth-uninstall, namespace: {{ quote $namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: berth-uninstall
  namespace: {{ quote $namespace }}
  labels: {{- include "berth.labels" (list . "uninstall") | nindent 4 }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  activeDeadlineSeconds: 120
  backoffLimit: 0 # The program tries again by itself.
  ttlSecondsAfterFinished: 300
  template:
    metadata:
      labels: {{- merge (include "berth.labels" (list . "uninstall") | fromYaml) ($coordinator.podLabels | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: berth-uninstall
      restartPolicy: Never
      enableServiceLinks: false
      {{- with include "berth.scheduling" (list . "coordinator") | fromYaml }}
      {{- if not $coordinator.priorityClassName }}{{ $_ := unset . "priorityClassName" }}{{ end }}
      {{- with . }}{{ toYaml . | nindent 6 }}{{ end }}
      {{- end }}
      {{- with ($coordinator.affinity | default dict).nodeAffinity }}
      affinity:
        nodeAffinity: {{- toYaml . | nindent 10 }}
      {{- end }}
      containers:
        - name: uninstall
          image: {{ include "berth.image" $coordinator.image | quote }}
          imagePullPolicy: {{ $coordinator.image.pullPolicy }}
          args: [uninstall, "--cluster-role-binding=berth-coordinator-{{ $namespace }}"]
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext: {{- include "berth.unprivileged" . | nindent 12 }}
