package overview

import (
	"testing"
	"time"

	"berth.dev/berth/api/v1alpha1"
)

func TestASetWithoutABufferIsWellWhileItsServersStart(t *testing.T) {
	for _, c := range []struct {
		buffer   int64
		class    v1alpha1.Class
		problems int
	}{{0, v1alpha1.ClassStarting, 0}, {0, v1alpha1.ClassFailing, 1}, {1, v1alpha1.ClassStarting, 1}} {
		set := &v1alpha1.GameServerSet{Status: v1alpha1.GameServerSetStatus{
			TargetReplicas: 1, Replicas: 1, Autoscaling: &v1alpha1.AutoscalingStatus{Policy: v1alpha1.PolicyBuffer, BufferSize: c.buffer, MaxReplicas: 9},
		}}
		s := &setView{Set: setOf(set), object: set, servers: []*Server{{Class: c.class}}}
		if s.findWhyNoneIsReady(time.Now()); len(s.problems) != c.problems {
			t.Errorf("%+v: got %+v", c, s.problems)
		}
	}
}
