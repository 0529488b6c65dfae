// Package history records what an agent has done and what it warns of, for its log, its debug pages and its metrics.
package history

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

const length = 256

// History is not safe for concurrent use, apart from its counters.
type History struct {
	*Counters
	log       *slog.Logger
	warned    func()
	decisions []*agentpb.Decision
	warnings  map[reasons.Reason]error
}

// New returns an empty History, which calls warned when a warning is raised, changed or cleared.
func New(log *slog.Logger, counters *Counters, warned func()) *History {
	return &History{Counters: counters, log: log, warned: warned, warnings: map[reasons.Reason]error{}}
}

// Record notes how a server has changed. old is nil for a new one.
func (h *History) Record(old, s *agentpb.Server) {
	if old == nil {
		h.Decide(s.Key(), "Leased", s.Cause().Reason, Ports(s))
	}
	if s.GetState() != old.GetState() && (old != nil || s.Phase() != v1alpha1.Starting) {
		h.Decide(s.Key(), s.GetState(), s.Cause().Reason, s.GetMessage())
		if s.Phase().Ended() {
			reason := s.Outcome().Reason
			h.endings.WithLabelValues(string(reason), cmp.Or(s.GetFormerState(), "Unknown")).Inc()
		}
	}
	if s.GetRestarts() != old.GetRestarts() {
		h.Decide(s.Key(), "Restarted", "", s.GetLastExit())
		h.endings.WithLabelValues(string(reasons.ContainerRestarted), old.GetState()).Inc()
	}
	if s.GetRetired() != old.GetRetired() {
		action := "Retired"
		if s.GetRetired() == "" {
			action = "Reinstated"
		}
		h.Decide(s.Key(), action, s.RetiredFor(), "")
	}
	if how := agentpb.CalledOff(old, s); how != "" {
		h.Decide(s.Key(), "MayPlayOn", "", how)
	}
	if why := s.GetWindDown().GetReason(); why != "" && why != old.GetWindDown().GetReason() {
		h.Decide(s.Key(), "AskedToFinish", reasons.Reason(why), "")
	}
	if s.GetConflict() != "" && old.GetConflict() == "" && !s.Phase().Ended() {
		h.Decide(s.Key(), "Warning", reasons.PortConflict, s.GetConflict())
	}
}

// Ports words a server's public ports, as in "game=7000 query=7001".
func Ports(s *agentpb.Server) string {
	var ports []string
	for _, p := range s.GetSpec().PublicPorts() {
		ports = append(ports, fmt.Sprintf("%s=%d", p.Name, p.Port))
	}
	return strings.Join(ports, " ")
}

// Decide logs a decision and keeps it. Its subject is a server's namespace/name, or empty for the node.
func (h *History) Decide(subject, action string, reason reasons.Reason, message string) {
	level := slog.LevelInfo
	if action == string(v1alpha1.Allocated) { // a caller is waiting, and each line wakes two processes of the container runtime
		level = slog.LevelDebug
	}
	h.log.Log(context.Background(), level, action, "server", subject, "reason", reason, "detail", message)
	h.keep(subject, action, reason, message)
}

func (h *History) keep(subject, action string, reason reasons.Reason, message string) {
	d := &agentpb.Decision{At: time.Now().UnixNano(), Subject: subject, Action: action, Reason: string(reason), Message: message}
	h.decisions = append(h.decisions[max(0, len(h.decisions)+1-length):], d)
}

// Decisions returns the latest, oldest first.
func (h *History) Decisions() []*agentpb.Decision { return slices.Clone(h.decisions) }

// Warn raises a warning, or clears it if err is nil. It logs only a change.
func (h *History) Warn(code reasons.Reason, err error) {
	switch old := h.warnings[code]; {
	case err == nil && old != nil:
		delete(h.warnings, code)
		h.Decide("", "Recovered", code, "")
	case err != nil && (old == nil || old.Error() != err.Error()):
		h.warnings[code] = err
		h.log.Warn(err.Error(), "code", code)
		h.keep("", "Warning", code, err.Error())
	default:
		return
	}
	h.warned()
}

// Warning returns the warning that stands under a code, or nil.
func (h *History) Warning(code reasons.Reason) error { return h.warnings[code] }

// Warnings returns all that stand, by code.
func (h *History) Warnings() (list []*agentpb.Warning) {
	for _, code := range slices.Sorted(maps.Keys(h.warnings)) {
		list = append(list, &agentpb.Warning{Code: string(code), Message: h.warnings[code].Error()})
	}
	return list
}
