// Package drain keeps evictions away from servers in use: by a webhook that asks the agent, and by a disruption
// budget for when the webhook cannot be reached.
package drain

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/agentpb"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/fleet"
	"berth.dev/berth/coordinator/internal/mirror"
	"berth.dev/berth/coordinator/internal/store"
)

// answerWithin is under the API server's timeout, after which it would let the eviction through.
const answerWithin = 3 * time.Second

// Webhook judges evictions. Every replica serves it.
type Webhook struct {
	cluster  *store.Cluster
	fleet    *fleet.Fleet
	verdicts *prometheus.CounterVec
}

// NewWebhook returns the handler for pods/eviction.
func NewWebhook(cluster *store.Cluster, f *fleet.Fleet, registerer prometheus.Registerer) *Webhook {
	w := &Webhook{cluster: cluster, fleet: f, verdicts: promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "berth_evictions_total", Help: "Evictions of game pods, by verdict.",
	}, []string{"verdict"})}
	w.verdicts.WithLabelValues("allowed")
	w.verdicts.WithLabelValues("refused")
	return w
}

func (w *Webhook) ServeHTTP(out http.ResponseWriter, in *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(http.MaxBytesReader(out, in.Body, 1<<20)).Decode(&review); err != nil || review.Request == nil {
		http.Error(out, "the body must be an AdmissionReview of at most 1 MiB", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(in.Context(), answerWithin)
	defer cancel()
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if why := w.judge(ctx, review.Request); why != "" {
		// 429 is the answer that makes kubectl drain and the autoscalers try again.
		response.Allowed = false
		response.Result = &metav1.Status{Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests, Message: why}
	}
	out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(out).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

// judge returns why the eviction must wait, or nothing.
func (w *Webhook) judge(ctx context.Context, req *admissionv1.AdmissionRequest) string {
	var eviction policyv1.Eviction
	_ = json.Unmarshal(req.Object.Raw, &eviction) // without options it is a plain eviction
	options := eviction.DeleteOptions
	// "kubectl drain --dry-run=server" marks only the options.
	dryRun := req.DryRun != nil && *req.DryRun || options != nil && len(options.DryRun) > 0

	// Our copy may be behind, but if the API server is slow it still tells other pods from ours.
	pod, err := w.cluster.Kube.CoreV1().Pods(req.Namespace).Get(ctx, req.Name, metav1.GetOptions{})
	if err != nil {
		key := store.Key(&metav1.ObjectMeta{Namespace: req.Namespace, Name: req.Name})
		if apierrors.IsNotFound(err) || w.cluster.Pods.Get(key) == nil {
			return ""
		}
		return "Berth cannot read the game server's pod: " + err.Error()
	}
	// An eviction that names another pod of this name fails by itself.
	stale := options != nil && options.Preconditions != nil && options.Preconditions.UID != nil && *options.Preconditions.UID != pod.UID
	// A copy of a game pod, as "kubectl debug" makes, carries the original's run under another name.
	if run := agentpb.RunOf(pod.Annotations); stale || pod.Labels[v1alpha1.LabelRun] == "" || run.GetName() != "" && (run.GetName() != pod.Name || run.GetNamespace() != pod.Namespace) {
		return ""
	}
	why := w.retire(ctx, pod, dryRun)
	if !dryRun {
		verdict := "allowed"
		if why != "" {
			verdict = "refused"
		}
		w.verdicts.WithLabelValues(verdict).Inc()
	}
	return why
}

func (w *Webhook) retire(ctx context.Context, pod *corev1.Pod, dryRun bool) string {
	gs, err := w.cluster.Berth.Servers(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		gs, err = &v1alpha1.GameServer{}, nil
	}
	if err != nil {
		return "Berth cannot read the GameServer: " + err.Error()
	}
	m := mirror.Member{GS: gs, Pod: pod}
	if pod.Spec.NodeName != "" {
		m.Server, _, _ = w.fleet.Server(pod.Spec.NodeName, m.Run())
	}
	if m.Server != nil && m.Server.Key() != pod.Namespace+"/"+pod.Name {
		return ""
	}
	switch {
	case m.Unborn() || m.State().Ended() || w.fleet.Deleted(pod.Spec.NodeName):
		return ""
	case gs.Spec.OpsState == v1alpha1.OpsAllocated:
		return fmt.Sprintf("game server %s is in use: its opsState is Allocated", pod.Name)
	}
	agent, err := w.fleet.Client(pod.Spec.NodeName)
	var reply *agentpb.ServerResponse
	if err == nil {
		reply, err = agent.Retire(ctx, &agentpb.RetireRequest{Run: m.Run(), Reason: v1alpha1.ReasonEvicted, DryRun: dryRun})
	}
	if err != nil {
		return fmt.Sprintf("game server %s may be in use: the agent on node %s does not answer", pod.Name, pod.Spec.NodeName)
	}
	if refusal := reply.GetRefusal(); refusal != nil {
		return refusal.GetMessage()
	}
	return ""
}
