package core

import (
	"bytes"
	"errors"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"berth.dev/berth/agent/internal/servers"
	"berth.dev/berth/agent/internal/statusfile"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
)

// statusFile is what is known of the file of a run that has sdk: File.
//
// The file changes after the journal, so it shows nothing that a new process would not find. An allocation's file is
// staged before the journal, so that a full disk refuses the allocation, and not only its reply.
type statusFile struct {
	shown, staged []byte
	// err is why the file is behind the record. Until it is written, the server is not handed out.
	err error
}

// checkFile gathers what is known of a run's file.
func (c *Core) checkFile(r *run, s *agentpb.Server, f *servers.Facts) {
	// The agent that adopted the pod may have been one that knows no such files.
	if s.GetDirectives() == nil && !s.GetSpec().GetStatusFile() && f.Pod != nil && agentpb.RunOf(f.Pod.Annotations).GetStatusFile() {
		s.Spec = proto.CloneOf(s.Spec)
		s.Spec.StatusFile = true
	}
	if s.GetSpec().GetStatusFile() {
		f.FileLost, f.FileBehind = s.GetHasStatusFile() && c.cfg.StatusDir.Lost(s.GetSpec().GetRun()), r.file.err != nil
	}
}

// createFile makes a run's first file, if it needs one.
func (c *Core) createFile(r *run, s *agentpb.Server, pod *corev1.Pod) {
	if !s.GetSpec().GetStatusFile() || s.GetHasStatusFile() || s.Phase().Ended() {
		return
	}
	// After a lost journal there has been a file, and a folder without it may not be the one that the pod sees.
	if s.Cause().Reason == reasons.JournalLost {
		s.HasStatusFile = true
		return
	}
	data := statusfile.Render(s, nil)
	err := c.cfg.StatusDir.Create(s.GetSpec().GetRun(), data, servers.Container(s, pod) != "")
	if c.noteFile(r, s, err); err == nil || errors.Is(err, statusfile.ErrLost) {
		s.HasStatusFile, r.file.shown = true, data
	}
}

// stageFile writes the file for a record that is about to be committed, and reports whether it could.
func (c *Core) stageFile(r *run, next *agentpb.Server) bool {
	if !next.GetSpec().GetStatusFile() {
		return true
	}
	data := statusfile.Render(next, r.file.shown)
	if err := c.cfg.StatusDir.Stage(next.GetSpec().GetRun(), data); err != nil {
		c.noteFile(r, next, err)
		return false
	}
	r.file.staged = data
	return true
}

// showFile brings a run's file into line with its committed record.
func (c *Core) showFile(r *run) {
	if !r.server.GetHasStatusFile() {
		return
	}
	dir, token, staged := c.cfg.StatusDir, r.server.GetSpec().GetRun(), r.file.staged
	if r.file.staged = nil; r.file.shown == nil {
		r.file.shown = dir.Read(token)
	}
	data := statusfile.Render(r.server, r.file.shown)
	if r.file.err == nil && bytes.Equal(data, r.file.shown) {
		return
	}
	var err error
	if !bytes.Equal(data, staged) {
		err = dir.Stage(token, data)
	}
	if err == nil {
		err = dir.Swap(token)
	}
	if c.noteFile(r, r.server, err); err == nil {
		r.file.shown = data
	}
}

// tendFile runs on each tick. It tries a failed write again, and clears the file of a match whose game has exited,
// which the kubelet may restart before it reports that.
func (c *Core) tendFile(r *run) (changed bool) {
	if r.server.GetHasStatusFile() && r.server.GetAllocation() != nil {
		c.exited(r)
	}
	if r.file.err != nil {
		c.showFile(r)
		return true
	}
	return r.server.WithheldFor() == reasons.StatusFileUnwritten
}

func (c *Core) noteFile(r *run, s *agentpb.Server, err error) {
	if err != nil && r.file.err == nil {
		reason := reasons.StatusFileUnwritten
		if errors.Is(err, statusfile.ErrLost) {
			reason = reasons.StatusFileLost
		}
		c.history.Decide(s.Key(), "Warning", reason, err.Error())
	}
	r.file.err = err
}
