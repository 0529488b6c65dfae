// Package tools finds or fetches the pinned programs that the tests and the build need.
//
// A program comes from PATH if its version suits, else from conda-forge or Debian, else from its
// maker's release. Nothing is fetched before it is asked for, and no system service is started.
// Any number of goroutines and processes may share one cache.
package tools

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// found maps a tool's name to its path, to spare repeated version checks.
var found sync.Map

// CacheDir returns $BERTH_CACHE, or else berth in the user's cache directory.
func CacheDir() (string, error) {
	if dir := os.Getenv("BERTH_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; set BERTH_CACHE to a folder for tools", err)
	}
	return filepath.Join(dir, "berth"), nil
}

// Path returns the absolute path of the named program, and fetches it first if need be.
// CNI plugins have the suffix ".cni", since iproute2 has a "bridge" too.
func Path(ctx context.Context, name string) (string, error) {
	if path, ok := found.Load(name); ok {
		return path.(string), nil
	}
	t, ok := catalog[name]
	if !ok {
		return "", fmt.Errorf("unknown tool %q; known tools: %s", name, strings.Join(slices.Sorted(maps.Keys(catalog)), ", "))
	}
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	path, err := t.get(ctx, cache, name)
	if err != nil {
		return "", fmt.Errorf("cannot get %s; put it on PATH: %w", name, err)
	}
	found.Store(name, path)
	return path, nil
}

// Link makes dir hold a symbolic link to each named program, for use as an entry of PATH.
func Link(ctx context.Context, dir string, names ...string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range names {
		path, err := Path(ctx, name)
		if err != nil {
			return err
		}
		if err := os.Symlink(path, filepath.Join(dir, strings.TrimSuffix(name, ".cni"))); err != nil {
			return err
		}
	}
	return nil
}

func (t tool) get(ctx context.Context, cache, name string) (string, error) {
	if path := t.onSystem(ctx, name); path != "" {
		return path, nil
	}
	program := strings.TrimSuffix(name, ".cni")
	sources := t.sources(program)
	for _, s := range sources {
		if path := s.lookUp(cache, program); path != "" {
			return path, nil
		}
	}
	var errs []error
	for _, s := range sources {
		if err := s.install(ctx, cache); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.key, err))
			continue
		}
		path := s.lookUp(cache, program)
		if s.system {
			path = t.onSystem(ctx, name)
		}
		if path != "" {
			return path, nil
		}
		errs = append(errs, fmt.Errorf("%s does not hold %s", s.key, program))
	}
	return "", errors.Join(errs...)
}

// onSystem returns a suitable installed copy, or "".
func (t tool) onSystem(ctx context.Context, name string) string {
	program, plugin := strings.CutSuffix(name, ".cni")
	dirs := t.dirs
	if !plugin {
		dirs = append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin", "/sbin")
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, program)
		if !filepath.IsAbs(path) || !executable(path) || t.static && !staticallyLinked(path) {
			continue
		}
		if t.accept == "" {
			return path
		}
		out, err := exec.CommandContext(ctx, path, t.versionArgs...).Output()
		if err == nil && regexp.MustCompile(t.accept).Match(out) {
			return path
		}
	}
	return ""
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func staticallyLinked(path string) bool {
	f, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return !slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

// Lock waits for an exclusive lock on the file at path, which it creates. Closing the result, or
// the end of the process, releases the lock.
func Lock(ctx context.Context, path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return f, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			select {
			case <-time.After(50 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		f.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
}

// Run runs cmd and returns its standard output. A failure carries the command and all it printed.
func Run(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w: %s", cmd, err, strings.TrimSpace(stderr.String()+stdout.String()))
	}
	return stdout.String(), nil
}
