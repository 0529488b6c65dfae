package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/reasons"
	"berth.dev/berth/api/v1alpha1"
)

const historyLength = 256

// record notes what a commit changed.
func (c *Core) record(old, s *agentpb.Server) {
	if old == nil {
		c.decide(s.Key(), "Leased", s.Cause().Reason, fmt.Sprint("ports ", s.GetSpec().PublicPorts()))
	}
	if s.GetState() != old.GetState() && (old != nil || s.Phase() != v1alpha1.Starting) {
		c.decide(s.Key(), s.GetState(), s.Cause().Reason, s.GetMessage())
		if s.Phase().Ended() {
			reason := s.Cause().Reason
			if reason == reasons.PodDeleted && s.GetRetired() != "" {
				reason = s.RetiredFor()
			}
			c.metrics.endings.WithLabelValues(string(reason), cmp.Or(s.GetFormerState(), "Unknown")).Inc()
		}
	}
	if s.GetRestarts() != old.GetRestarts() {
		c.decide(s.Key(), "Restarted", "", s.GetLastExit())
		c.metrics.endings.WithLabelValues(string(reasons.ContainerRestarted), old.GetState()).Inc()
	}
	if s.GetRetired() != old.GetRetired() {
		action := "Retired"
		if s.GetRetired() == "" {
			action = "Reinstated"
		}
		c.decide(s.Key(), action, s.RetiredFor(), "")
	}
	if s.GetConflict() != "" && old.GetConflict() == "" && !s.Phase().Ended() {
		c.decide(s.Key(), "Warning", reasons.PortConflict, s.GetConflict())
	}
}

// decide logs a decision and keeps it for the debug pages.
func (c *Core) decide(subject, action string, reason reasons.Reason, message string) {
	c.cfg.Log.Info(action, "server", subject, "reason", reason, "detail", message)
	c.remember(subject, action, reason, message)
}

func (c *Core) remember(subject, action string, reason reasons.Reason, message string) {
	if len(c.history) == historyLength {
		c.history = slices.Delete(c.history, 0, 1)
	}
	c.history = append(c.history, &agentpb.Decision{At: time.Now().UnixNano(), Subject: subject, Action: action, Reason: string(reason), Message: message})
}

func (c *Core) portStatus(e ports.Entry) *agentpb.PortStatus {
	p := &agentpb.PortStatus{Port: int32(e.Port), Range: e.Range, State: strings.ToLower(e.State.String()), Protocol: protocolHeld(e).String()}
	var holders []string
	for _, h := range e.Holders {
		r := c.runs[h.Owner]
		switch {
		case r != nil && h.State == ports.StateLeased:
			p.Server = r.server.Key()
			holders = append(holders, "server "+p.Server)
		case r == nil || r.server.Key() != p.Server: // a server's own pod goes without saying
			holders = append(holders, h.String())
		}
	}
	p.Holder = strings.Join(holders, "; ")
	return p
}

// serverName is a run's namespace/name, or empty if it has no record.
func (c *Core) serverName(token string) string {
	if r := c.runs[token]; r != nil {
		return r.server.Key()
	}
	return ""
}
