package drain

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"

	"berth.dev/berth/api/v1alpha1"
)

// BudgetName is the PodDisruptionBudget in each namespace that has a set.
const BudgetName = "berth-in-use"

// Budgets makes the disruption budgets.
type Budgets struct {
	Client kubernetes.Interface
	// ClusterRole names an object of the chart to own the budgets, so that uninstalling Berth removes them.
	ClusterRole string

	// checked holds the time.Time of each namespace's last check.
	checked sync.Map
}

// Ensure creates a namespace's budget if it is missing. It asks the API server at most twice a minute.
func (b *Budgets) Ensure(ctx context.Context, namespace string) error {
	if at, ok := b.checked.Load(namespace); ok && time.Since(at.(time.Time)) < 30*time.Second {
		return nil
	}
	_, err := b.Client.PolicyV1().PodDisruptionBudgets(namespace).Get(ctx, BudgetName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		err = b.create(ctx, namespace)
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("disruption budget of namespace %s: %w", namespace, err)
	}
	b.checked.Store(namespace, time.Now())
	return nil
}

func (b *Budgets) create(ctx context.Context, namespace string) error {
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: BudgetName},
		Spec: policyv1.PodDisruptionBudgetSpec{
			// Only an integer minimum works for pods whose owner has no scale subresource.
			MinAvailable: new(intstr.FromInt32(math.MaxInt32)),
			Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelInUse: "true"}},
		},
	}
	if b.ClusterRole != "" {
		role, err := b.Client.RbacV1().ClusterRoles().Get(ctx, b.ClusterRole, metav1.GetOptions{})
		if err != nil {
			return err
		}
		budget.OwnerReferences = []metav1.OwnerReference{{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: role.Name, UID: role.UID}}
	}
	_, err := b.Client.PolicyV1().PodDisruptionBudgets(namespace).Create(ctx, budget, metav1.CreateOptions{})
	return err
}
