//go:build chaos

package chaos

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"berth.dev/berth/integration/internal/images"
)

// A defect replaces some text of a source file.
type defect struct{ file, sound, broken string }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// overlay returns a file for "go build -overlay" that puts defects, one for each file, in the source under root.
func overlay(t *testing.T, root string, defects ...defect) string {
	dir, replace := t.TempDir(), map[string]string{}
	for i, d := range defects {
		original, mutant := filepath.Join(root, d.file), filepath.Join(dir, fmt.Sprint(i, ".go"))
		source, err := os.ReadFile(original)
		must(t, err)
		if n := strings.Count(string(source), d.sound); n != 1 {
			t.Fatalf("%s has the text %q %d times, not once: bring this test's defect up to date", d.file, d.sound, n)
		}
		must(t, os.WriteFile(mutant, []byte(strings.Replace(string(source), d.sound, d.broken, 1)), 0o600))
		replace[original] = mutant
	}
	text, err := json.Marshal(map[string]any{"Replace": replace})
	must(t, err)
	path := filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(path, text, 0o600))
	return path
}

// buildBroken leaves the checkout and the good image as they are: the broken one has a name of its own.
func buildBroken(t *testing.T, d defect) (images.Image, string) {
	root, err := images.Root(t.Context())
	must(t, err)
	image := images.Agent.Variant("berth-agent-broken", "-overlay", overlay(t, root, d))
	archives, err := images.Build(t.Context(), image)
	must(t, err)
	// In dist/, "lab load dist/*.tar" would pick it up.
	t.Cleanup(func() { must(t, os.Remove(archives[0])) })
	return image, archives[0]
}
