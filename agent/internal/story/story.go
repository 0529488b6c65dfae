// Package story turns the changes of one run into the records of its matches and failures. It is pure.
package story

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/matches"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

// Entry is a record, and what its node needs to go on with it after a restart.
type Entry struct {
	Record matches.Record `json:"record"`
	Run    string         `json:"run"`
	BootID string         `json:"bootID,omitempty"`
	// Allocation is the agent's id for the match. It is empty if only an opsState marks that, and differs from the record's
	// after a lost journal.
	Allocation  string `json:"allocation,omitempty"`
	Restarts    int32  `json:"restarts,omitempty"`
	HandedOut   int64  `json:"handedOut,omitempty"`
	Exiting     bool   `json:"exiting,omitempty"`
	JournalLost bool   `json:"journalLost,omitempty"`
	Log         Source `json:"log,omitzero"`
	// Container is the one whose process had the match. It is empty unless the kernel vouched for that.
	Container string `json:"container,omitempty"`
	// StandsFor is the id of the failure that needs no record, because the run ended with this match.
	StandsFor string `json:"standsFor,omitempty"`

	// NotBefore holds back the record of a failure, while a reminder may still show it to be the end of a match.
	NotBefore time.Time `json:"-"`

	// doubted says that the game may already have exited when its server was freed.
	doubted bool
}

// Source says where the kubelet keeps a match's log.
type Source struct {
	// Path is relative to the folder of pods' logs. It is empty if the game's container was never seen.
	Path string `json:"path,omitempty"`
	// From is the end of the process's previous match.
	From time.Time `json:"from,omitzero"`
}

// Run is what is remembered of a run between its changes.
type Run struct {
	// Open is the match that is under way, or nil.
	Open *Entry

	// final is the last match, if a late report of an exit may still correct its ending.
	final *Entry
	// inherited is a match from before a lost journal that has ended since, as far as this node knows.
	inherited *Entry
	// adopted is when the run was taken over with that match.
	adopted  int64
	last     *agentpb.Server
	pod      *corev1.Pod
	previous time.Time
	// covered says that the run's ending is on the record of a match.
	covered bool
}

// Change is a run as it now is.
type Change struct {
	Server *agentpb.Server
	// Pod may be nil.
	Pod *corev1.Pod
	At  time.Time
	// Omit has the keys of annotations that no record may hold.
	Omit []string
	// Recorded reports whether the node has a record of that id, or one that stands for it.
	Recorded func(id string) bool
}

// Server is the run's latest record, or nil if only its open match is known.
func (r *Run) Server() *agentpb.Server { return r.last }

// Follow takes in a change, and returns the entries that it has ended, or one whose ending it has corrected. It brings Open up to date.
func (r *Run) Follow(c Change) (ended []*Entry, corrected *Entry) {
	s, was := c.Server, r.last
	if c.Pod != nil {
		r.pod = c.Pod
	}
	c.Pod, r.last = r.pod, s
	if was == nil && s.Phase() == v1alpha1.Ready && s.GetFreed() != "" { // an earlier process saw that match end
		r.previous = timeOf(s.GetStateSince())
	}
	ended = r.finishIfOver(c)
	if id := matchIn(was, c); r.Open == nil && id != "" && !c.Recorded(id) {
		r.Open = begin(id, matches.KindMatch, c)
		r.Open.Log.From = r.previous
	}
	if r.Open != nil {
		if r.Open.update(c); s.Phase().Ended() {
			r.final = r.Open
			ended = append(ended, r.finish(r.Open.checked(endOfRun(s), c), s))
		} else if ending, ok := r.Open.exitedUnderLostJournal(c); ok {
			ended = append(ended, r.finish(ending, s))
		}
	}
	if r.final != nil && r.final.correct(c) && !slices.Contains(ended, r.final) {
		corrected = r.final
		r.cover(corrected, s)
	}
	if r.Open == nil && len(ended) == 0 && corrected == nil {
		ended = r.failures(was, c)
	}
	if e := pastMatchIn(was, c); e != nil && e.Record.Ending != nil {
		ended, r.final, r.previous = append(ended, e), e, e.Record.Ending.Time
	} else if e != nil && r.Open == nil && s.Guessed() {
		r.Open, e.Allocation = e, s.GetAllocation().GetId()
	}
	return ended, corrected
}

// finishIfOver returns the open match if the run has gone on without it.
func (r *Run) finishIfOver(c Change) []*Entry {
	e, s := r.Open, c.Server
	switch {
	case e == nil:
	case e.releasedAfterExit(s):
		e.Exiting = true // the kubelet will say how
	case !e.goesOnIn(c):
		if s.Phase() == v1alpha1.Ready || e.releaseRecalled(s) { // in any other state, the time of the ending is only a bound
			r.final, e.doubted = e, s.WithheldFor() == reasons.MayHaveExited
		}
		return []*Entry{r.finish(e.checked(e.freed(c), c), s)}
	}
	return nil
}

