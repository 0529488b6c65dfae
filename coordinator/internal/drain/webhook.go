// Package drain keeps evictions away from servers in use: by a webhook that asks the agent, and that fails closed for
// game pods, and by a disruption budget, which autoscalers and the scheduler also read.
package drain

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/coordinator/internal/agents"
	"berth.dev/berth/coordinator/internal/decide/classify"
	"berth.dev/berth/coordinator/internal/kubecache"
)

const (
	path = "/evict"
	// answerWithin is under the API server's timeout, so that a slow answer is still a 429.
	answerWithin = 3 * time.Second
	// recently is how long ago a server may have been withheld for a review without the token to rely on that. It leaves
	// the eviction most of the time for which the agent will not reinstate the server.
	recently = 10 * time.Second

	alreadyGone = "the pod of this name has left the draining node, and its successor on another node stays"
)

// View is what the webhook needs of the view of the agents.
type View interface {
	Server(node, run string) (*agentpb.Server, agents.Node, bool)
	Node(name string) (agents.Node, bool)
	Client(node string) (agentpb.AgentClient, error)
	Gone(node string) bool
}

// Webhook judges evictions. Every replica serves it, to anybody who can reach the port. So only a review whose path
// ends in a token, which the API server has from the webhook's configuration, changes anything.
type Webhook struct {
	cluster  *kubecache.Cluster
	view     View
	tokens   func() []string
	verdicts *prometheus.CounterVec
	// withheldWithin is how long a review without a token waits for the one with it.
	withheldWithin time.Duration
	departures     departures
}

// NewWebhook returns the webhook for pods/eviction. tokens gives those that are valid now. It must be called before the cluster runs.
func NewWebhook(cluster *kubecache.Cluster, f View, tokens func() []string, registerer prometheus.Registerer) *Webhook {
	w := &Webhook{cluster: cluster, view: f, tokens: tokens, withheldWithin: 2 * time.Second}
	w.departures.seen = map[types.NamespacedName]departure{}
	cluster.Pods.OnChange(w.podChanged)
	w.verdicts = promauto.With(registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "berth_evictions_total", Help: "Evictions of game pods, by verdict.",
	}, []string{"verdict"})
	w.verdicts.WithLabelValues("allowed")
	w.verdicts.WithLabelValues("refused")
	return w
}

// Handler serves the webhook's paths.
func (w *Webhook) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+path, w.serve)
	mux.HandleFunc("POST "+path+"/{token}", w.serve)
	return mux
}

