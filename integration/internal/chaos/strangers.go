package chaos

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/rig"
)

const (
	webhookPort = "9443"
	// auditEvery is how often an agent looks for conflicts over its ports.
	auditEvery = 5 * time.Second
)

// idlePod returns the pod of the server that nobody allocates, and the op that names it as a stranger's aim.
func (r *run) idlePod(ctx context.Context, kind Kind) (*corev1.Pod, Op, error) {
	gs, err := r.servers.ready(idleSet)
	if err != nil {
		return nil, Op{}, err
	}
	pod, err := r.Kube.CoreV1().Pods(r.Namespace).Get(ctx, gs.Name, metav1.GetOptions{})
	if err == nil && (!rig.PodReady(pod) || pod.Labels[v1alpha1.LabelRun] != gs.Status.Run) {
		err = fmt.Errorf("the pod of %s is being replaced", gs.Name)
	}
	return pod, Op{Verb: Meddle, Ticket: gs.Status.Run, Fault: kind, Seat: Seat{gs.Name, rig.ServerAddress(gs)}, Call: r.now()}, err
}

// strangerPod puts a copy of a game pod, with its node and its host ports, in another namespace.
func (r *run) strangerPod(ctx context.Context) (undo action, err error) {
	pod, op, err := r.idlePod(ctx, StrangerPod)
	if err != nil {
		return nil, err
	}
	pods := r.Kube.CoreV1().Pods(r.strangers)
	twin := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
	// An earlier try may have made it, and lost the reply.
	if _, err := pods.Create(ctx, twin, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	r.record(op)
	time.Sleep(auditEvery)
	return func(ctx context.Context) error {
		if err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	}, nil
}

// forgeEviction sends Berth's webhook the review of an eviction that nobody has asked of the API server.
func (r *run) forgeEviction(ctx context.Context) (undo action, err error) {
	pod, op, err := r.idlePod(ctx, ForgedEviction)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Request: &admissionv1.AdmissionRequest{
			UID: "forged", Operation: admissionv1.Create, Namespace: pod.Namespace, Name: pod.Name,
			Kind:     metav1.GroupVersionKind{Group: "policy", Version: "v1", Kind: "Eviction"},
			Resource: metav1.GroupVersionResource{Version: "v1", Resource: "pods"}, SubResource: "eviction",
			Object: runtime.RawExtension{Object: &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}},
		},
	})
	if err != nil {
		return nil, err
	}
	conn, err := r.dialWebhook(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	client := http.Client{Timeout: 2 * requestTimeout, Transport: &http.Transport{
		DisableKeepAlives: true, DialTLSContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}}
	r.record(op)
	// Whatever the answer is, and if there is none, only the server's fate is judged.
	if resp, err := client.Post("https://berth-webhook/evict", "application/json", bytes.NewReader(body)); err == nil {
		resp.Body.Close()
	}
	return func(context.Context) error { return nil }, nil
}

func (r *run) dialWebhook(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	config, err := r.Kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, "berth-"+rig.SystemNamespace, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(config.Webhooks[0].ClientConfig.CABundle)
	leader, err := r.leaderPod(ctx)
	if err != nil {
		return nil, err
	}
	plain, err := r.Cluster.Hub().Dial(ctx, "tcp", net.JoinHostPort(leader.Status.PodIP, webhookPort))
	if err != nil {
		return nil, err
	}
	conn := tls.Client(plain, &tls.Config{RootCAs: roots, ServerName: "berth-webhook." + rig.SystemNamespace + ".svc"})
	if err := conn.HandshakeContext(ctx); err != nil {
		plain.Close()
		return nil, err
	}
	return conn, nil
}
