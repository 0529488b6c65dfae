// Package schedule decides which of a set's schedules applies, and which soon will.
package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Result is what a set's schedules make of its autoscaling.
type Result struct {
	// Specs has the autoscaling in force now, and then each other that comes into force within the lead. The set's
	// target is the largest of theirs: so a rise is warm when it begins, and a fall never comes early.
	//
	// For a time when no schedule applies, the entry is the set's own autoscaling, with its webhook. The others are
	// shallow copies of that with a schedule's fields, and no webhook if it has a bufferSize. None may be changed.
	Specs []*v1alpha1.Autoscaling
	// Name is the schedule in force, or else the first that is being warmed.
	Name string
	// ChangesAt is when to look again. Nothing changes before it, and nothing ever will if it is zero.
	ChangesAt time.Time
	// Problem names the first schedule that is skipped because it cannot be understood, or that cannot have its minReplicas.
	Problem reasons.Cause
}

// entry is a schedule that is understood.
type entry struct {
	*v1alpha1.Schedule
	periods
}

// Apply looks at the time from now until lead later. At each moment the first schedule that is active is in force.
// Without autoscaling, the result is empty.
func Apply(a *v1alpha1.Autoscaling, lead time.Duration, now time.Time) Result {
	if a == nil {
		return Result{}
	}
	entries, problem := understand(a)
	result := Result{Problem: problem}
	var seen []*v1alpha1.Schedule
	for t, horizon := now, now.Add(max(lead, 0)); ; {
		s, until := inForce(entries, t)
		if !slices.Contains(seen, s) {
			seen, result.Specs = append(seen, s), append(result.Specs, overlay(a, s))
			if s != nil {
				result.Name = cmp.Or(result.Name, s.Name)
			}
		}
		// The result changes when either end of the time that is looked at meets a change.
		if until.IsZero() {
			return result
		}
		if until.After(horizon) {
			result.ChangesAt = earlier(result.ChangesAt, now.Add(until.Sub(horizon)))
			return result
		}
		result.ChangesAt, t = earlier(result.ChangesAt, until), until
	}
}

func understand(a *v1alpha1.Autoscaling) (entries []entry, problem reasons.Cause) {
	for i := range a.Schedules {
		s, fault := &a.Schedules[i], ""
		if p, err := parse(s); err != nil {
			fault = fmt.Sprintf("schedule %s is skipped: %v", s.Name, err)
		} else {
			entries = append(entries, entry{s, p})
			if s.MinReplicas != nil && s.MaxReplicas == nil && *s.MinReplicas > a.MaxReplicas {
				fault = fmt.Sprintf("schedule %s cannot have its minReplicas of %d, since maxReplicas is %d: give it a maxReplicas too", s.Name, *s.MinReplicas, a.MaxReplicas)
			}
		}
		if fault != "" && problem.Reason == "" {
			problem = reasons.Cause{Reason: reasons.InvalidSchedule, Message: fault}
		}
	}
	return entries, problem
}

// inForce returns the first schedule that is active at t, if any, and a later time until which that holds. Zero is for ever.
func inForce(entries []entry, t time.Time) (s *v1alpha1.Schedule, until time.Time) {
	for i := range entries {
		active, changes := entries[i].at(t)
		if until = earlier(until, changes); active {
			return entries[i].Schedule, until
		}
	}
	return nil, until
}

func overlay(a *v1alpha1.Autoscaling, s *v1alpha1.Schedule) *v1alpha1.Autoscaling {
	if s == nil {
		return a
	}
	with := *a
	if s.BufferSize != nil {
		with.BufferSize, with.Webhook = *s.BufferSize, nil
	}
	if s.MinReplicas != nil {
		with.MinReplicas = *s.MinReplicas
	}
	if s.MaxReplicas != nil {
		with.MaxReplicas = *s.MaxReplicas
	}
	with.MinReplicas = min(with.MinReplicas, with.MaxReplicas)
	return &with
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