func (w *Webhook) serve(out http.ResponseWriter, in *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(http.MaxBytesReader(out, in.Body, 1<<20)).Decode(&review); err != nil || review.Request == nil {
		http.Error(out, "the body must be an AdmissionReview of at most 1 MiB", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(in.Context(), answerWithin)
	defer cancel()
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	trusted := slices.ContainsFunc(w.tokens(), func(token string) bool {
		return subtle.ConstantTimeCompare([]byte(token), []byte(in.PathValue("token"))) == 1
	})
	if why := w.judge(ctx, review.Request, trusted); why != "" {
		// 429 is the answer that makes kubectl drain and the autoscalers try again.
		response.Allowed = false
		response.Result = &metav1.Status{Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests, Message: why}
		if why == alreadyGone {
			response.Result.Code, response.Result.Reason = http.StatusNotFound, metav1.StatusReasonNotFound
		}
	}
	out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(out).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

// judge returns why the eviction must wait, or nothing.
func (w *Webhook) judge(ctx context.Context, req *admissionv1.AdmissionRequest, trusted bool) string {
	var eviction policyv1.Eviction
	_ = json.Unmarshal(req.Object.Raw, &eviction) // without options it is a plain eviction
	options := eviction.DeleteOptions
	// "kubectl drain --dry-run=server" marks only the options.
	dryRun := req.DryRun != nil && *req.DryRun || options != nil && len(options.DryRun) > 0

	// Our copy may be behind, but if the API server is slow it still tells other pods from ours.
	pod, err := w.cluster.Kube.CoreV1().Pods(req.Namespace).Get(ctx, req.Name, metav1.GetOptions{})
	if err != nil {
		key := kubecache.Key(&metav1.ObjectMeta{Namespace: req.Namespace, Name: req.Name})
		if apierrors.IsNotFound(err) || w.cluster.Pods.Get(key) == nil {
			return ""
		}
		return "Berth cannot read the game server's pod: " + err.Error()
	}
	// An eviction that names another pod of this name fails by itself.
	exact := options != nil && options.Preconditions != nil && options.Preconditions.UID != nil
	stale := exact && *options.Preconditions.UID != pod.UID
	// A copy of a game pod, as "kubectl debug" makes, carries the original's run under another name.
	if run := agentpb.RunOf(pod.Annotations); stale || pod.Labels[v1alpha1.LabelRun] == "" || run.GetName() != "" && (run.GetName() != pod.Name || run.GetNamespace() != pod.Namespace) {
		return ""
	}
	if !exact && w.meansPredecessor(ctx, pod) {
		return alreadyGone
	}
	why := w.judgeGame(ctx, pod, trusted, dryRun)
	if trusted && !dryRun {
		verdict := "allowed"
		if why != "" {
			verdict = "refused"
		}
		w.verdicts.WithLabelValues(verdict).Inc()
	}
	return why
}

func (w *Webhook) judgeGame(ctx context.Context, pod *corev1.Pod, trusted, dryRun bool) string {
	gs, err := w.cluster.Berth.Servers(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	noGameServer := apierrors.IsNotFound(err)
	if noGameServer {
		gs, err = &v1alpha1.GameServer{}, nil
	}
	if err != nil {
		return "Berth cannot read the GameServer: " + err.Error()
	}
	m := classify.Server{GS: gs, Pod: pod}
	if pod.Spec.NodeName != "" {
		m.Record, _, _ = w.view.Server(pod.Spec.NodeName, m.Run())
	}
	if m.Record != nil && m.Record.Key() != pod.Namespace+"/"+pod.Name {
		return ""
	}
	switch {
	case noGameServer && m.Record == nil && pod.Annotations[v1alpha1.AnnotationRunSpec] == "":
		return "" // only its label makes it look like a game pod, so no agent will ever know it
	case m.PodWaits() || m.State().Ended() || w.view.Gone(pod.Spec.NodeName):
		return ""
	case agentpb.Marked(gs):
		return fmt.Sprintf("game server %s is in use: it is marked by the opsState Allocated", pod.Name)
	}
	return w.ask(ctx, pod, trusted, dryRun)
}

// ask lets the pod's agent decide. It begins with a dry run, because anybody who can make a pod can label it with
// another's run, and only the agent's reply says for certain whose run that is.
func (w *Webhook) ask(ctx context.Context, pod *corev1.Pod, trusted, dryRun bool) string {
	request := &agentpb.RetireRequest{Run: pod.Labels[v1alpha1.LabelRun], Reason: string(reasons.Evicted), DryRun: true}
	giveUp := time.After(w.withheldWithin)
	var before *agentpb.Server
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		agent, err := w.view.Client(pod.Spec.NodeName)
		var reply *agentpb.ServerResponse
		if err == nil {
			reply, err = agent.Retire(ctx, request)
		}
		switch s := reply.GetServer(); {
		case err != nil:
			return fmt.Sprintf("game server %s may be in use: the agent on node %s does not answer", pod.Name, pod.Spec.NodeName)
		case s != nil && s.Key() != pod.Namespace+"/"+pod.Name:
			return ""
		case reply.GetRefusal() != nil:
			return reply.GetRefusal().GetMessage()
		case s.InUse(): // an agent that does not know inUseWhile
			return fmt.Sprintf("game server %s is in use: it has sessions", pod.Name)
		case dryRun || !request.GetDryRun():
			return ""
		case trusted:
			request.DryRun = false
			continue
		case s.Phase().Ended() || justWithheld(before, s):
			return ""
		}
		before = reply.GetServer()
		// If this eviction is real, the API server is sending the same review with the token, perhaps to another replica.
		select {
		case <-time.After(pause):
		case <-giveUp:
			return fmt.Sprintf("game server %s has not been withheld from matchmakers yet: try again", pod.Name)
		}
	}
}

// justWithheld reports whether an eviction of s has just been allowed. A change since the reply before, if there was
// one, shows that even if the agent's clock is behind ours.
func justWithheld(before, s *agentpb.Server) bool {
	changed := before != nil && s.GetEvictedAt() > before.GetEvictedAt()
	return s.RetiredFor() == reasons.Evicted && (changed || time.Since(time.Unix(0, s.GetEvictedAt())) < recently)
}
