apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: berth-{{ .Release.Namespace }}
  labels: {{- include "berth.labels" (list . "webhook") | nindent 4 }}
webhooks:
  - name: evictions.berth.dev
    admissionReviewVersions: [v1]
    # The leading coordinator fills in caBundle.
    clientConfig:
      service: {name: berth-webhook, namespace: {{ quote .Release.Namespace }}, path: /evict, port: 443}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction], scope: Namespaced}
    # An Eviction has none of its pod's labels, so only the name can narrow the calls.
    matchConditions:
      - name: named-like-a-game-server
        expression: "request.name.matches('-[0-9]+$')"
    # Berth being down must never block a drain.
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
