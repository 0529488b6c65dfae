package story

import (
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
)

// Remind is Follow for the server as a coordinator last saw it, before the node lost its journal. That may show a match, or
// the end of one, which the last agent had no time to write. The run may have gone on since.
func (r *Run) Remind(then Change) (ended []*Entry, corrected *Entry) {
	s := then.Server
	then.Pod = r.pod
	if e := r.inherited; e != nil && e.freedBy(then) && s.GetCreatedAt() < r.adopted { // what ended it here came later
		r.inherited, corrected = nil, e
		e.Allocation, e.Restarts, e.StandsFor = e.Record.ID, s.GetRestarts(), ""
		e.amend(e.freed(then))
		e.correct(then)
	}
	if e := r.Open; e != nil && e.beganBefore(s.GetStateSince()) {
		if e.freedBy(then) { // an adoption begins the count again
			e.Restarts = s.GetRestarts()
		}
		ended = r.finishIfOver(then)
	}
	id := matchIn(s, then)
	if id == "" || then.Recorded(id) {
		return ended, corrected
	}
	e := begin(id, matches.KindMatch, then)
	e.update(then)
	now := Change{Server: r.last, Pod: r.pod, At: then.At, Omit: then.Omit, Recorded: then.Recorded}
	e.Log.Path = logPath(now, gameIn(now).ContainerID != s.GetPod().GetContainerId())
	if s.GetFreed() != "" {
		e.Log.From = timeOf(min(max(s.GetReleasedAt(), s.GetSdkReadyAt()), s.GetAllocation().GetAt()))
	}
	if r.Open != nil || handedOutAfresh(r.last) {
		e.Record.Log = &matches.Log{Missing: "the node heard of this match only after the next had begun"}
		e.End(ending(reasons.Unreported, "", r.nextBegan(e)))
		return append(ended, e), corrected
	}
	if r.Open = e; r.last == nil {
		return ended, corrected
	}
	if e.JournalLost = true; r.last.Guessed() {
		e.Allocation = r.last.GetAllocation().GetId()
	}
	since, _ := r.Follow(now) // the run is unchanged, so it corrects nothing
	return append(ended, since...), corrected
}

// freedBy reports whether the server had returned to the pool after this match, with no restart since.
func (e *Entry) freedBy(then Change) bool {
	s := then.Server
	return s.GetFreed() != "" && e.beganBefore(s.GetStateSince()) && !e.releasedAfterExit(s) && !e.goesOnIn(then)
}

// beganBefore allows for a start that was recalled from a GameServer, and so is cut to the second.
func (e *Entry) beganBefore(at int64) bool {
	began := e.Record.Started
	if began.Nanosecond() == 0 {
		began = began.Add(time.Second)
	}
	return !began.After(timeOf(at))
}

// handedOutAfresh reports whether an adopted server has had a match since the one that was assumed.
func handedOutAfresh(s *agentpb.Server) bool {
	return s.GetAllocations() > 0 && s.Cause().Reason != reasons.JournalLost && !s.Guessed()
}

// nextBegan is the time by which a match that a later one has followed was over.
func (r *Run) nextBegan(e *Entry) time.Time {
	at := r.last.GetHandedOutAt()
	if r.Open != nil {
		at = r.Open.Record.Started.UnixNano()
	}
	return timeOf(max(at, e.Record.Started.UnixNano()))
}
