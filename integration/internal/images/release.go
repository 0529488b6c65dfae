package images

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"berth.dev/berth/integration/internal/tools"
)

const (
	releaseCommit = "af62b0113d344e2273261dcae562b52de805cd49"
	// ReleaseVersion is the version that the programs of the last release report.
	ReleaseVersion = "af62b01"
)

// The images of the last release. Their names differ, so that a node can hold both builds.
var (
	ReleasedAgent       = Image{"berth-agent-released", "Dockerfile.agent", []string{"./cmd/berth-agent", "./cmd/berth-relay"}, nil}
	ReleasedCoordinator = Image{"berth-coordinator-released", "Dockerfile.coordinator", []string{"./cmd/berth-coordinator"}, nil}
)

// A Release is the last release, ready to install.
type Release struct {
	// Source is the folder of its files.
	Source string
	// Chart is the folder of its own Helm chart.
	Chart string
	// Archives hold ReleasedAgent and ReleasedCoordinator.
	Archives []string
}

// CheckHistory returns an error unless the checkout's history holds the last release.
func CheckHistory(ctx context.Context) error {
	root, err := Root(ctx)
	if err != nil {
		return err
	}
	return checkHistory(ctx, root)
}

func checkHistory(ctx context.Context, root string) error {
	if _, err := tools.Run(exec.CommandContext(ctx, "git", "-C", root, "cat-file", "-e", releaseCommit+"^{tree}")); err != nil {
		return fmt.Errorf(`release %s is built from the project's git history, and git cannot find it in %s; use a full clone, or run "git fetch --unshallow": %w`,
			ReleaseVersion, root, err)
	}
	return nil
}

// BuildRelease builds the last release from the checkout's history, and keeps it in the tools' cache.
// It fails without that history even if the cache has the release, so that the outcome is the same on every machine.
func BuildRelease(ctx context.Context) (Release, error) {
	root, err := Root(ctx)
	if err != nil {
		return Release{}, err
	}
	if err := checkHistory(ctx, root); err != nil {
		return Release{}, err
	}
	cache, err := tools.CacheDir()
	if err != nil {
		return Release{}, err
	}
	dir := filepath.Join(cache, "release-"+ReleaseVersion)
	lock, err := tools.Lock(ctx, dir+".lock")
	if err != nil {
		return Release{}, err
	}
	defer lock.Close()

	images := []Image{ReleasedAgent, ReleasedCoordinator}
	release := Release{Source: dir, Chart: filepath.Join(dir, "charts", "berth")}
	for _, image := range images {
		release.Archives = append(release.Archives, filepath.Join(dir, "dist", image.Name+".tar"))
	}
	complete := filepath.Join(dir, "dist", "complete")
	if _, err := os.Stat(complete); err == nil {
		return release, nil
	}
	if err := exportRelease(ctx, root, dir); err != nil {
		return Release{}, fmt.Errorf("export release %s: %w", ReleaseVersion, err)
	}
	for i, image := range images {
		if err := image.build(ctx, dir, ReleaseVersion, release.Archives[i]); err != nil {
			return Release{}, fmt.Errorf("build %s: %w", image.Ref(), err)
		}
	}
	return release, os.WriteFile(complete, nil, 0o644)
}

// exportRelease replaces dir with the release's files. It changes nothing in the repository at root.
func exportRelease(ctx context.Context, root, dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	source := filepath.Join(dir, "source.tar")
	if _, err := tools.Run(exec.CommandContext(ctx, "git", "-C", root, "archive", "--output", source, releaseCommit)); err != nil {
		return err
	}
	if _, err := tools.Run(exec.CommandContext(ctx, "tar", "-C", dir, "-xf", source)); err != nil {
		return err
	}
	return os.Remove(source)
}

// BuildVariant builds a Variant of a released image from the release's source, as the archive at a path.
func (r Release) BuildVariant(ctx context.Context, image Image, archive string) error {
	return image.build(ctx, r.Source, ReleaseVersion, archive)
}
