package keys

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/identity"
)

const (
	checkEvery  = time.Minute
	retryAfter  = time.Second
	passTimeout = 30 * time.Second
)

// Maintain creates, renews and rotates the keys until ctx ends, retrying every failure. It returns
// nil. The Lease holder runs it, and must not wait for Ready first. Two at once do no harm.
func (k *Keeper) Maintain(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	changed := make(chan struct{}, 1)
	for _, name := range append(k.derivedSecrets(), StateSecret) {
		follow(ctx, &wg, k.client, k.client.CoreV1().Secrets(k.cfg.Namespace), &corev1.Secret{}, name, changed)
	}
	if k.cfg.WebhookConfig != "" {
		follow(ctx, &wg, k.client, k.client.AdmissionregistrationV1().ValidatingWebhookConfigurations(),
			&admissionv1.ValidatingWebhookConfiguration{}, k.cfg.WebhookConfig, changed)
	}
	m := maintainer{Keeper: k}
	var problem string
	for {
		wait := min(checkEvery, k.cfg.Settle/4)
		switch err := m.pass(ctx); {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			problem = ""
		default:
			// While the API server is out of reach, kubelets may not be getting the Secret either.
			m.published, wait = nil, retryAfter
			if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && err.Error() != problem {
				problem = err.Error()
				k.log.Error("cannot maintain the keys", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(wait):
		}
	}
}

func (k *Keeper) derivedSecrets() (names []string) {
	if k.cfg.MeshSecret == "" {
		names = append(names, AgentSecret)
	}
	if k.cfg.AllocatorClientCASecret == "" {
		names = append(names, ClientSecret)
	}
	return names
}

// maintainer times a stage from when it saw that stage published everywhere, by its own monotonic
// clock. A new leader or a failure starts the wait again, so it can run long but never short.
type maintainer struct {
	*Keeper
	published []byte // the mesh CA bundle, which differs at every stage
	since     time.Time
	refused   string // the last bad value of RotateAnnotation, to log it once
}

func (m *maintainer) pass(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()

	// What is derived is read before the state, and written conditionally. So a deposed leader
	// that holds an old state conflicts, and cannot put old keys back.
	secrets := map[string]*corev1.Secret{}
	webhook, webhookErr := m.getWebhook(ctx) // a failure here must not keep the agents from their keys
	for _, name := range append(m.derivedSecrets(), StateSecret) {
		secret, err := m.client.CoreV1().Secrets(m.cfg.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			secrets[name] = secret
		} else if !apierrors.IsNotFound(err) {
			return fmt.Errorf("read Secret %s: %w", name, err)
		}
	}
	state, err := m.advance(ctx, secrets[StateSecret])
	if err != nil {
		return err
	}

	errs := []error{webhookErr}
	for _, name := range m.derivedSecrets() {
		files, kind := state.AgentFiles(), corev1.SecretTypeOpaque
		if name == ClientSecret {
			files, kind = state.ClientFiles(), corev1.SecretTypeTLS
			if m.cfg.AllocatorTLSSecret != "" {
				delete(files, identity.FileCA) // our CA did not sign the user's server certificate
			}
		}
		if old := secrets[name]; old == nil || !maps.EqualFunc(identity.Files(old.Data), files, bytes.Equal) {
			secret := m.editable(old, name, kind)
			secret.Data = files
			errs = append(errs, m.write(ctx, secret, old == nil))
			if name == AgentSecret {
				m.published = nil
			}
		}
	}
	bundle := state.WebhookCABundle()
	if err := errors.Join(append(errs, m.setCABundle(ctx, webhook, bundle))...); err != nil {
		return err
	}
	if !bytes.Equal(m.published, bundle) {
		m.published, m.since = bundle, time.Now()
	}
	return nil
}

// advance stores the state that should follow the one in old, which is nil on a first install.
func (m *maintainer) advance(ctx context.Context, old *corev1.Secret) (state identity.State, err error) {
	in := identity.Inputs{
		Now: time.Now(), RotateAfter: m.cfg.RotateAfter, WebhookHosts: m.cfg.serviceHosts("berth-webhook")[:3],
		AllocatorHosts: slices.Concat(m.cfg.serviceHosts("berth-allocator"), []string{"localhost", "127.0.0.1", "::1"}, m.cfg.AllocatorHosts),
	}
	if old != nil {
		if state, err = identity.ParseState(old.Data[stateKey]); err != nil {
			return state, fmt.Errorf("read Secret %s (restore it, or delete it to replace every key): %w", StateSecret, err)
		}
		in.Settled = bytes.Equal(m.published, state.WebhookCABundle()) && time.Since(m.since) >= m.cfg.Settle
		switch request := old.Annotations[RotateAnnotation]; request {
		case "mesh":
			in.RotateMesh = state.Stage() == identity.Steady // else it waits for the present rotation
		case "allocator":
			in.ReplaceAllocatorCA = true
		case "", m.refused:
		default:
			m.refused = request
			m.log.Warn("ignoring a request to rotate: use mesh or allocator", "annotation", RotateAnnotation, "value", request)
		}
	}
	state, changes, err := state.Advance(in)
	if err != nil || len(changes) == 0 {
		return state, err
	}
	data, err := state.Marshal()
	if err != nil {
		return state, err
	}
	secret := m.editable(old, StateSecret, corev1.SecretTypeOpaque)
	secret.Data = map[string][]byte{stateKey: data}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, StageAnnotation, string(state.Stage()))
	if in.RotateMesh || in.ReplaceAllocatorCA {
		delete(secret.Annotations, RotateAnnotation)
	}
	if err := m.write(ctx, secret, old == nil); err != nil {
		return state, err
	}
	m.log.Info("changed the keys", "changes", changes, "stage", state.Stage())
	return state, nil
}

func (k *Keeper) editable(old *corev1.Secret, name string, kind corev1.SecretType) *corev1.Secret {
	if old != nil {
		return old.DeepCopy()
	}
	return &corev1.Secret{Type: kind, ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: k.cfg.Namespace, Labels: map[string]string{
		"app.kubernetes.io/name": "berth", "app.kubernetes.io/managed-by": "berth-coordinator",
	}}}
}

