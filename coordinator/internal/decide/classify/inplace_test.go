package classify

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

func TestOnlyAContainerOfTheNewImageCompletesAnUpdate(t *testing.T) {
	const always, never = corev1.RestartPolicyAlways, corev1.RestartPolicyNever
	for name, c := range map[string]struct {
		policy              corev1.RestartPolicy
		before, spec, shown string
		age                 time.Duration
		pending             bool
	}{
		"the new image":                   {always, "old", "example.com/game:2", "example.com/game:2", 0, false},
		"by a short name":                 {always, "old", "game", "docker.io/library/game:latest", 0, false},
		"by its digest":                   {always, "old", "game:2@sha256:22", "sha256:ff", 0, false},
		"another digest":                  {always, "old", "game:2@sha256:33", "game:2", 0, true},
		"a name that only ends alike":     {always, "old", "game:2", "example.com/old-game:2", 0, true},
		"a restart of the old image":      {always, "old", "game:2", "game:1", 39 * time.Second, true},
		"another tag, which is not ended": {always, "old", "game:2", "game:1", 40 * time.Second, false},
		"only the update restarts it":     {never, "old", "game:2", "game:1", 0, false},
		"a first start of the old image":  {never, "", "game:2", "game:1", 0, true},
	} {
		s := readyServer(func(s *Server) {
			s.Record.Retired, s.Pod.Annotations[agentpb.AnnotationReplacing] = string(reasons.InPlaceUpdate), `{"game":"`+c.before+`"}`
			s.Pod.Spec.RestartPolicy, s.Pod.Spec.Containers = c.policy, []corev1.Container{{Name: "game", Image: c.spec}}
			s.Pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name: "game", ContainerID: "next", Image: c.shown, ImageID: "example.com/game@sha256:22",
				State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now.Add(-c.age))}},
			}}
		})
		if u := s.InPlaceUpdate(now); u.Pending != c.pending || u.Untouched != c.pending {
			t.Errorf("%s: got %+v", name, u)
		}
		if until := Classify(s, now).Until; c.pending && !until.Equal(now.Add(40*time.Second-c.age)) {
			t.Errorf("%s: the next look is at %v", name, until)
		}
	}
}

func TestAContainerThatIsNotStartedAgainHasFinished(t *testing.T) {
	for _, c := range []struct {
		policy   corev1.RestartPolicy
		code     int32
		finished bool
	}{
		{corev1.RestartPolicyNever, 1, true}, {corev1.RestartPolicyOnFailure, 0, true},
		{corev1.RestartPolicyOnFailure, 1, false}, {corev1.RestartPolicyAlways, 0, false},
	} {
		s := readyServer(func(s *Server) {
			s.Pod.Spec.RestartPolicy, s.Pod.Annotations[agentpb.AnnotationReplacing] = c.policy, `{"once":"old"}`
			s.Pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name: "once", ContainerID: "old", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: c.code}},
			}}
		})
		if u := s.InPlaceUpdate(now); !u.Pending || (u.Finished != nil) != c.finished {
			t.Errorf("%s, code %d: got %+v", c.policy, c.code, u)
		}
	}
}
