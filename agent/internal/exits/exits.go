// Package exits asks the kernel whether a container still has a process, through its cgroup.
//
// The kubelet reports an exit a second or two late, and not at all while the API server is away. A cgroup empties at
// the moment of the exit, and reading it needs only a read-only mount: no capability, and no view of the host's PIDs.
package exits

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// maxDepth reaches a container under the deepest layout in use: a node that is itself a container, with systemd's slices.
const maxDepth = 8

// containerID is how every runtime's name for a container's cgroup ends, up to a suffix such as ".scope".
var containerID = regexp.MustCompile(`[0-9a-f]{64}`)

// hierarchy is one tree of cgroups. In each of them, file starts with empty while it has no process.
type hierarchy struct{ root, file, empty string }

// cgroup is a container's open file.
type cgroup struct {
	fd    int
	empty string
}

func (c cgroup) populated() bool {
	var text [64]byte
	n, err := unix.Pread(c.fd, text[:], 0)
	if err != nil {
		return !errors.Is(err, unix.ENODEV) // only a removed cgroup is evidence of an exit
	}
	return !strings.HasPrefix(string(text[:n]), c.empty)
}

// Cgroups follows some containers of one node. It is safe for concurrent use.
type Cgroups struct {
	trees []hierarchy // the best first

	mu   sync.Mutex
	open map[string]cgroup // by the kubelet's id of the container
}

// Open takes the folder at which the node's /sys/fs/cgroup is mounted.
func Open(dir string) (*Cgroups, error) {
	c := &Cgroups{open: map[string]cgroup{}}
	for _, tree := range []hierarchy{
		{dir, "cgroup.events", "populated 0\n"},
		{filepath.Join(dir, "unified"), "cgroup.events", "populated 0\n"},
		// Version 1 lists only the processes of the reader's own PID namespace. Its pids controller counts them all, but
		// also one that has exited, until the runtime has reaped it.
		{filepath.Join(dir, "pids"), "pids.current", "0\n"},
	} {
		if _, err := os.Stat(filepath.Join(tree.root, "cgroup.procs")); err == nil {
			c.trees = append(c.trees, tree)
		}
	}
	if len(c.trees) == 0 {
		return nil, fmt.Errorf("%q holds neither cgroup v2 nor the pids controller of cgroup v1", dir)
	}
	return c, nil
}

// Follow looks for a container's cgroup, unless it has it. That reads folders, and can take a few milliseconds.
// Finding none is no error: the container may be gone, or its runtime may keep it elsewhere.
func (c *Cgroups) Follow(container string) error {
	c.mu.Lock()
	_, known := c.open[container]
	c.mu.Unlock()
	id := containerID.FindString(container)
	if known || id == "" {
		return nil
	}
	for i, tree := range c.trees {
		dir, err := tree.find(id)
		if err != nil {
			return err
		} else if dir == "" {
			continue
		}
		found := cgroup{empty: tree.empty}
		if found.fd, err = unix.Open(filepath.Join(dir, tree.file), unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			return unlessGone(&fs.PathError{Op: "open", Path: dir, Err: err})
		}
		if i == len(c.trees)-1 || found.populated() {
			return c.add(container, found)
		}
		_ = unix.Close(found.fd) // nothing was written
	}
	return nil
}

func (c *Cgroups) add(container string, found cgroup) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.open[container]; known {
		return unix.Close(found.fd)
	}
	c.open[container] = found
	return nil
}

// find searches level by level, and enters no container's cgroup.
func (h hierarchy) find(id string) (dir string, failure error) {
	level := []string{h.root}
	for range maxDepth {
		var next []string
		for _, parent := range level {
			entries, err := os.ReadDir(parent)
			if err = unlessGone(err); err != nil {
				failure = err
			}
			for _, entry := range entries {
				switch name := entry.Name(); {
				case !entry.IsDir():
				// CRI-O's monitor and systemd's unit for the root file system have cgroups with the id in their names too.
				case strings.HasSuffix(strings.TrimSuffix(name, ".scope"), id) && !strings.Contains(name, "conmon"):
					return filepath.Join(parent, name), nil
				case len(name) < len(id) || !containerID.MatchString(name):
					next = append(next, filepath.Join(parent, name))
				}
			}
		}
		level = next
	}
	return "", failure
}

// unlessGone drops the error of a cgroup that was removed while it was being read.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) {
		return nil
	}
	return err
}

// Runs reports whether a container that is followed has a process now. It makes one system call.
func (c *Cgroups) Runs(container string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, ok := c.open[container]
	return ok && found.populated()
}

// Keep stops following each container that wanted rejects.
func (c *Cgroups) Keep(wanted func(container string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for container, found := range c.open {
		if !wanted(container) {
			_ = unix.Close(found.fd) // nothing was written
			delete(c.open, container)
		}
	}
}