func (r *Run) finish(ending matches.Ending, s *agentpb.Server) *Entry {
	e := r.Open
	e.End(ending)
	r.Open, r.previous = nil, ending.Time
	if e.Record.Started.Before(timeOf(s.GetCreatedAt())) {
		r.inherited, r.adopted = e, s.GetCreatedAt()
	}
	r.cover(e, s)
	return e
}

// End closes the record.
func (e *Entry) End(ending matches.Ending) {
	ending.Lost = ending.Lost && e.Record.Kind == matches.KindMatch
	e.Record.Ending = &ending
	e.Record.Steps = append(e.Record.Steps, matches.Step{Time: ending.Time, What: "Ended", Detail: string(ending.Reason)})
}

// amend puts another ending in the place of the record's.
func (e *Entry) amend(ending matches.Ending) {
	e.Record.Steps = e.Record.Steps[:len(e.Record.Steps)-1]
	e.End(ending)
}

// restartedIn reports whether the game has restarted since the match was last seen. After a lost journal the count also
// rises by the earlier restarts that the GameServer recalls, and those come with no exit.
func (e *Entry) restartedIn(s *agentpb.Server) bool {
	return s.GetRestarts() > e.Restarts && s.GetLastExit() != ""
}

// releasedAfterExit reports whether the server was released when its game had gone, and the kubelet had not yet said so.
func (e *Entry) releasedAfterExit(s *agentpb.Server) bool {
	return s.GetAllocation() == nil && s.GetFreed() == string(reasons.Released) && s.GetPod().GetExitedAt() != 0 && !e.restartedIn(s) && !s.Phase().Ended()
}

// releaseRecalled reports whether the GameServer has told of the match's release after a lost journal. Its server stays in use.
func (e *Entry) releaseRecalled(s *agentpb.Server) bool {
	past := s.GetPastMatch()
	return past.GetReason() == string(reasons.Released) && past.GetShown().GetAllocationId() == e.Record.ID
}

// goesOnIn reports whether the match is still the server's, or has ended with its run.
func (e *Entry) goesOnIn(c Change) bool {
	s, id := c.Server, c.Server.GetAllocation().GetId()
	switch {
	case e.releaseRecalled(s):
		return false
	case s.Cause().Reason == reasons.JournalLost && (s.Guessed() || c.Recorded(id)): // the GameServer may recall an earlier match
		return true
	case id != "":
		return id == e.Allocation || id == e.Record.ID || s.Phase().Ended() && s.GetDirectives() == nil
	case s.Phase().Ended():
		return !e.restartedIn(s) && (s.GetFreed() == "" || e.Allocation == "" || e.Exiting)
	}
	return e.Allocation == "" && s.OpsState() == v1alpha1.OpsAllocated
}

// matchIn returns the id of the match that the server has, or had when it ended.
func matchIn(was *agentpb.Server, c Change) string {
	s := c.Server
	switch a := s.GetAllocation(); {
	case s.Guessed():
		return ""
	case a != nil && (s.Phase() == v1alpha1.Allocated || s.Phase().Ended() && s.GetFormerState() == string(v1alpha1.Allocated)):
		return a.GetId()
	case a == nil && !s.Phase().Ended() && s.OpsState() == v1alpha1.OpsAllocated && !s.GetOpsStateConfirmed() && was.OpsState() != v1alpha1.OpsAllocated:
		return servers.IDOf(s.GetSpec().GetRun(), "opsState", s.GetDirectives().GetGeneration())
	}
	return ""
}

// pastMatchIn returns the record of a match that was over or released when the server heard of it, or nil.
func pastMatchIn(was *agentpb.Server, c Change) *Entry {
	past := c.Server.GetPastMatch()
	if past.GetShown() == nil || was.GetPastMatch().GetShown() != nil || c.Recorded(past.GetShown().GetAllocationId()) {
		return nil
	}
	restarted, adopted := c.Server.GetLastExit() != "", timeOf(c.Server.GetCreatedAt())
	c.Server = servers.DuringPastMatch(c.Server)
	e := begin(c.Server.AllocationID(), matches.KindMatch, c)
	e.update(c)
	end := ending(reasons.Reason(past.GetReason()), past.GetMessage(), timeOf(past.GetEndedAt()))
	if exit, ok := e.exitedUnderLostJournal(c); ok && exit.Time.Before(adopted) { // the core saw only the next process
		end, restarted = exit, true
	}
	if end.Reason == "" {
		return e
	}
	e.Log.Path = logPath(c, restarted)
	e.End(end)
	return e
}

func timeOf(nanos int64) time.Time { return time.Unix(0, nanos).UTC() }
