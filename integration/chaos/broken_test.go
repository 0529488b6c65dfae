//go:build chaos

package chaos

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"berth.dev/berth/integration/internal/chaos"
	"berth.dev/berth/integration/internal/images"
	"berth.dev/berth/integration/internal/rig"
)

// The defect: an agent that journals everything about a server except that it is Allocated.
const (
	victim = "agent/internal/core/core.go"
	sound  = "entries := []journal.Entry{entry(journal.Servers, token, next)}"
	broken = sound + `; if next.GetState() == "Allocated" { entries = nil }`
)

func TestBrokenBuildIsCaught(t *testing.T) {
	image, archive := buildBroken(t)
	e := rig.Exclusive(t)
	e.Must(e.Cluster.LoadImages(e.Ctx, archive))
	e.UseValues(rig.Values{"agent.image.repository": strings.TrimSuffix(image.Ref(), ":dev")})

	report := chaos.Run(e, chaos.Options{Seed: 1, Faults: 5, Kinds: []chaos.Kind{chaos.KillAgent}, Silence: 5 * time.Second})
	fmt.Print(report)
	if report.Count(chaos.LostAllocation) == 0 || report.Passed() {
		t.Fatal("the checker missed an agent that forgets its allocations")
	}
	t.Log("the checker caught the broken agent, as it should")
}

// buildBroken leaves the checkout and the good image as they are: the broken one has a name of its own.
func buildBroken(t *testing.T) (images.Image, string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := images.Root(t.Context())
	must(err)
	original, dir := filepath.Join(root, victim), t.TempDir()
	source, err := os.ReadFile(original)
	must(err)
	if n := strings.Count(string(source), sound); n != 1 {
		t.Fatalf("%s has the line %q %d times, not once: bring this test's defect up to date", victim, sound, n)
	}
	mutant, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	must(os.WriteFile(mutant, []byte(strings.Replace(string(source), sound, broken, 1)), 0o600))
	text, err := json.Marshal(map[string]any{"Replace": map[string]string{original: mutant}})
	must(err)
	must(os.WriteFile(overlay, text, 0o600))

	image := images.Agent.Variant("berth-agent-broken", "-overlay", overlay)
	archives, err := images.Build(t.Context(), image)
	must(err)
	// In dist/, "lab load dist/*.tar" would pick it up.
	t.Cleanup(func() { must(os.Remove(archives[0])) })
	return image, archives[0]
}
