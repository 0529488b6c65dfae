package core

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"berth.dev/berth/agent/internal/ports"
	"berth.dev/berth/api/impl/agentpb"
	"berth.dev/berth/api/v1alpha1"
)

const historyLength = 256

// record notes what a commit changed.
func (c *Core) record(old, s *agentpb.Server) {
	if old == nil {
		c.decide(s.Key(), "Leased", s.GetReason(), fmt.Sprint("ports ", s.GetSpec().PublicPorts()))
	}
	if s.GetState() != old.GetState() && (old != nil || s.Phase() != v1alpha1.Starting) {
		c.decide(s.Key(), s.GetState(), s.GetReason(), s.GetMessage())
		if s.Phase().Ended() {
			reason := s.GetReason()
			if reason == v1alpha1.ReasonPodDeleted && s.GetRetired() != "" {
				reason = s.GetRetired()
			}
			c.metrics.endings.WithLabelValues(reason, cmp.Or(s.GetFormerState(), "Unknown")).Inc()
		}
	}
	if s.GetRestarts() != old.GetRestarts() {
		c.decide(s.Key(), "Restarted", "", s.GetLastExit())
		c.metrics.endings.WithLabelValues("ContainerRestarted", old.GetState()).Inc()
	}
	if s.GetRetired() != old.GetRetired() {
		action := "Retired"
		if s.GetRetired() == "" {
			action = "Reinstated"
		}
		c.decide(s.Key(), action, s.GetRetired(), "")
	}
	if s.GetConflict() != "" && old.GetConflict() == "" && !s.Phase().Ended() {
		c.decide(s.Key(), "Warning", v1alpha1.ReasonPortConflict, s.GetConflict())
	}
}

// decide logs a decision and keeps it for the debug pages.
func (c *Core) decide(subject, action, reason, message string) {
	c.cfg.Log.Info(action, "server", subject, "reason", reason, "detail", message)
	c.remember(subject, action, reason, message)
}

func (c *Core) remember(subject, action, reason, message string) {
	if len(c.history) == historyLength {
		c.history = slices.Delete(c.history, 0, 1)
	}
	c.history = append(c.history, &agentpb.Decision{At: time.Now().UnixNano(), Subject: subject, Action: action, Reason: reason, Message: message})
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

var leaseHolder = regexp.MustCompile(`server [A-Za-z0-9]+`)

// withNames puts servers' names in a text from the port table, which knows only their runs' tokens.
func (c *Core) withNames(text string) string {
	return leaseHolder.ReplaceAllStringFunc(text, func(holder string) string {
		if r := c.runs[strings.TrimPrefix(holder, "server ")]; r != nil && r.server != nil {
			return "server " + r.server.Key()
		}
		return holder
	})
}
