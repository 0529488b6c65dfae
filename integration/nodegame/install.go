// Package nodegame installs, packs and drives game.js, a game for tests that is built on Agones's own Node SDK.
package nodegame

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"berth.dev/berth/integration/internal/tools"
)

//go:embed game.js package.json package-lock.json
var sources embed.FS

// Install returns a folder in the tool cache that holds game.js and the packages that the lock file pins.
func Install(ctx context.Context) (string, error) {
	cache, err := tools.CacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	names, _ := fs.Glob(sources, "*") // The pattern is valid.
	for _, name := range names {
		data, _ := sources.ReadFile(name)
		sum.Write(data)
	}
	dir := filepath.Join(cache, "tools", fmt.Sprintf("nodegame-%.6x", sum.Sum(nil)))
	lock, err := tools.Lock(ctx, dir+".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	node, err := tools.Path(ctx, "node")
	if err != nil {
		return "", err
	}
	npm, err := tools.Path(ctx, "npm")
	if err != nil {
		return "", err
	}
	stage := dir + ".new"
	if err := os.RemoveAll(stage); err != nil {
		return "", err
	}
	if err := os.CopyFS(stage, sources); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--no-bin-links", "--no-update-notifier")
	cmd.Dir, cmd.Env = stage, append(os.Environ(), "PATH="+filepath.Dir(node)+":"+os.Getenv("PATH"))
	if _, err := tools.Run(cmd); err != nil {
		return "", err
	}
	return dir, os.Rename(stage, dir)
}
