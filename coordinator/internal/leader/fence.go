package leader

import (
	"context"
	"fmt"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcoordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	typedrbacv1 "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"berth.dev/berth/api/impl/term"
)

// Fence has the API server take the writes of one term only.
type Fence interface {
	// Raise returns once the API server takes term n, and no other. It changes nothing unless stillLeads returns nil.
	Raise(ctx context.Context, n term.Number, stillLeads func(context.Context) error) error
	// Name wraps a transport so that its requests are made in term n.
	Name(n term.Number, next http.RoundTripper) http.RoundTripper
}

// The chart's service accounts.
const (
	coordinatorAccount = "berth-coordinator"
	// electorAccount may name any term, which RBAC demands of whoever writes a role that names one.
	electorAccount = "berth-elector"
)

// RoleFence is a Fence made of RBAC. The leader writes by impersonating its own service account with the term as an
// extra field of the user, and one ClusterRole lists the only value that it may give to that field.
//
// An admission policy with the Lease as its parameter would run on everyone's pod writes. Besides, kube-apiserver
// stops following a built-in parameter kind for good once it has been unbound, as by an uninstall.
type RoleFence struct {
	namespace string
	config    *rest.Config
	roles     typedrbacv1.ClusterRoleInterface
}

// NewRoleFence returns the fence of the chart's install in a namespace. The config must not be wrapped by GuardWrites.
func NewRoleFence(config *rest.Config, namespace string) (*RoleFence, error) {
	f := &RoleFence{namespace: namespace, config: rest.CopyConfig(config)}
	elector := rest.CopyConfig(config)
	elector.Impersonate = rest.ImpersonationConfig{UserName: f.user(electorAccount)}
	client, err := typedrbacv1.NewForConfig(elector)
	if err != nil {
		return nil, err
	}
	f.roles = client.ClusterRoles()
	return f, nil
}

func (f *RoleFence) user(account string) string {
	return "system:serviceaccount:" + f.namespace + ":" + account
}

// Name implements Fence.
func (f *RoleFence) Name(n term.Number, next http.RoundTripper) http.RoundTripper {
	return transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{
		UserName: f.user(coordinatorAccount), Extra: map[string][]string{term.Annotation: {n.String()}},
	}, next)
}

// Raise implements Fence.
func (f *RoleFence) Raise(ctx context.Context, n term.Number, stillLeads func(context.Context) error) error {
	name := "berth-term-" + f.namespace
	for {
		// The role is read before the Lease and written conditionally, so a former leader cannot put its term back.
		role, err := f.roles.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("reading ClusterRole %s: %w", name, err)
		}
		if err := stillLeads(ctx); err != nil {
			return err
		}
		role.Rules = []rbacv1.PolicyRule{{
			Verbs: []string{"impersonate"}, APIGroups: []string{authenticationv1.GroupName},
			Resources: []string{"userextras/" + term.Annotation}, ResourceNames: []string{n.String()},
		}}
		if _, err = f.roles.Update(ctx, role, metav1.UpdateOptions{}); err == nil {
			return f.await(ctx, n)
		} else if !apierrors.IsConflict(err) {
			return fmt.Errorf("writing ClusterRole %s: %w", name, err)
		}
	}
}

// await returns once the API server's own copy of the role has caught up.
func (f *RoleFence) await(ctx context.Context, n term.Number) error {
	config := rest.CopyConfig(f.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return f.Name(n, next) })
	client, err := typedcoordinationv1.NewForConfig(config)
	if err != nil {
		return err
	}
	var last error
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if _, err = client.Leases(f.namespace).Get(ctx, term.LeaseName, metav1.GetOptions{}); err == nil {
			return nil
		}
		// A request that our own deadline cut short must not hide that the term was forbidden until then.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("making a request in term %s: %w", n, last)
		}
	}
}
