package tools

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// A source is one way to get a program.
type source struct {
	key    string // its folder in the cache; a new pin gets a new folder
	system bool   // it installs outside the cache
	fill   func(ctx context.Context, dir string) error
}

// doneMark is written last, so a folder without it is the remains of an interrupted fetch.
// Folders are filled in place because conda packages record their own location.
const doneMark = ".complete"

func (t tool) sources(program string) []source {
	var list []source
	if t.conda != "" {
		list = append(list, source{key: "conda-" + strings.ReplaceAll(t.conda, "=", "-"), fill: func(ctx context.Context, dir string) error {
			_, err := Run(exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", dir, "--channel", "conda-forge", t.conda))
			return err
		}})
	}
	for _, pkg := range t.debUnpack {
		list = append(list, source{key: "debian-" + pkg, fill: func(ctx context.Context, dir string) error {
			return unpackDebian(ctx, dir, pkg)
		}})
	}
	if t.debInstall != "" {
		list = append(list, source{key: "debian-" + t.debInstall, system: true, fill: func(ctx context.Context, _ string) error {
			if os.Geteuid() != 0 {
				return errors.New("needs root: sudo apt-get install " + t.debInstall)
			}
			return apt(ctx, "/", "install", "--no-install-recommends", t.debInstall)
		}})
	}
	if t.goInstall != "" {
		list = append(list, source{key: "go-" + path.Base(t.goInstall), fill: func(ctx context.Context, dir string) error {
			cmd := exec.CommandContext(ctx, "go", "install", t.goInstall)
			cmd.Env = append(os.Environ(), "GOBIN="+dir, "CGO_ENABLED=0")
			_, err := Run(cmd)
			return err
		}})
	}
	if t.release.url != "" {
		list = append(list, source{key: t.release.key(), fill: func(ctx context.Context, dir string) error {
			return t.release.fetch(ctx, dir, program)
		}})
	}
	return list
}

// lookUp returns the program's path in the source's finished folder, or "".
func (s source) lookUp(cache, program string) string {
	dir := filepath.Join(cache, "tools", s.key)
	if _, err := os.Stat(filepath.Join(dir, doneMark)); err != nil {
		return ""
	}
	subs := []string{".", "bin", "usr/bin", "usr/sbin", "usr/lib/cni"}
	entries, _ := os.ReadDir(dir) // an unreadable folder holds nothing of use
	for _, e := range entries {   // archives often wrap their files in one folder
		subs = append(subs, e.Name(), filepath.Join(e.Name(), "bin"))
	}
	for _, sub := range subs {
		if path := filepath.Join(dir, sub, program); executable(path) {
			return path
		}
	}
	return ""
}

// install fills the source's folder unless another caller has. One lock covers all sources,
// because apt and micromamba each refuse to run twice at once.
func (s source) install(ctx context.Context, cache string) error {
	lock, err := Lock(ctx, filepath.Join(cache, "tools", ".lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if s.system {
		return s.fill(ctx, "")
	}
	dir := filepath.Join(cache, "tools", s.key)
	if _, err := os.Stat(filepath.Join(dir, doneMark)); err == nil {
		return nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := s.fill(ctx, dir); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return os.WriteFile(filepath.Join(dir, doneMark), nil, 0o644)
}

func unpackDebian(ctx context.Context, dir, pkg string) error {
	download := filepath.Join(dir, "download")
	if err := os.MkdirAll(download, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(download)
	if err := apt(ctx, download, "download", pkg); err != nil {
		return err
	}
	files, err := os.ReadDir(download)
	if err != nil || len(files) != 1 {
		return errors.Join(errors.New("apt-get did not leave exactly one package"), err)
	}
	_, err = Run(exec.CommandContext(ctx, "dpkg-deb", "--extract", filepath.Join(download, files[0].Name()), dir))
	return err
}

// apt runs apt-get in dir. A new machine has no package lists, so root updates them and tries again.
func apt(ctx context.Context, dir string, args ...string) error {
	run := func(args ...string) error {
		cmd := exec.CommandContext(ctx, "apt-get", append([]string{"-qq", "-o", "DPkg::Lock::Timeout=300"}, args...)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
		_, err := Run(cmd)
		return err
	}
	err := run(args...)
	if err == nil || os.Geteuid() != 0 {
		return err
	}
	if updateErr := run("update"); updateErr != nil {
		return errors.Join(err, updateErr)
	}
	return run(args...)
}
