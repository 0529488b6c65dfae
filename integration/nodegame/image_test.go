package nodegame_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"berth.dev/berth/integration/internal/tools"
	"berth.dev/berth/integration/nodegame"
)

func TestImageHoldsAllThatTheGameLoads(t *testing.T) {
	tools.RequireRoot(t)
	if _, err := nodegame.Install(t.Context()); err != nil {
		tools.Skip(t, "%v", err)
	}
	archive, err := nodegame.BuildImage(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	for _, file := range []string{archive, root + "/layer.tar"} {
		if _, err := tools.Run(exec.CommandContext(t.Context(), "tar", "-xf", file, "-C", root)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Chmod(root, 0o755); err != nil {
		t.Fatal(err)
	}
	// The game loads its modules before it reads its flags.
	game := &exec.Cmd{
		Path: "/node", Args: []string{"/node", "/game/game.js", "--unknown"}, Dir: "/", Env: []string{"LD_LIBRARY_PATH=/libs"},
		SysProcAttr: &syscall.SysProcAttr{Chroot: root, Credential: &syscall.Credential{Uid: 65532, Gid: 65532}},
	}
	if out, err := game.CombinedOutput(); !strings.Contains(string(out), "Unknown option '--unknown'") {
		t.Errorf("the game did not get as far as its flags: %v\n%s", err, out)
	}
}
