// Package exits asks the kernel whether a container still has a process, through its cgroup.
//
// The kubelet reports an exit a second or two late, and not at all while the API server is away. A cgroup empties at
// the moment of the exit, and reading it needs only a read-only mount: no capability, and no view of the host's PIDs.
package exits

import (
	"bytes"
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

// Cgroups follows some containers of one node. It is safe for concurrent use.
type Cgroups struct {
	// root is the hierarchy, and each cgroup's file holds the line empty when it has no process.
	root, file string
	empty      []byte

	mu   sync.Mutex
	open map[string]int // descriptors, by the kubelet's id of the container
}

// Open takes the folder at which the node's /sys/fs/cgroup is mounted.
func Open(dir string) (*Cgroups, error) {
	// Version 1 lists only the processes of the reader's own PID namespace, but its pids controller counts them all.
	for _, c := range []*Cgroups{
		{root: dir, file: "cgroup.events", empty: []byte("populated 0\n")},
		{root: filepath.Join(dir, "pids"), file: "pids.current", empty: []byte("0\n")},
	} {
		if _, err := os.Stat(filepath.Join(c.root, "cgroup.procs")); err == nil {
			c.open = map[string]int{}
			return c, nil
		}
	}
	return nil, fmt.Errorf("%q holds neither cgroup v2 nor the pids controller of cgroup v1", dir)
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
	dir, err := c.find(id)
	if dir == "" {
		return err
	}
	fd, err := unix.Open(filepath.Join(dir, c.file), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return unlessGone(&fs.PathError{Op: "open", Path: dir, Err: err})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, known := c.open[container]; known {
		return unix.Close(fd)
	}
	c.open[container] = fd
	return nil
}

// find searches level by level, and enters no container's cgroup.
func (c *Cgroups) find(id string) (dir string, failure error) {
	level := []string{c.root}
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
	fd, ok := c.open[container]
	if !ok {
		return false
	}
	var text [64]byte
	n, err := unix.Pread(fd, text[:], 0)
	if err != nil {
		return !errors.Is(err, unix.ENODEV) // only a removed cgroup is evidence of an exit
	}
	return !bytes.HasPrefix(text[:n], c.empty)
}

// Keep stops following each container that wanted rejects.
func (c *Cgroups) Keep(wanted func(container string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for container, fd := range c.open {
		if !wanted(container) {
			_ = unix.Close(fd) // nothing was written
			delete(c.open, container)
		}
	}
}
