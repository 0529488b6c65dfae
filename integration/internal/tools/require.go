package tools

import (
	"fmt"
	"os"
	"testing"
)

// Skip skips the test because the machine lacks something. With CI=true it fails the test instead.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatalf("cannot run, and CI may skip nothing: %s", reason)
	}
	t.Skipf("SKIPPED: %s", reason)
}

// Require returns the path of the named program, or calls Skip if it cannot be had.
func Require(t testing.TB, name string) string {
	t.Helper()
	if _, ok := catalog[name]; !ok {
		t.Fatalf("unknown tool %q", name)
	}
	path, err := Path(t.Context(), name)
	if err != nil {
		Skip(t, "%v", err)
	}
	return path
}

// RequireRoot calls Skip unless the test runs as root.
func RequireRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Skip(t, "needs root; run it with sudo")
	}
}
