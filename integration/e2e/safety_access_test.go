//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"berth.dev/berth/integration/internal/rig"
)

func TestSafetyUnknownFieldsTakeNoServer(t *testing.T) {
	e := rig.Shared(t)
	e.CreateSet("arena", 1)
	e.WaitReady("arena", 1)
	client := e.Allocator(rig.AnyReplica)
	for fields, want := range map[string]string{
		`"selectors":[{"matchLabels":{"mode":"duel"}}]`:          `selectors: unknown field: did you mean \"gameServerSelectors\"?`,
		`"gameServerSelectors":[{"matchLabel":{"mode":"duel"}}]`: `gameServerSelectors[0].matchLabel: unknown field: did you mean \"matchLabels\"?`,
		`"gameServerSelectors":[{"seats":{"minAvailable":2}}]`:   "gameServerSelectors[0].seats",
	} {
		if code, body, err := client.Post(e.Ctx, agonesBody(e, fields), ""); code != http.StatusBadRequest || !strings.Contains(string(body), want) {
			e.Fatalf("%s: got %d %s, %v", fields, code, body, err)
		}
	}
	req := e.Request("arena")
	req.GameServerSelectors[0].ProtoReflect().SetUnknown([]byte{15 << 3, 1}) // field 15 is 1
	if reply, err := client.GRPC(e.Ctx, req, ""); status.Code(err) != codes.InvalidArgument {
		e.Fatalf("a selector with an unknown field got %v, %v", reply, err)
	}
	if got := e.Allocate("arena").GameServerName; got != "arena-0" {
		t.Errorf("got %s, want the set's one server", got)
	}
}

// issue returns a client with a certificate from the command, and what that printed.
func (o operator) issue(namespaces string) (*rig.Allocator, string) {
	dir := o.T.TempDir()
	printed, code := o.run("certificate", "team", "--allow", namespaces, "--dir", dir)
	if code != 0 {
		o.T.Fatalf("exit %d: %s", code, printed)
	}
	if out, code := o.run("certificate", "team", "--allow", namespaces, "--dir", dir); code != 1 || !strings.Contains(out, "exists") {
		o.T.Errorf("writing over a key gave exit %d: %s", code, out)
	}
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		o.Must(err)
		return data
	}
	config, err := rig.ClientTLS(read("tls.crt"), read("tls.key"), read("ca.crt"), "localhost")
	o.Must(err)
	client, err := rig.NewAllocator(config, o.AllocatorDialer(rig.AnyReplica))
	o.Must(err)
	o.T.Cleanup(client.Close)
	return client, printed
}

func TestSafetyLimitedCertificate(t *testing.T) {
	o := newOperator(t, rig.Shared)
	o.CreateSet("arena", 3)
	ours, _ := o.issue("other," + o.Namespace)
	theirs, _ := o.issue("other")
	o.WaitReady("arena", 3)
	o.AllocateWith(ours.GRPC, o.Request("arena"))
	_, err := ours.REST(o.Ctx, o.Request("arena"), "ours")
	o.Must(err)
	for _, allocate := range []rig.AllocateFunc{theirs.GRPC, theirs.REST} {
		for _, key := range []string{"", "ours"} {
			if reply, err := allocate(o.Ctx, o.Request("arena"), key); status.Code(err) != codes.PermissionDenied || !strings.Contains(err.Error(), o.Namespace) {
				t.Errorf("another team with the key %q got %v, %v", key, reply, err)
			}
		}
	}
	o.WaitCounts("arena", 1, 2)
}
