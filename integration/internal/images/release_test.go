package images

import (
	"os/exec"
	"strings"
	"testing"

	"berth.dev/berth/integration/internal/tools"
)

func TestMissingHistoryIsNamed(t *testing.T) {
	noRepository, otherHistory := t.TempDir(), t.TempDir()
	if _, err := tools.Run(exec.CommandContext(t.Context(), "git", "init", otherHistory)); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{noRepository, otherHistory} {
		err := checkHistory(t.Context(), dir)
		if err == nil || !strings.Contains(err.Error(), ReleaseVersion) || !strings.Contains(err.Error(), "git fetch --unshallow") {
			t.Errorf("in %s, the error should name the release and the remedy, and is: %v", dir, err)
		}
	}
}
