package chaos

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berthterm "berth.dev/berth/api/impl/term"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

const (
	// takeOverWithin is three times the life of the Lease.
	takeOverWithin = 30 * time.Second
	// thawWatch is how long a former leader is watched after it has woken: for as long as it may try to renew the Lease.
	thawWatch = 7 * time.Second
)

// freeze stops a container. Thawing has nothing to do if the pod has gone meanwhile.
func (r *run) freeze(ctx context.Context, pod corev1.Pod, container string) (thaw action, err error) {
	node, err := r.Cluster.Node(pod.Spec.NodeName)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		err := node.SignalContainer(ctx, pod.Namespace, pod.Name, container, syscall.SIGCONT)
		if err != nil {
			now, getErr := r.Kube.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
			if apierrors.IsNotFound(getErr) || getErr == nil && now.UID != pod.UID {
				return nil
			}
		}
		return err
	}, node.SignalContainer(ctx, pod.Namespace, pod.Name, container, syscall.SIGSTOP)
}

func (r *run) freezeRelay(ctx context.Context) (thaw action, err error) {
	m := r.servers.longestSDKMatch()
	if m == nil {
		return nil, errors.New("no match with an SDK is under way")
	}
	pod, err := r.Kube.CoreV1().Pods(r.Namespace).Get(ctx, m.op.Seat.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return r.freeze(ctx, *pod, v1alpha1.RelayContainer)
}

func (r *run) leaderPod(ctx context.Context) (corev1.Pod, error) {
	name, err := r.Leader(ctx)
	if err != nil {
		return corev1.Pod{}, err
	}
	return r.CoordinatorPod(ctx, name)
}

// A term is one holder's time with the Lease.
type term struct {
	holder string
	number int32
	// name is what the holder calls its term in each write.
	name string
}

func (r *run) term(ctx context.Context) (term, error) {
	lease, err := r.Kube.CoordinationV1().Leases(rig.SystemNamespace).Get(ctx, "berth-coordinator", metav1.GetOptions{})
	if err != nil {
		return term{}, err
	}
	if spec := lease.Spec; spec.HolderIdentity != nil && *spec.HolderIdentity != "" && spec.LeaseTransitions != nil {
		return term{*spec.HolderIdentity, *spec.LeaseTransitions, lease.Annotations[berthterm.Annotation]}, nil
	}
	return term{}, errors.New("no coordinator holds the Lease")
}

// freezeLeader stops the leader until another leads, and records what it writes when it wakes.
func (r *run) freezeLeader(ctx context.Context) error {
	pod, err := r.leaderPod(ctx)
	if err != nil {
		return err
	}
	frozen, err := r.term(ctx)
	if err != nil {
		return err
	} else if !strings.HasPrefix(frozen.holder, pod.Name) {
		return errors.New("the leader has changed")
	}
	writes, stop, err := r.watchWrites(ctx, pod.Name, frozen)
	if err != nil {
		return err
	}
	defer stop()
	time.Sleep(time.Second) // so that the log shows writes of the leader, and thus that the webhook sees them
	thaw, err := r.freeze(ctx, pod, string(rig.Coordinator))
	if err != nil {
		return err
	}
	var next term
	err = rig.Poll(r.Ctx, takeOverWithin, func(ctx context.Context) (err error) {
		if next, err = r.term(ctx); err == nil && strings.HasPrefix(next.holder, pod.Name) {
			err = errors.New("no other coordinator has taken the Lease")
		}
		return err
	})
	asLeader := writes()
	if err := rig.Poll(r.Ctx, rig.Patience, thaw); err != nil {
		r.trouble("thaw %s: %v", pod.Name, err)
	}
	if err != nil {
		return err
	}
	time.Sleep(thawWatch)
	// If the term has changed again, the writes may be those of a new leader.
	late := writes()
	last, err := r.term(r.Ctx)
	r.T.Logf("%s made %d writes as the leader, and %d after it woke; the Lease went to %v and is with %v", pod.Name, len(asLeader), len(late), next, last)
	if err == nil && last == next {
		r.note(func(report *Report) { report.LateWrites = append(report.LateWrites, late...) })
	}
	return nil
}

// watchWrites notes each write of a pod to the run's namespace that has passed every admission policy. Nothing in a
// stored object tells one replica from another, so the run becomes a webhook that allows everything.
// Each call of writes returns those since the last.
func (r *run) watchWrites(ctx context.Context, pod string, in term) (writes func() []Write, stop func(), err error) {
	listener, err := r.Cluster.Hub().Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	var mu sync.Mutex
	var seen []Write
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(req.Body).Decode(&review) != nil || review.Request == nil {
			return
		}
		asked := review.Request
		mu.Lock()
		seen = append(seen, Write{r.now(), fmt.Sprint(pod, " ", asked.Operation, " ", asked.Resource.Resource, " ", asked.Name)})
		mu.Unlock()
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: asked.UID, Allowed: true}
		_ = json.NewEncoder(w).Encode(review) // The API server goes on without an answer.
	})}}
	server.StartTLS()

	configs := r.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	stop = func() {
		defer server.Close()
		err := rig.Poll(r.Ctx, rig.Patience, func(ctx context.Context) error {
			if err := configs.Delete(ctx, r.Namespace, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
				return err
			}
			return nil
		})
		if err != nil {
			r.trouble("remove the webhook %s: %v", r.Namespace, err)
		}
	}
	if _, err := configs.Create(ctx, r.writesWebhook(server, pod, in), metav1.CreateOptions{}); err != nil {
		stop()
		return nil, nil, err
	}
	return func() (writes []Write) {
		mu.Lock()
		defer mu.Unlock()
		writes, seen = seen, nil
		return writes
	}, stop, nil
}

func (r *run) writesWebhook(server *httptest.Server, pod string, in term) *admissionregistrationv1.ValidatingWebhookConfiguration {
	// A leader that names its term does so by impersonation, which hides its pod's name.
	user := func(key, value string) string {
		return fmt.Sprintf("has(request.userInfo.extra) && %[1]q in request.userInfo.extra && %[2]q in request.userInfo.extra[%[1]q]", key, value)
	}
	return &admissionregistrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: r.Namespace},
		Webhooks: []admissionregistrationv1.ValidatingWebhook{{
			Name: "writes.chaos.test", AdmissionReviewVersions: []string{"v1"}, TimeoutSeconds: new(int32(2)),
			SideEffects: new(admissionregistrationv1.SideEffectClassNone), FailurePolicy: new(admissionregistrationv1.Ignore),
			ClientConfig: admissionregistrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: r.Namespace}},
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.OperationAll},
				Rule: admissionregistrationv1.Rule{
					APIGroups: []string{"", v1alpha1.GroupVersion.Group}, APIVersions: []string{"*"},
					Resources: []string{"pods", "gameservers", "gameservers/status", "gameserversets", "gameserversets/status"},
				},
			}},
			MatchConditions: []admissionregistrationv1.MatchCondition{{
				Name: "by-the-pod", Expression: user("authentication.kubernetes.io/pod-name", pod) + " || " + user(berthterm.Annotation, in.name),
			}},
		}},
	}
}
