package exits

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// mounts are those of this machine that Open takes. One that has both versions has the second under "unified".
func mounts(t testing.TB) (all []*Cgroups) {
	for _, dir := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		if c, err := Open(dir); err == nil && os.Geteuid() == 0 {
			t.Cleanup(func() { c.Keep(func(string) bool { return false }) })
			all = append(all, c)
		}
	}
	if len(all) == 0 {
		if os.Getenv("CI") == "true" {
			t.Fatal("making a cgroup needs root and /sys/fs/cgroup")
		}
		t.Skip("making a cgroup needs root and /sys/fs/cgroup")
	}
	return all
}

// start runs a process in a new cgroup.
func start(t testing.TB, c *Cgroups, path string) (kill func()) {
	dir := c.root
	for name := range strings.SplitSeq(path, "/") {
		if dir = filepath.Join(dir, name); os.Mkdir(dir, 0o755) == nil {
			made := dir
			t.Cleanup(func() { os.Remove(made) })
		}
	}
	process := exec.Command("sleep", "600")
	must(t, process.Start())
	kill = func() { _, _ = process.Process.Kill(), process.Wait() }
	t.Cleanup(kill)
	must(t, os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(process.Process.Pid)), 0))
	return kill
}

func newID() string { return fmt.Sprintf("%x", rand.Text()+rand.Text())[:64] }

func TestAnExitIsSeenAtOnce(t *testing.T) {
	for _, c := range mounts(t) {
		for _, layout := range []string{
			"kubepods/burstable/pod1/%s",
			"system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:%s",
			"kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod1.slice/cri-containerd-%s.scope",
			"kubepods.slice/kubepods-pod1.slice/crio-%s.scope/container",
		} {
			t.Run(c.file+"/"+layout, func(t *testing.T) {
				id, top := newID(), "berth-test-"+rand.Text()+"/"
				container, path := "runtime://"+id, top+fmt.Sprintf(layout, id)
				start(t, c, top+"crio-conmon-"+id+".scope")
				start(t, c, top+"run-containerd-k8s.io-"+id+"-rootfs.mount")
				kill := start(t, c, path)
				must(t, c.Follow(container))
				if !c.Runs(container) {
					t.Fatal("the container is not seen to run")
				}
				if kill(); c.Runs(container) {
					t.Error("it still runs after its exit")
				}
				if must(t, os.Remove(filepath.Join(c.root, path))); c.Runs(container) {
					t.Error("it runs again once its cgroup is removed")
				}
			})
		}
		if absent := "runtime://" + newID(); c.Follow(absent) != nil || c.Runs(absent) {
			t.Error("a container without a cgroup fails, or runs")
		}
	}
}

func TestOpenNamesAFolderWithoutCgroups(t *testing.T) {
	dir := t.TempDir()
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkRuns is what the check adds to an allocation.
func BenchmarkRuns(b *testing.B) {
	for _, c := range mounts(b) {
		b.Run(c.file, func(b *testing.B) {
			id := newID()
			start(b, c, "berth-test-"+rand.Text()+"/"+id)
			must(b, c.Follow(id))
			for b.Loop() {
				if !c.Runs(id) {
					b.Fatal("the container is not seen to run")
				}
			}
		})
	}
}
