// Package review decides what an autoscaling webhook is asked, when it is asked early, and what its reply is worth.
package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/api/agones/autoscaling"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// MaxReplyBytes is the longest reply. It has room for a webhook that sends the request back, with its annotations.
const MaxReplyBytes = 1 << 20

// Answer is a webhook's verdict. The zero value says that there is none yet.
type Answer struct {
	// Known says that the webhook gave a usable reply. Otherwise Problem says why not, if it has been asked.
	Known bool
	// Scale is false to keep the present target, which is not the same as the present number of servers.
	Scale bool
	// Replicas is the target if Scale is true. The set's own limits have not been applied to it.
	Replicas int
	Problem  reasons.Cause
}

// Request describes a set to its webhook. The sender fills in the UID.
func Request(set *v1alpha1.GameServerSet) autoscaling.Request {
	s := &set.Status
	// Berth adds the extra servers on top of any target. A webhook that saw them and answered "as many as now" would
	// raise the target by them, again and again.
	inUse := s.AllocatedReplicas + s.ReservedReplicas
	replicas := max(s.Replicas-s.ExtraReplicas, inUse)
	annotations := maps.Clone(set.Annotations)
	delete(annotations, corev1.LastAppliedConfigAnnotation) // it holds the whole template, with its environment
	return autoscaling.Request{
		Name: set.Name, Namespace: set.Namespace, Labels: maps.Clone(set.Labels), Annotations: annotations,
		Status: autoscaling.Status{
			Replicas: replicas, ReadyReplicas: min(s.ReadyReplicas, replicas-inUse),
			ReservedReplicas: s.ReservedReplicas, AllocatedReplicas: s.AllocatedReplicas,
			Counters: aggregates(s.Counters), Lists: aggregates(s.Lists),
		},
	}
}

func aggregates(of map[string]v1alpha1.Aggregate) map[string]autoscaling.Aggregate {
	all := make(map[string]autoscaling.Aggregate, len(of))
	for name, a := range of {
		all[name] = autoscaling.Aggregate(a)
	}
	return all
}

// Urgent reports whether a set has changed in a way that its webhook should hear of early: in what is in use, or in
// its labels or annotations. Servers that come and go are the webhook's own doing. If they prompted a request, one
// that answers "two more" while too few are Ready would be asked again by each answer, until the first had started.
func Urgent(sent, now *autoscaling.Request) bool {
	sameUse := func(a, b autoscaling.Aggregate) bool { return a.AllocatedCount == b.AllocatedCount }
	a, b := &sent.Status, &now.Status
	return a.AllocatedReplicas != b.AllocatedReplicas || a.ReservedReplicas != b.ReservedReplicas ||
		!maps.EqualFunc(a.Counters, b.Counters, sameUse) || !maps.EqualFunc(a.Lists, b.Lists, sameUse) ||
		!maps.Equal(sent.Labels, now.Labels) || !maps.Equal(sent.Annotations, now.Annotations)
}

// Judge reads the reply to the request with a uid. Its messages quote nothing of the reply: they go into a status,
// and whoever chose the address may have no right to read what is there.
func Judge(uid string, statusCode int, body []byte) Answer {
	if statusCode != 200 {
		return Failed(fmt.Sprintf("the webhook answered with HTTP status %d, not 200", statusCode))
	}
	if len(body) > MaxReplyBytes {
		return nonsense("is longer than 1 MiB")
	}
	var reply struct {
		Response *autoscaling.Response `json:"response"`
	}
	err := json.Unmarshal(body, &reply)
	_, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch r := reply.Response; {
	case wrongType:
		return nonsense(`is not of the form {"response": {"uid": string, "scale": boolean, "replicas": 32-bit integer}}`)
	case err != nil:
		return nonsense("is not JSON")
	case r == nil:
		return nonsense("has no response")
	case r.UID != "" && r.UID != uid: // Agones reads no uid, so working webhooks may send none
		return nonsense("has another uid than the request")
	case !r.Scale:
		return Answer{Known: true}
	case r.Replicas == nil: // to read this as 0 would empty the set over a misspelt field
		return nonsense("says to scale, and has no replicas")
	case *r.Replicas < 0:
		return nonsense("has a negative number of replicas")
	case *r.Replicas > v1alpha1.MaxReplicas:
		return nonsense(fmt.Sprintf("has more replicas than the %d that a set can have", v1alpha1.MaxReplicas))
	default:
		return Answer{Known: true, Scale: true, Replicas: int(*r.Replicas)}
	}
}

// Failed is the answer of a webhook that gave none.
func Failed(message string) Answer {
	return Answer{Problem: reasons.Cause{Reason: reasons.WebhookFailed, Message: message}}
}

func nonsense(what string) Answer {
	return Answer{Problem: reasons.Cause{Reason: reasons.WebhookReplyInvalid, Message: "the webhook's reply " + what}}
}
