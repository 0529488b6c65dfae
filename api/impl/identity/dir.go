package identity

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"time"
)

const dirPoll = time.Second

// LoadDir reads an agent's keys from a mounted Secret, or from plain files with the same names.
func LoadDir(dir string) (Material, error) {
	_, m, err := loadDir(dir, versionIn(dir))
	return m, err
}

// versionIn names the folder that holds a mounted Secret's files now, or is empty for plain files. The kubelet
// updates a volume by turning the link ..data to a new folder, so reading from that never mixes two versions.
func versionIn(dir string) string {
	target, _ := os.Readlink(filepath.Join(dir, "..data"))
	return target
}

func loadDir(dir, version string) (Files, Material, error) {
	from := filepath.Join(dir, version)
	if filepath.IsAbs(version) {
		from = version
	}
	files := Files{}
	for _, name := range []string{FileCert, FileKey, FileCA, FileGossipKeys, FileInstall} {
		data, err := os.ReadFile(filepath.Join(from, name))
		if err != nil {
			return nil, Material{}, fmt.Errorf("read the agent's keys: %w", err)
		}
		files[name] = data
	}
	m, err := files.Mesh(AgentName)
	if err != nil {
		return nil, Material{}, fmt.Errorf("the agent's keys in %s: %w", dir, err)
	}
	return files, m, nil
}

// WatchDir loads an agent's keys at once and after each change, until ctx ends. While the files are
// missing or bad, it logs the cause and keeps the last good keys.
func (c *Credentials) WatchDir(ctx context.Context, dir string, log *slog.Logger) {
	var current Files
	var loaded, problem string
	tick := time.NewTicker(dirPoll)
	defer tick.Stop()
	for {
		// Reading and parsing each second would be a quarter of an idle agent's work.
		if version := versionIn(dir); version == "" || version != loaded {
			switch files, m, err := loadDir(dir, version); {
			case err != nil:
				if err.Error() != problem {
					problem = err.Error()
					log.Warn("cannot load new keys", "error", err)
				}
			case !maps.EqualFunc(files, current, bytes.Equal):
				current, loaded, problem = files, version, ""
				c.Set(m)
				log.Info("loaded keys", "install", m.Label, "gossipKeys", len(m.GossipKeys), "expires", m.Mesh.Certificate.Leaf.NotAfter)
			default:
				loaded, problem = version, ""
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}

// WriteDir saves the files in dir, readable by their owner only.
func (f Files) WriteDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for name, data := range f {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}
