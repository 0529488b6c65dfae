// Package statusfile keeps the files from which games without an SDK read their status.
//
// Each run has a folder, which only its own pod has mounted. A mount goes on showing a folder that has been deleted,
// and nothing can be written there any more. So a file is made once, and one that goes missing is never made again.
package statusfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	// Name is that of the file in a run's folder.
	Name = "status.json"
	// stagedSuffix names a run's next file. It lies beside the folder, out of the game's sight.
	stagedSuffix = ".next"
	// pruneAfter spares a folder that the kubelet has made for a pod which the agent has yet to hear of.
	pruneAfter = 10 * time.Minute
)

// ErrLost says that a file can no longer reach its pod.
var ErrLost = errors.New("the status file or its folder was deleted")

// Dir holds the folders. A run's token must have been checked to be a plain name.
type Dir string

func (d Dir) folder(run string) string { return filepath.Join(string(d), run) }
func (d Dir) file(run string) string   { return filepath.Join(string(d), run, Name) }

// Create writes a run's first file. If the pod has mounted the folder already, that must still be there.
func (d Dir) Create(run string, data []byte, mounted bool) error {
	if _, err := os.Stat(d.folder(run)); mounted && errors.Is(err, fs.ErrNotExist) {
		return ErrLost
	}
	// A game of any user reads its folder. No user of the node but the agent's can list the runs.
	for _, err := range []error{os.MkdirAll(d.folder(run), 0o755), os.Chmod(d.folder(run), 0o755), os.Chmod(string(d), 0o711)} {
		if err != nil {
			return fmt.Errorf("making the status file's folder: %w", err)
		}
	}
	if err := d.stage(run, data); err != nil {
		return err
	}
	return d.Swap(run)
}

// Lost reports whether a file that was created has gone.
func (d Dir) Lost(run string) bool {
	_, err := os.Stat(d.file(run))
	return errors.Is(err, fs.ErrNotExist)
}

// Read returns what a run's file holds, or nil.
func (d Dir) Read(run string) []byte {
	data, _ := os.ReadFile(d.file(run)) // a file that cannot be read is written afresh
	return data
}

// Stage writes a run's next file without showing it. This is the step that a full disk fails.
func (d Dir) Stage(run string, data []byte) error {
	if d.Lost(run) {
		return ErrLost
	}
	return d.stage(run, data)
}

func (d Dir) stage(run string, data []byte) error {
	path := d.folder(run) + stagedSuffix
	err := os.WriteFile(path, data, 0o644)
	if err == nil {
		err = os.Chmod(path, 0o644) // whatever the umask
	}
	if err != nil {
		_ = os.Remove(path) // it may hold room that others need
		return fmt.Errorf("writing the status file: %w", err)
	}
	return nil
}

// Swap replaces a run's file with the staged one, in one step.
func (d Dir) Swap(run string) error {
	if err := os.Rename(d.folder(run)+stagedSuffix, d.file(run)); err != nil {
		return fmt.Errorf("replacing the status file: %w", err)
	}
	return nil
}

// Remove deletes all that a run has. Prune tries again for what it cannot.
func (d Dir) Remove(run string) {
	_, _ = os.RemoveAll(d.folder(run)), os.RemoveAll(d.folder(run)+stagedSuffix)
}

// Prune removes what has been left by each run that keep rejects.
func (d Dir) Prune(keep func(run string) bool, now time.Time) {
	entries, _ := os.ReadDir(string(d)) // there is none until a game needs it
	for _, entry := range entries {
		if run := strings.TrimSuffix(entry.Name(), stagedSuffix); run != "" && !keep(run) {
			if info, err := entry.Info(); err == nil && now.Sub(info.ModTime()) > pruneAfter {
				_ = os.RemoveAll(filepath.Join(string(d), entry.Name()))
			}
		}
	}
}
