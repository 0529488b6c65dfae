{{- $v := .Values -}}
{{- $coordinator := $v.coordinator -}}
{{- $relay := $v.relay | default dict -}}
{{- $pullSecrets := list -}}
{{- range $v.imagePullSecrets }}{{ $pullSecrets = append $pullSecrets .name }}{{ end -}}
{{- $plain := ($v.allocator.plain | default dict).enabled -}}
{{- if and $plain (eq (include "berth.dashboardPort" .) "8480") -}}
  {{- fail "dashboard.address has port 8480, which allocator.plain takes: choose another" -}}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth-coordinator
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" (list . "coordinator") | nindent 4 }}
spec:
  replicas: {{ int $coordinator.replicas }}
  selector:
    matchLabels: {{- include "berth.selector" (list . "coordinator") | nindent 6 }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {{- merge (include "berth.labels" (list . "coordinator") | fromYaml) ($coordinator.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $coordinator.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: berth-coordinator
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      {{- include "berth.scheduling" (list . "coordinator") | trim | nindent 6 }}
      affinity:
        {{- with $coordinator.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "berth.selector" (list . "coordinator") | nindent 20 }}
        {{- end }}
      containers:
        - name: coordinator
          image: {{ include "berth.image" $coordinator.image | quote }}
          imagePullPolicy: {{ $coordinator.image.pullPolicy }}
          args:
            {{- include "berth.args" (list
              "--namespace=$(POD_NAMESPACE)"
              "--pod-name=$(POD_NAME)"
              "--pod-ip=$(POD_IP)"
              (print "--port-ranges=" (include "berth.portRanges" .))
              (print "--node-port-range=" (nospace $v.ports.nodePortRange))
              "--gossip-port=9370"
              (print "--agent-gossip-port=" $v.agent.ports.gossip)
              "--allocator-port=8443"
              (and $plain "--plain-allocator-port=8480")
              "--webhook-port=9443"
              "--teams-port=9445"
              (print "--webhook-config=berth-" .Release.Namespace)
              (print "--cluster-role=berth-coordinator-" .Release.Namespace)
              (and ($v.agones | default dict).enabled (print "--agones-cluster-role=berth-agones-" .Release.Namespace))
              (and (include "berth.records" . | fromYaml).enabled "--records-service=berth-records")
              "--metrics-port=9372"
              (include "berth.tracingFlag" .)
              (print "--dashboard-address=" $v.dashboard.address)
              (and $v.dashboard.passwordSecret "--dashboard-password-file=/etc/berth/dashboard/password")
              (print "--relay-image=" (include "berth.image" $v.agent.image))
              (print "--relay-pull-policy=" $v.agent.image.pullPolicy)
              (print "--agent-metrics-port=" $v.agent.ports.metrics)
              (and $relay.resources (print "--relay-resources=" (toJson $relay.resources)))
              (and $relay.pullSecret (print "--relay-pull-secret=" $relay.pullSecret))
              (and $pullSecrets (print "--image-pull-secrets=" (join "," $pullSecrets)))
              (print "--empty-nodes=" (dig "emptyNodes" true ($v.packing | default dict)))
              (print "--disruption-budgets=" (dig "budgets" true $v.drain))
              (print "--max-pending-pods=" (int $coordinator.maxPendingPods))
              (print "--max-in-flight=" (int $coordinator.maxInFlight))
              (print "--max-waiting=" (int ($coordinator.maxWaiting | default 10000)))
              (print "--shutdown-delay=" $coordinator.shutdownDelay)
              (print "--cluster-domain=" $v.clusterDomain)
              (print "--keys-rotate-after=" $v.keys.rotateAfter)
              (print "--keys-settle=" $v.keys.settle)
              (and $v.allocator.hosts (print "--allocator-hosts=" (join "," $v.allocator.hosts)))
              (and $v.allocator.tlsSecret (print "--allocator-tls-secret=" $v.allocator.tlsSecret))
              (and $v.allocator.clientCASecret (print "--allocator-client-ca-secret=" $v.allocator.clientCASecret))
              (and $v.allocator.revoked (print "--allocator-revoked=" (join "," ($v.allocator.revoked | default list))))
              (and $v.keys.meshSecrets.coordinator (print "--mesh-secret=" $v.keys.meshSecrets.coordinator))
              (print "--log-level=" $v.logLevel)
            ) | trim | nindent 12 }}
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: allocator, containerPort: 8443}
            {{- if $plain }}
            - {name: plain, containerPort: 8480}
            {{- end }}
            - {name: gossip, containerPort: 9370}
            - {name: metrics, containerPort: 9372}
            - {name: webhook, containerPort: 9443}
            - {name: teams, containerPort: 9445}
            {{- if ($v.agones | default dict).enabled }}
            - {name: agones, containerPort: 9444}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml $coordinator.resources | nindent 12 }}
          securityContext: {{- include "berth.unprivileged" . | nindent 12 }}
      {{- with $v.dashboard.passwordSecret }}
          volumeMounts:
            - {name: dashboard, mountPath: /etc/berth/dashboard, readOnly: true}
      volumes:
        - name: dashboard
          secret:
            secretName: {{ quote . }}
            items:
              - {key: {{ quote $v.dashboard.passwordKey }}, path: password}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: berth-coordinator
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "berth.labels" (list . "coordinator") | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "berth.selector" (list . "coordinator") | nindent 6 }}
