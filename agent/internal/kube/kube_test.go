package kube

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/v1alpha1"
)

func TestTrimKeepsOnlyTheAddressThatBerthWrote(t *testing.T) {
	const name, address, port = v1alpha1.EnvName, v1alpha1.EnvAddress, v1alpha1.EnvPortPrefix + "GAME"
	for title, test := range map[string]struct {
		scheduler string
		env       []string
		want      string
	}{
		"bound by Berth":                {v1alpha1.SchedulerName, []string{name, address, port, "SECRET"}, address},
		"bound by Berth, without ports": {v1alpha1.SchedulerName, []string{name, address, "SECRET"}, address},
		"pinned by an affinity":         {corev1.DefaultSchedulerName, []string{v1alpha1.EnvID, name, address, port}, address},
		"behind an injected variable":   {v1alpha1.SchedulerName, []string{"SECRET", name, address, port}, address},
		"none":                          {corev1.DefaultSchedulerName, []string{name, port, "SECRET"}, ""},
		"the template's":                {corev1.DefaultSchedulerName, []string{name, port, address}, ""},
		"the template's, without ports": {corev1.DefaultSchedulerName, []string{name, address}, ""},
		"another pod's":                 {corev1.DefaultSchedulerName, []string{address, "SECRET"}, ""},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{SchedulerName: test.scheduler, Containers: []corev1.Container{{}}}}
		game := &pod.Spec.Containers[0]
		for _, name := range test.env {
			game.Env = append(game.Env, corev1.EnvVar{Name: name, Value: name})
		}
		for range 2 { // an informer may trim an object again
			if _, err := trim(pod); err != nil {
				t.Fatal(err)
			}
			var values strings.Builder
			for _, v := range game.Env {
				values.WriteString(v.Value)
			}
			if values.String() != test.want {
				t.Errorf("%s: kept %v, want the value of %q alone", title, game.Env, test.want)
			}
		}
	}
}

func TestTrimKeepsOnlyTheAddressOfAStatus(t *testing.T) {
	pod := &corev1.Pod{}
	pod.Annotations = map[string]string{v1alpha1.AnnotationStatus: `{"state":"Allocated","address":"192.0.2.1","metadata":{"labels":{"map":"dust"}}}`}
	for range 2 {
		if _, err := trim(pod); err != nil || pod.Annotations[v1alpha1.AnnotationStatus] != `{"address":"192.0.2.1"}` {
			t.Errorf("kept %v, %v", pod.Annotations, err)
		}
	}
}
