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
  {{- include "berth.scheduling" (list . "coordinator") | trim | nindent 2 }}
  containers:
    - name: check
      image: {{ include "berth.image" .Values.coordinator.image | quote }}
      imagePullPolicy: {{ .Values.coordinator.image.pullPolicy }}
      # The kubelet fills in the Service's address, so the test, like Berth, needs no DNS.
      command: [/berth-coordinator, check, "--host=$(BERTH_COORDINATOR_SERVICE_HOST)"]
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 128Mi}
      securityContext: {{- include "berth.unprivileged" . | nindent 8 }}
