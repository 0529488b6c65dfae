// Package firstgame runs the commands of the guide to a first game, and of the README, with the real programs.
package firstgame

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// anyPorts keeps a test off the default ports, which something else on the machine may have.
const anyPorts = "berth dev --sdk-grpc-port 0 --sdk-http-port 0 --allocator-port 0 --dashboard-port 0"

var fenced = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// reader follows a page.
type reader struct {
	t        *testing.T
	dir, bin string
	// port takes the place of the game's.
	port string
	// berth is the running "berth dev", and read is how much of its output has been matched.
	berth *exec.Cmd
	read  int
}

func newReader(t *testing.T, bin string) *reader {
	for { // below the ports that the kernel hands out
		port := strconv.Itoa(20000 + rand.IntN(10000))
		if l, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil && l.Close() == nil {
			return &reader{t: t, dir: t.TempDir(), bin: bin, port: port}
		}
	}
}

func (r *reader) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v\n%s", err, r.output())
	}
}

func (r *reader) blocks(page string) [][]string {
	text, err := os.ReadFile("../../" + page)
	r.check(err)
	return fenced.FindAllStringSubmatch(strings.ReplaceAll(string(text), "7654", r.port), -1)
}

func (r *reader) output() string {
	text, _ := os.ReadFile(filepath.Join(r.dir, "output")) // there is none before the first start
	return string(text)
}

// find waits for a pattern anywhere in the output, and returns its group.
func (r *reader) find(pattern string) (found string) {
	r.t.Helper()
	r.eventually(pattern, func() bool {
		groups := regexp.MustCompile(pattern).FindStringSubmatch(r.output())
		if groups != nil {
			found = groups[1]
		}
		return groups != nil
	})
	return found
}

// expect waits for a line after the last one that it saw.
func (r *reader) expect(line string) {
	r.t.Helper()
	r.eventually(line, func() bool {
		at := strings.Index(r.output()[r.read:], line)
		if at >= 0 {
			r.read += at + len(line)
		}
		return at >= 0
	})
}

func (r *reader) eventually(what string, holds func() bool) {
	r.t.Helper()
	for end := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			r.t.Fatalf("never saw %q in:\n%s", what, r.output())
		}
	}
}

func (r *reader) shell(line string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), "sh", "-c", line)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), "PATH="+r.bin+":"+os.Getenv("PATH"), "GOBIN="+r.bin, "TMPDIR="+r.dir, "no_proxy=*")
	return cmd
}

// run does what a person would with one command.
func (r *reader) run(line string) {
	r.t.Helper()
	switch {
	case strings.HasPrefix(line, "berth dev"):
		r.stop()
		output, err := os.Create(filepath.Join(r.dir, "output"))
		r.check(err)
		defer output.Close()
		r.berth, r.read = r.shell("exec "+strings.Replace(line, "berth dev", anyPorts, 1)), 0
		r.berth.Stdout, r.berth.Stderr = output, output
		r.check(r.berth.Start())
	case strings.HasPrefix(line, "demogame"):
		game := r.shell("exec " + line)
		game.Env = append(game.Env, r.find(`env +(AGONES_SDK_HTTP_PORT=\d+)\n`))
		r.check(game.Start())
		r.t.Cleanup(func() { _ = game.Wait() }) // the test's context kills it
	case strings.Contains(line, "127.0.0.1:9356"):
		// A person takes longer to type than the allocator does to hear of a Ready server.
		line = strings.Replace(line, "curl", "curl -H 'Prefer: wait=100'", 1)
		reply, err := r.shell(strings.Replace(line, "127.0.0.1:9356", r.find(`http://(\S+)/gameserverallocation`), 1)).Output()
		if r.check(err); !strings.Contains(strings.ReplaceAll(string(reply), " ", ""), `"port":`+r.port) {
			r.t.Fatalf("the allocator answers %s", reply)
		}
	default:
		cmd := r.shell(line)
		if strings.HasPrefix(line, "go ") {
			cmd.Dir, cmd.Env = "../..", append(cmd.Env, "GOFLAGS="+os.Getenv("GOFLAGS")+" -buildvcs=false")
		}
		if output, err := cmd.CombinedOutput(); err != nil {
			r.t.Fatalf("%s: %v\n%s", line, err, output)
		}
	}
}

// stop presses Ctrl-C.
func (r *reader) stop() {
	r.t.Helper()
	if r.berth == nil {
		return
	}
	r.check(r.berth.Process.Signal(os.Interrupt))
	r.check(r.berth.Wait())
	r.berth = nil
	for _, started := range regexp.MustCompile(`as process (\d+)`).FindAllStringSubmatch(r.output(), -1) {
		if pid, _ := strconv.Atoi(started[1]); syscall.Kill(pid, 0) == nil {
			r.t.Errorf("process %d is left", pid)
		}
	}
	if left, _ := filepath.Glob(r.dir + "/berth-dev-*"); len(left) > 0 {
		r.t.Errorf("%s is left", left)
	}
}

func TestFirstGame(t *testing.T) {
	bin := t.TempDir()
	t.Run("the guide", func(t *testing.T) {
		r := newReader(t, bin)
		for _, block := range r.blocks("docs/guides/first-game.md") {
			switch kind, text := block[1], strings.TrimSpace(block[2]); kind {
			case "yaml":
				r.check(os.WriteFile(filepath.Join(r.dir, "arena.yaml"), []byte(text), 0o600))
			case "sh":
				r.run(text)
			default:
				for line := range strings.Lines(text) {
					r.expect(line)
				}
			}
		}
		r.stop()
	})
	// These use the programs that the guide has installed.
	t.Run("the README", func(t *testing.T) {
		r := newReader(t, bin)
		for line := range strings.Lines(r.blocks("README.md")[0][2]) {
			if line, _, _ = strings.Cut(line, " #"); strings.HasPrefix(line, "berth dev") {
				line = fmt.Sprintf("%s -port %s", strings.Replace(line, "dev", "dev --port "+r.port, 1), r.port)
			}
			r.run(line)
		}
		r.expect("game-0 is Allocated")
		r.stop()
	})
	t.Run("a second Ctrl-C", func(t *testing.T) {
		r := newReader(t, bin)
		r.run(fmt.Sprintf("berth dev --port %s -- demogame -sdk -port %[1]s -stop-after 1h", r.port))
		r.expect("game-0 is Ready")
		r.check(r.berth.Process.Signal(os.Interrupt))
		r.expect("Press Ctrl-C again")
		r.stop()
		r.expect("was killed")
	})
}
