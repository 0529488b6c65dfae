apiVersion: v1
kind: Pod
metadata:
  name: berth-test
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" (list . "test") | nindent 4 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "berth.scheduling" (list . "coordinator") | nindent 2 }}
  containers:
    - name: check
      image: {{ include "berth.image" .Values.coordinator.image | quote }}
      imagePullPolicy: {{ .Values.coordinator.image.pullPolicy }}
      command: [/berth-coordinator, check, "--url=http://berth-coordinator.{{ .Release.Namespace }}.svc:9372/readyz"]
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 128Mi}
      securityContext: {{- include "berth.unprivileged" . | nindent 8 }}
