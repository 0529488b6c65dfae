package autoscale

import (
	"testing"
	"time"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/coordinator/internal/decide/review"
)

// Agones's example webhook answers "scale: false" for a set with no servers.
func TestAWebhookStartsFromReplicas(t *testing.T) {
	s := newStory(t, `maxReplicas: 99, webhook: {url: "http://a"}`)
	s.Set.Spec.Replicas = new(int32(4))
	s.Webhook = review.Answer{Known: true}
	s.want(time.Second, 0, 4)
}

func TestABadScheduleDoesNotHideAFailingWebhook(t *testing.T) {
	s := newStory(t, `maxReplicas: 99, webhook: {url: "http://a"}, schedules: [{name: s, cron: "0 0 30 2 *", duration: 1h, bufferSize: 1}]`)
	s.Webhook = review.Failed("down")
	if d := s.after(0, 0); d.Status.Reason != reasons.WebhookFailed {
		t.Errorf("got %+v", d.Status)
	}
}

func TestAutoForgetsFiguresInAnotherUnit(t *testing.T) {
	s := newStory(t, "bufferSize: Auto, counter: seats, maxReplicas: 1000")
	for range 600 {
		s.Now = s.Now.Add(time.Second)
		s.Taken, s.Schedules = Taken{Servers: 1, Places: 10}, Schedules(s.Set, s.Now)
		s.memory.Decide(s.Facts)
	}
	s.Set.Spec.Autoscaling.Counter = ""
	if d := s.after(time.Second, 1); d.Status.BufferSize > 20 {
		t.Errorf("a buffer of %d servers for one a second", d.Status.BufferSize)
	}
}

func TestAScheduleOfLimitsKeepsTheWebhook(t *testing.T) {
	s := newStory(t, `maxReplicas: 99, webhook: {url: "http://a"}, schedules: [{name: s, maxReplicas: 500}]`)
	s.Webhook = review.Answer{Known: true, Scale: true, Replicas: 200}
	s.want(0, 0, 200)
}
