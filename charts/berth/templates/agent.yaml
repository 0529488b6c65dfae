{{- $agent := .Values.agent -}}
{{- $podResources := print (clean $agent.kubeletDir) "/pod-resources" -}}
{{- $cgroups := dig "cgroupDir" "/sys/fs/cgroup" $agent -}}
{{- $records := include "berth.records" . | fromYaml -}}
{{- $podLogs := and $records.enabled $records.podLogsDir -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: berth-agent
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" (list . "agent") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "berth.selector" (list . "agent") | nindent 6 }}
  minReadySeconds: {{ int $agent.minReadySeconds }}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ $agent.maxUnavailable }}
  template:
    metadata:
      labels: {{- merge (include "berth.labels" (list . "agent") | fromYaml) ($agent.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{- merge (deepCopy ($agent.podAnnotations | default dict)) (include "berth.staysThroughDrain" . | fromYaml) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: berth-agent
      hostNetwork: true
      {{- if include "berth.tracingFlag" . }}
      # The collector's name may be a Service's, which the node's own resolver does not know.
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      {{- include "berth.scheduling" (list . "agent") | trim | nindent 6 }}
      affinity: {{- include "berth.nodeAffinity" . | nindent 8 }}
      containers:
        - name: agent
          image: {{ include "berth.image" $agent.image | quote }}
          imagePullPolicy: {{ $agent.image.pullPolicy }}
          args:
            {{- include "berth.args" (list
              "--node-name=$(NODE_NAME)"
              "--node-ip=$(NODE_IP)"
              "--keys-dir=/etc/berth/keys"
              "--spare-dir=/spares"
              "--boot-id-file=/host/boot_id"
              (print "--state-dir=" $agent.stateDir)
              (print "--pod-resources-socket=" $podResources "/kubelet.sock")
              (and $agent.runtimeSocket (print "--runtime-socket=/host/runtime/" (base $agent.runtimeSocket)))
              (print "--port-ranges=" (include "berth.portRanges" .))
              (print "--node-port-range=" (nospace .Values.ports.nodePortRange))
              (print "--quarantine=" .Values.ports.quarantine)
              (print "--migration-confirm-after=" .Values.migration.confirmAfter)
              (print "--address-types=" (join "," $agent.addressTypes))
              (print "--address-family=" $agent.addressFamily)
              (print "--drain-taints=" (join "," .Values.drain.taints))
              (print "--drain-patient-taints=" (join "," (dig "patientTaints" (list "ToBeDeletedByClusterAutoscaler" "karpenter.sh/disrupted" "karpenter.sh/disruption") .Values.drain)))
              (print "--drain-handover=" (dig "handover" "5m" .Values.drain))
              (print "--drain-deadline-margin=" (dig "deadlineMargin" "30m" .Values.drain))
              (and $records.enabled "--records-dir=/host/records")
              (and $podLogs "--pod-logs-dir=/host/pod-logs")
              (print "--records-size=" $records.nodeSize)
              (print "--records-age=" $records.maxAge)
              (print "--records-omit-annotations=" (join "," $records.omitAnnotations))
              (print "--gossip-port=" $agent.ports.gossip)
              (print "--rpc-port=" $agent.ports.rpc)
              (print "--metrics-port=" $agent.ports.metrics)
              (include "berth.tracingFlag" .)
              (print "--debug-port=" $agent.ports.debug)
              (print "--log-level=" .Values.logLevel)
            ) | trim | nindent 12 }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
          {{- /* Gossip's UDP twin is left out: kubectl apply merges ports by number alone. */}}
          ports:
            - {name: gossip, containerPort: {{ $agent.ports.gossip }}}
            - {name: rpc, containerPort: {{ $agent.ports.rpc }}}
            - {name: metrics, containerPort: {{ $agent.ports.metrics }}}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml $agent.resources | nindent 12 }}
          securityContext:
            {{- include "berth.root" . | nindent 12 }}
            # NET_ADMIN is for the node's netfilter tables.
            capabilities: {drop: [ALL], add: [NET_ADMIN]}
          volumeMounts:
            - {name: keys, mountPath: /etc/berth/keys, readOnly: true}
            - {name: state, mountPath: {{ quote $agent.stateDir }}}
            - {name: spares, mountPath: /spares}
            - {name: boot-id, mountPath: /host/boot_id, readOnly: true}
            - {name: pod-resources, mountPath: {{ quote $podResources }}, readOnly: true}
            {{- if $cgroups }}
            - {name: cgroups, mountPath: /host/cgroup, readOnly: true, recursiveReadOnly: IfPossible}
            {{- end }}
            {{- if $records.enabled }}
            - {name: records, mountPath: /host/records}
            {{- end }}
            {{- if $podLogs }}
            - {name: pod-logs, mountPath: /host/pod-logs, readOnly: true}
            {{- end }}
            {{- if $agent.runtimeSocket }}
            - {name: runtime, mountPath: /host/runtime, readOnly: true}
            {{- end }}
      # Sockets are mounted by directory, because a restart of their server replaces the file.
      volumes:
        - name: keys
          secret:
            secretName: {{ .Values.keys.meshSecrets.agent | default "berth-agent-keys" | quote }}
            defaultMode: 256
        - name: state
          hostPath: {path: {{ quote $agent.stateDir }}, type: DirectoryOrCreate}
        # It outlasts a crash of the agent and ends with the pod, so no other agent can leave its records out of date.
        - name: spares
          emptyDir: {medium: Memory}
        # A node that is itself a container can have a boot id of its own, which a pod's /proc does not show.
        - name: boot-id
          hostPath: {path: /proc/sys/kernel/random/boot_id, type: File}
        - name: pod-resources
          hostPath: {path: {{ quote $podResources }}, type: Directory}
        {{- with $cgroups }}
        - name: cgroups
          hostPath: {path: {{ quote . }}, type: Directory}
        {{- end }}
        {{- if $records.enabled }}
        - name: records
          hostPath: {path: {{ print (clean $records.hostDir) "/" .Release.Namespace "/matches" | quote }}, type: DirectoryOrCreate}
        {{- end }}
        {{- with $podLogs }}
        - name: pod-logs
          hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}
        {{- end }}
        {{- with $agent.runtimeSocket }}
        - name: runtime
          hostPath: {path: {{ dir . | quote }}, type: Directory}
        {{- end }}
