package drain

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// integration/chart runs the expression on a real API server.

func TestTheFailClosedEntryFollowsTheSets(t *testing.T) {
	theirs := metav1.LabelSelectorRequirement{Key: "control-plane", Operator: metav1.LabelSelectorOpDoesNotExist}
	entry := &admissionv1.ValidatingWebhook{NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{theirs}}}
	red := func(name string) types.NamespacedName { return types.NamespacedName{Namespace: "red", Name: name} }
	sets := guardedNames{{red("lobby"), false}: true, {red("final"), true}: true}
	matchOnly(entry, sets)
	// One team has more sets than an expression can hold.
	for i := range 10_000 {
		sets[guarded{NamespacedName: types.NamespacedName{Namespace: "blue", Name: fmt.Sprint("tournament-", i)}}] = true
	}
	matchOnly(entry, sets)
	expression, selector := entry.MatchConditions[0].Expression, entry.NamespaceSelector.MatchExpressions
	if !strings.Contains(expression, `{"red": "^(final|lobby-([0-9]+|[a-z][a-z0-9]{9}))$"}`) {
		t.Errorf("the expression is %.300s", expression)
	}
	if len(selector) != 2 || selector[0].Key != theirs.Key || !slices.Equal(selector[1].Values, []string{"blue", "red"}) {
		t.Errorf("the namespaces are %v", selector)
	}
	if matchOnly(entry, nil); entry.Rules != nil || len(entry.NamespaceSelector.MatchExpressions) != 1 {
		t.Errorf("without sets it is %v", entry)
	}
}