func (k *Keeper) write(ctx context.Context, secret *corev1.Secret, create bool) (err error) {
	if api := k.client.CoreV1().Secrets(k.cfg.Namespace); create {
		_, err = api.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = api.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("write Secret %s: %w", secret.Name, err)
	}
	return nil
}

// getWebhook returns nil if there is none. Helm creates it after the coordinators.
func (k *Keeper) getWebhook(ctx context.Context) (*admissionv1.ValidatingWebhookConfiguration, error) {
	if k.cfg.WebhookConfig == "" {
		return nil, nil
	}
	webhook, err := k.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, k.cfg.WebhookConfig, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read ValidatingWebhookConfiguration %s: %w", k.cfg.WebhookConfig, err)
	}
	return webhook, nil
}

func (k *Keeper) setCABundle(ctx context.Context, webhook *admissionv1.ValidatingWebhookConfiguration, bundle []byte) error {
	stale := func(w admissionv1.ValidatingWebhook) bool { return !bytes.Equal(w.ClientConfig.CABundle, bundle) }
	if webhook == nil || !slices.ContainsFunc(webhook.Webhooks, stale) {
		return nil
	}
	for i := range webhook.Webhooks {
		webhook.Webhooks[i].ClientConfig.CABundle = bundle
	}
	if _, err := k.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Update(ctx, webhook, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("set the caBundle of ValidatingWebhookConfiguration %s: %w", webhook.Name, err)
	}
	k.log.Info("set the webhook's CA bundle", "name", webhook.Name)
	return nil
}
