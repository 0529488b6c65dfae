//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"berth.dev/berth/api/impl/overview"
	"berth.dev/berth/api/v1alpha1"
	"berth.dev/berth/integration/internal/images"
	"berth.dev/berth/integration/internal/rig"
	"berth.dev/berth/integration/internal/tools"
)

// operatorBinary builds the command once. The folder is kept, so that Go can skip the link next time.
var operatorBinary = sync.OnceValues(func() (string, error) {
	root, err := images.Root(context.Background())
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "dist", ".e2e", "berth")
	_, err = tools.Run(exec.Command("go", "build", "-buildvcs=false", "-ldflags", "-s -w", "-o", path, "berth.dev/berth/cmd/berth"))
	return path, err
})

// An operator runs the berth command against the cluster, from an empty folder.
type operator struct {
	*rig.Env
	binary string
}

// newOperator builds the command before it waits for the cluster, so that no other test waits for the compiler.
func newOperator(t *testing.T, admit func(*testing.T) *rig.Env) operator {
	t.Helper()
	binary, err := operatorBinary()
	if err != nil {
		t.Fatal(err)
	}
	return operator{admit(t), binary}
}

func (o operator) step(name string, test func(operator)) {
	o.T.(*testing.T).Run(name, func(t *testing.T) { test(operator{o.For(t), o.binary}) })
}

func (o operator) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := o.Cluster.Command(ctx, o.binary, append(args, "-n", o.Namespace)...)
	cmd.Dir = o.T.TempDir()
	return cmd
}

// run returns what the command printed on both streams, and its exit code.
func (o operator) run(args ...string) (string, int) {
	cmd := o.command(o.Ctx, args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		o.Must(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

// says runs the command once, and requires its exit code and each of the phrases.
func (o operator) says(code int, line string, phrases ...string) string {
	o.T.Helper()
	out, got := o.run(strings.Fields(line)...)
	o.T.Logf("$ berth %s\n%s", line, out)
	if err := operatorFinds(out, phrases...); err != nil || got != code {
		o.Fatalf("berth %s: exit code %d, want %d; %v", line, got, code, err)
	}
	return out
}

// comesToSay is says for what becomes true only after a while.
func (o operator) comesToSay(code int, line string, phrases ...string) {
	o.T.Helper()
	var out string
	o.Eventually("berth "+line, func(context.Context) error {
		var got int
		if out, got = o.run(strings.Fields(line)...); got != code {
			return fmt.Errorf("exit code %d, want %d:\n%s", got, code, out)
		}
		return operatorFinds(out, phrases...)
	})
	o.T.Logf("$ berth %s\n%s", line, out)
}

func operatorFinds(text string, phrases ...string) error {
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			return fmt.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
	return nil
}

// problem waits until status reports a code for a subject, with each of the phrases in its cause.
func (o operator) problem(code overview.Code, subject string, phrases ...string) (found overview.Problem) {
	o.T.Helper()
	o.Eventually(fmt.Sprintf("berth status to report %s of %s", code, subject), func(ctx context.Context) error {
		out, failure := o.command(ctx, "status", "-o", "json").Output()
		var snapshot overview.Snapshot
		if err := json.NewDecoder(bytes.NewReader(out)).Decode(&snapshot); err != nil {
			return fmt.Errorf("%w (%w)", err, failure)
		}
		i := slices.IndexFunc(snapshot.Problems, func(p overview.Problem) bool { return p.Code == code && p.Subject == subject })
		if i < 0 {
			return fmt.Errorf("the problems are %+v", snapshot.Problems)
		}
		found = snapshot.Problems[i]
		return operatorFinds(found.Cause, phrases...)
	})
	return found
}

// mainJob allocates a server of a set that has two, plays on it, finds its port and gives it back.
func (o operator) mainJob(set string) {
	o.T.Helper()
	var match struct {
		GameServerName, Address, NodeName string
		Ports                             []v1alpha1.StatusPort
	}
	allocate := "allocate " + set + " --key " + o.Namespace
	o.comesToSay(0, allocate, "is yours")
	o.Must(json.Unmarshal([]byte(o.says(0, allocate+" -o json")), &match))
	name, port := match.GameServerName, strconv.Itoa(int(match.Ports[0].Port))
	if got := o.Play("udp", match.Address+":"+port, "hello"); got.Name != name {
		o.Fatalf("%s answered in place of %s", got.Name, name)
	}
	o.WaitCounts(set, 1, 1)
	o.comesToSay(0, "why "+name, "It is in use", match.Address+":"+port, "Allocated")
	table := o.says(0, "ports "+match.NodeName)
	if !slices.ContainsFunc(strings.Split(table, "\n"), func(row string) bool {
		return strings.HasPrefix(row, port+" ") && operatorFinds(row, "leased", o.Namespace+"/"+name) == nil
	}) {
		o.Fatalf("no row shows that %s has leased port %s", name, port)
	}
	o.says(0, "release "+name, "is now Ready")
	o.WaitReady(set, 2)
}

func TestOperatorCommands(t *testing.T) {
	o := newOperator(t, rig.Shared)
	o.CreateSet("arena", 2)
	o.CreateSet("typo", 1, func(set *v1alpha1.GameServerSet) {
		rig.Game(set).Image, rig.Game(set).ImagePullPolicy = "localhost/no-such-game:1", "Never"
	})
	servers := o.WaitReady("arena", 2)

	o.step("main job", func(o operator) { o.mainJob("arena") })
	o.step("bad image", func(o operator) {
		if p := o.problem(overview.CodeBadImage, o.Namespace+"/typo", "no-such-game:1"); p.Severity != overview.Critical {
			o.T.Errorf("a set that can start no server is only a %s", p.Severity)
		}
		o.says(3, "status", "CRITICAL  BadImage")
		o.says(3, "why typo-0", "BadImage", "no-such-game:1")
	})
	o.step("crash", func(o operator) {
		o.Play("tcp", rig.ServerAddress(&servers[0]), "EXIT 3")
		o.WaitReplaced(&servers[0])
		o.comesToSay(0, "why arena-0", "Last ending: Crashed", "code 3")
	})
	o.step("slips", func(o operator) {
		for line, want := range map[string]string{"allocate arema": "which has arena, typo", "why arena-9": "arena-9", "ports node-9": "node-9", "allocate typo": "typo"} {
			if out := o.says(1, line, want); strings.Count(out, "\n") != 1 {
				o.T.Errorf("berth %s took more than one line", line)
			}
		}
	})
	o.step("kubectl plugin", func(o operator) {
		dir := o.T.TempDir()
		o.Must(os.Symlink(o.binary, filepath.Join(dir, "kubectl-berth")))
		out, err := tools.Run(o.Cluster.Command(o.Ctx, "sh", "-c", `PATH="$1:$PATH" kubectl berth why arena-1 -n "$2"`, "sh", dir, o.Namespace))
		o.Must(err)
		o.Must(operatorFinds(out, "It is Ready and can be handed out."))
	})
}

func TestOperatorHelmTest(t *testing.T) {
	e := rig.Shared(t)
	out, err := e.Cluster.Helm(e.Ctx, "test", rig.Release, "--namespace", rig.SystemNamespace, "--timeout", rig.Patience.String())
	if err != nil {
		log, _ := e.Cluster.Kubectl(e.Ctx, "logs", "berth-test", "--namespace", rig.SystemNamespace)
		t.Fatalf("%v\n%s", err, log)
	}
	e.Must(operatorFinds(out, "berth-test", "Succeeded"))
}
