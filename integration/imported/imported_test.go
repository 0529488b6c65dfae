// Package imported checks that a real API server accepts what "berth import" prints.
package imported

import (
	"os/exec"
	"path/filepath"
	"testing"

	"berth.dev/berth/integration/internal/controlplane"
	"berth.dev/berth/integration/internal/tools"
)

// The converter's own tests keep these files equal to its output.
const outputs = "../../cmd/berth/internal/convert/testdata/*.stdout"

func TestTheCRDAcceptsImportedSets(t *testing.T) {
	files, err := filepath.Glob(outputs)
	if err != nil || len(files) == 0 {
		t.Fatalf("no files match %s: %v", outputs, err)
	}
	program, cache := tools.Require(t, "kubectl"), t.TempDir()
	cp := controlplane.New(t, controlplane.Options{})
	kubectl := func(args ...string) {
		t.Helper()
		args = append([]string{"--kubeconfig", cp.Kubeconfig, "--cache-dir", cache}, args...)
		if _, err := tools.Run(exec.CommandContext(t.Context(), program, args...)); err != nil {
			t.Fatal(err)
		}
	}
	kubectl("create", "-f", "../../charts/berth/files/crds")
	kubectl("wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")
	for _, file := range files {
		kubectl("create", "--validate=strict", "--warnings-as-errors", "-f", file)
	}
}
