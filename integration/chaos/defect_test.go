package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"berth.dev/berth/integration/internal/images"
)

// A defect replaces a text that occurs once in the source under a folder, in whichever file that is.
type defect struct{ folder, sound, broken string }

// releaseDefects take out of the last release the guards that it already had against the other kinds. Each harms
// nothing until its own kind of fault strikes, so one agent can have them all.
var releaseDefects = []defect{
	{ // A cordon or a silent kubelet ends matches.
		"agent", `case s.InUse() && f.Closed != "" && !f.Deadline.IsZero() && !f.Now.Before(f.Deadline):`, `case s.InUse() && (f.Closed != "" || !f.Listed && !f.Deaf && s.Spec.GetSdk()):`,
	},
	{ // A running game that the journal does not know counts as idle.
		"agent", `case !provisional && servers.MayHaveRunBefore(`, `case false && !provisional && servers.MayHaveRunBefore(`,
	},
	{ // A request is carried out after its caller has given up.
		"agent", `if err := ctx.Err(); err != nil {`, `if err := ctx.Err(); false {`,
	},
	{ // A write to the journal that fails counts as made.
		"agent", `err := c.journal.Write(entries...)`, `_ = c.journal.Write(entries...); var err error`,
	},
}

// forgetful is an agent of the checkout that journals everything about a server except that it is Allocated.
var forgetful = defect{
	"agent", "bucket, key := tx.Bucket([]byte(e.Kind)), []byte(e.Key)",
	`skip := false
	for i := range len(e.Value) - 8 { skip = skip || e.Kind == Servers && string(e.Value[i:i+9]) == "Allocated" }
	if skip { continue }
	bucket, key := tx.Bucket([]byte(e.Kind)), []byte(e.Key)`,
}

// TestDefectsFitTheSource needs no cluster, so that a change which outdates a defect fails the ordinary tests.
func TestDefectsFitTheSource(t *testing.T) {
	root, err := images.Root(t.Context())
	must(t, err)
	t.Run("checkout", func(t *testing.T) {
		build := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlay(t, root, forgetful), filepath.Dir(forgetful.find(t, root)))
		build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			t.Errorf("the defect does not compile: %v\n%s", err, output)
		}
	})
	t.Run("release", func(t *testing.T) {
		must(t, images.CheckHistory(t.Context()))
		dir := t.TempDir()
		must(t, exec.CommandContext(t.Context(), "git", "-C", root, "archive", "--output", dir+"/source.tar", images.ReleaseVersion).Run())
		must(t, exec.CommandContext(t.Context(), "tar", "-C", dir, "-xf", dir+"/source.tar").Run())
		overlay(t, dir, releaseDefects...)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// find returns the file that has the defect's text.
func (d defect) find(t *testing.T, root string) string {
	var found []string
	must(t, filepath.WalkDir(filepath.Join(root, d.folder), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for range strings.Count(string(source), d.sound) {
			found = append(found, path)
		}
		return err
	}))
	if len(found) != 1 {
		t.Fatalf("%s has the text %q %d times %v, not once: bring this test's defect up to date", d.folder, d.sound, len(found), found)
	}
	return found[0]
}

// overlay returns a file for "go build -overlay" that puts defects in the source under root.
func overlay(t *testing.T, root string, defects ...defect) string {
	dir, replace := t.TempDir(), map[string]string{}
	for i, d := range defects {
		original, mutant := d.find(t, root), filepath.Join(dir, fmt.Sprint(i, ".go"))
		source, err := os.ReadFile(cmp.Or(replace[original], original))
		must(t, err)
		must(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), d.sound, d.broken, 1)), 0o600))
		replace[original] = mutant
	}
	text, err := json.Marshal(map[string]any{"Replace": replace})
	must(t, err)
	path := filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(path, text, 0o600))
	return path
}
