package exits

import (
	"log/slog"
	"sync"
	"time"

	"berth.dev/berth/agent/internal/servers"
)

// Processes is the kernel's word on containers, which it names as the kubelet does. Cgroups implements it.
type Processes interface {
	// Follow may read the disk, and must precede Runs.
	Follow(container string) error
	Runs(container string) bool
	Keep(wanted func(container string) bool)
}

// Containers tells a container that has no process from one that has not been looked for. It is safe for concurrent use.
type Containers struct {
	// Kernel is nil on a node whose cgroups cannot be read.
	Kernel Processes
	Log    *slog.Logger
	// sought holds, by container, the time.Time at which its cgroup was looked for.
	sought sync.Map
}

// Follow looks for a container's cgroup once.
func (c *Containers) Follow(id string) {
	if _, sought := c.sought.Load(id); sought || id == "" || c.Kernel == nil {
		return
	}
	if err := c.Kernel.Follow(id); err != nil {
		c.Log.Warn("Cannot read a container's cgroup", "container", id, "error", err)
		return
	}
	c.sought.Store(id, time.Now())
}

// FollowOnly follows the wanted containers, and drops the others. Those that are new stay, since a container is
// followed before its pod is taken in.
func (c *Containers) FollowOnly(wanted map[string]bool) {
	for id := range wanted {
		c.Follow(id)
	}
	for id, since := range c.sought.Range {
		if !wanted[id.(string)] && time.Since(since.(time.Time)) > time.Minute {
			c.sought.Delete(id)
			c.Kernel.Keep(func(other string) bool { return other != id })
		}
	}
}

// Process asks the kernel about a container.
func (c *Containers) Process(id string) servers.Process {
	switch _, sought := c.sought.Load(id); {
	case c.Kernel != nil && c.Kernel.Runs(id):
		return servers.Present
	case sought:
		return servers.Absent
	}
	return servers.Hidden
}
